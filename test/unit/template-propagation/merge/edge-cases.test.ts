// Changes whose parts are harmless one by one, and harmful together.
import { expect, test } from "vitest";
import { restartMark } from "../../../../components/template-propagation/plan/one-vm/restarts.ts";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import {
  adopted,
  ALL_HOLDS,
  comparable,
  domainOf,
  edit,
  propagate,
  specOf,
} from "../../../support/template-propagation/merging.ts";

const T = sampleTemplate();
const ALL = { allow: ALL_HOLDS };
const made = (template = T, values = {}) => adopted(vmFrom(template, "team/web", values), template);
const sized = (fields) =>
  edit(T, ({ domain }) => [delete domain.cpu, delete domain.memory, Object.assign(domain, fields)]);
const named = (name, ...parameters) =>
  edit(T, ({ vm, template }) => [(vm.metadata.name = name), template.parameters.push(...parameters)]);
const withDisk = (original, name, storage = "5Gi") =>
  edit(original, ({ vm, spec, devices }) => {
    devices.disks.push({ name: "data", disk: { bus: "virtio" } });
    spec.volumes.push({ name: "data", dataVolume: { name } });
    vm.spec.dataVolumeTemplates.push({
      metadata: { name },
      spec: { storage: { resources: { requests: { storage } } } },
    });
  });
const dataVolumes = (vm) => vm.spec.dataVolumeTemplates.map(({ metadata }) => metadata.name);

test("a VM that its Template no longer holds is never merged with a sibling", () => {
  const [db, web] = ["db", "web"].map((role) => named(`\${NAME}-${role}`).objects[0]);
  const vm = vmFrom({ ...T, objects: [db] }, "team/shop");
  expect(
    propagate(adopted(vm, { ...T, objects: [db, web] }), { ...T, objects: [web] }).leftAlone.problem,
  ).toContain("no VM in its Template");
  expect(propagate(vm, { ...T, objects: [web, named("${NAME}-cache").objects[0]] }).leftAlone.kind).toBe(
    "unknownBase",
  );
});

test.each([
  [
    { resources: { requests: { cpu: "1", memory: "1Gi" }, limits: { cpu: "4" } } },
    { resources: { requests: { cpu: "1", memory: "1Gi" } } },
  ],
  [
    { memory: { guest: "1Gi" }, resources: { limits: { cpu: "4" } } },
    { memory: { guest: "1Gi" }, cpu: { cores: 2 } },
  ],
  [{ resources: { limits: { memory: "8Gi" } } }, { memory: { guest: "4Gi" } }],
  [
    { memory: { guest: "1Gi" }, cpu: { cores: 2 } },
    { memory: { guest: "1Gi" }, resources: { limits: { cpu: "4" } } },
  ],
])("a guest that limits size is not shrunk by steps: %j to %j", (from, to) => {
  expect(propagate(made(sized(from)), sized(to)).patch).toBeUndefined();
  expect(domainOf(comparable(propagate(made(sized(from)), sized(to), ALL).vm))).toEqual(
    domainOf(comparable(vmFrom(sized(to), "team/web"))),
  );
});

test("a switch to or from an instancetype is held whole", () => {
  const typed = edit(sized({}), ({ vm }) => (vm.spec.instancetype = { name: "u1.large" }));
  expect([propagate(made(typed), T, ALL).patch, propagate(made(T), typed, ALL).patch]).toEqual([
    undefined,
    undefined,
  ]);
});

test("a reshaped CPU takes the VM's own count along, and does not multiply an owner's sockets", () => {
  const shaped = (cpu) =>
    edit(T, ({ domain, template }) => [
      Object.assign(domain.cpu, cpu),
      template.parameters.push({ name: "CPUS", value: "2" }),
    ]);
  const moved = propagate(
    made(shaped({ sockets: "${{CPUS}}" }), { CPUS: "8" }),
    shaped({ cores: "${{CPUS}}" }),
  );
  expect(domainOf(moved.vm).cpu).toEqual({ sockets: 1, cores: 8, threads: 1 });
  const edited = edit(made(shaped({ sockets: 4 })), ({ domain }) => (domain.cpu.sockets = 8));
  expect(propagate(edited, shaped({ cores: 4 })).patch).toBeUndefined();
});

test("a new pattern for names does not change what NAME is for an existing VM", () => {
  const renamed = named("${TEAM}-${NAME}", { name: "TEAM", value: "ops" });
  const vm = propagate(adopted(vmFrom(T, "team/web-1"), T), renamed).vm;
  expect(dataVolumes(propagate(vm, withDisk(renamed, "${NAME}-data"), ALL).vm)).toEqual([
    "web-1",
    "web-1-data",
  ]);
});

test("a new DataVolume is refused where two VMs could get the same", () => {
  const byApp = named("${APP}-${NAME}", { name: "APP", value: "shop" });
  expect(propagate(made(byApp), withDisk(byApp, "${APP}-data"), ALL).patch).toBeUndefined();
  const clone = edit(made(named("vm-${NAME}")), ({ vm }) => (vm.metadata.name = "copy"));
  expect(propagate(clone, withDisk(named("vm-${NAME}"), "${NAME}-data"), ALL).patch).toBeUndefined();
});

test("an owner's disk survives a Template that adds one of its name and is then reverted", () => {
  const vm = withDisk(made(), "web-data", "500Gi");
  const added = propagate(vm, withDisk(T, "${NAME}-data"), ALL);
  expect(added.changes[0]).toMatchObject({ outcome: "held", kind: "diskNameTaken" });
  expect(propagate(added.vm, T, ALL).vm.spec).toEqual(vm.spec);
});

test("an existing disk is neither tied to its VM's life nor freed from it", () => {
  const bare = edit(T, ({ vm }) => delete vm.spec.dataVolumeTemplates);
  expect(propagate(made(bare), T, ALL).vm.spec).toEqual(made(bare).spec);
  expect(propagate(made(T), bare, ALL).vm.spec).toEqual(made(T).spec);
});

test.each([
  ["dataVolumeTemplates[data]", T],
  ["spec.dataVolumeTemplates[web-data]", T],
  [
    "volumes[cloudinit].cloudInitNoCloud",
    edit(withDisk(T, "${NAME}-data"), ({ spec }) => (spec.volumes[1].cloudInitNoCloud.userData += "x")),
  ],
  [
    "spec.template.spec.domain.devices.disks[0].disk.bus",
    edit(withDisk(T, "${NAME}-data"), ({ devices }) => (devices.disks[0].disk.bus = "sata")),
  ],
])("the pin %s protects", (pin, next) => {
  const vm = edit(
    made(withDisk(T, "${NAME}-data")),
    ({ vm }) => (vm.metadata.annotations["shiftyard/keep"] = pin),
  );
  expect(propagate(vm, next, ALL)).toMatchObject({ action: "none", warnings: [] });
});

test("the link stays when the template moves it into spec.template", () => {
  const key = "vm.kubevirt.io/template";
  const next = edit(T, ({ vm }) => [
    delete vm.metadata.labels[key],
    (vm.spec.template.metadata.labels[key] = "linux-server"),
  ]);
  expect(propagate(made(), next).vm.metadata.labels[key]).toBe("linux-server");
});

const withUserData = (userData) =>
  edit(T, ({ spec }) => (spec.volumes[1].cloudInitNoCloud.userData = userData));

test("a generated password is not replaced by a fixed one", () => {
  expect(
    propagate(made(), withUserData("password: changeme"), { onConflict: "useTemplate" }).vm.spec,
  ).toEqual(made().spec);
});

test("a new image is no conflict for a VM that boots from its owner's claim", () => {
  const vm = edit(made(), ({ vm, spec }) => [
    delete vm.spec.dataVolumeTemplates,
    (spec.volumes[0] = { name: "rootdisk", persistentVolumeClaim: { claimName: "mine" } }),
  ]);
  expect(
    Object.values(
      propagate(
        vm,
        edit(T, ({ template }) => (template.parameters[1].value = "newer")),
      ).outcomes,
    ),
  ).toEqual(["newVmsOnly"]);
});

test("a clone whose cloud-init has its original's name still follows", () => {
  const clone = edit(made(withUserData("hostname: ${NAME}\n")), ({ vm }) => (vm.metadata.name = "copy"));
  expect(
    specOf(propagate(clone, withUserData("hostname: ${NAME}\nx: 1\n")).vm).volumes[1].cloudInitNoCloud
      .userData,
  ).toBe("hostname: web\nx: 1\n");
});

test("an old secret default that a pinned field keeps is still masked later", () => {
  const withToken = (value, rng) =>
    edit(T, ({ vm, template, devices }) => [
      (vm.metadata.annotations = { token: "${API_TOKEN}" }),
      template.parameters.push({ name: "API_TOKEN", value }),
      Object.assign(devices, rng),
    ]);
  const vm = edit(
    made(withToken("s3cret-one")),
    ({ vm }) => (vm.metadata.annotations["shiftyard/keep"] = "metadata.annotations.token"),
  );
  const later = propagate(propagate(vm, withToken("s3cret-two", { rng: {} })).vm, T);
  expect(later.changes.find(({ path }) => path.endsWith("token"))).toMatchObject({
    outcome: "pinned",
    from: "(hidden)",
  });
});

test("a restart mark that was copied from another VM counts for nothing", () => {
  const marked = (uid) => ({
    metadata: { uid, annotations: { "shiftyard/restart": "requested:original:instance" } },
  });
  expect([restartMark(marked("original")), restartMark(marked("copy"))]).toEqual([
    { state: "requested", instance: "instance" },
    undefined,
  ]);
});
