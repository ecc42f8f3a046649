import { describe, expect, test } from "vitest";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import {
  adopted,
  ALL_HOLDS,
  domainOf,
  edit,
  propagate,
  specOf,
} from "../../../support/template-propagation/merging.ts";

const A = sampleTemplate();
const fresh = (template = A, values = {}) => adopted(vmFrom(template, "team/web", values), template);
const withMemory = (guest, template = A) => edit(template, ({ domain }) => (domain.memory.guest = guest));
const annotated = (vm, annotations) =>
  edit(vm, ({ vm }) => Object.assign(vm.metadata.annotations, annotations));

describe("the three-way merge", () => {
  test("carries a change to a field that the owner has not touched, and then writes nothing more", () => {
    const first = propagate(fresh(), withMemory("4Gi"));
    expect(domainOf(first.vm).memory.guest).toBe("4Gi");
    expect(first.changes).toMatchObject([
      { path: "domain.memory.guest", from: "2Gi", to: "4Gi", effect: "live" },
    ]);
    expect(propagate(first.vm, withMemory("4Gi")).patch).toBeUndefined();
  });

  test("keeps the owner's value, and reports the conflict on every run without writing", () => {
    const result = propagate(withMemory("8Gi", fresh()), withMemory("4Gi"));
    expect(result.changes).toMatchObject([{ outcome: "conflict", from: "8Gi", to: "4Gi" }]);
    expect(result.patch).toBeUndefined();
  });

  test("replaces the owner's value under useTemplate, and says so", () => {
    const result = propagate(withMemory("3Gi", fresh()), withMemory("4Gi"), { onConflict: "useTemplate" });
    expect(domainOf(result.vm).memory.guest).toBe("4Gi");
    expect(result.changes[0].overwrites).toBe(true);
  });

  test("still holds less memory under useTemplate", () => {
    const result = propagate(withMemory("8Gi", fresh()), withMemory("4Gi"), { onConflict: "useTemplate" });
    expect(result.changes).toMatchObject([{ outcome: "held", allow: ["lessMemory"] }]);
  });

  test("compares quantities by value", () => {
    expect(propagate(withMemory("2048Mi", fresh()), withMemory("4Gi")).outcomes).toEqual({
      "domain.memory.guest": "apply",
    });
    expect(propagate(fresh(), withMemory("2048Mi")).changes).toEqual([]);
  });

  test("follows the template again once the owner has its value", () => {
    const agreed = propagate(withMemory("4Gi", fresh()), withMemory("4Gi"));
    expect(agreed.action).toBe("record");
    expect(domainOf(propagate(agreed.vm, withMemory("6Gi")).vm).memory.guest).toBe("6Gi");
  });

  test.each(["keepVm", "useTemplate"])("leaves deleted what the owner deleted, under %s", (onConflict) => {
    const vm = edit(fresh(), ({ spec, devices }) => [spec.volumes.pop(), devices.disks.pop()]);
    const next = edit(A, ({ devices }) => (devices.disks[1].cache = "none"));
    expect(specOf(propagate(vm, next, { onConflict, allow: ALL_HOLDS }).vm)).toEqual(specOf(vm));
  });

  test("merges lists by name, in the VM's order, around the owner's own entries", () => {
    const vm = edit(fresh(), ({ spec, devices }) => {
      devices.disks = [{ name: "data", disk: {} }, ...devices.disks.reverse()];
      spec.volumes.unshift({
        name: "data",
        persistentVolumeClaim: { claimName: "data", hotpluggable: true },
      });
    });
    const result = propagate(
      vm,
      edit(A, ({ devices }) => (devices.disks[0].cache = "none")),
    );
    expect(domainOf(result.vm).devices.disks.map(({ name, cache }) => [name, cache])).toEqual([
      ["data", undefined],
      ["cloudinit", undefined],
      ["rootdisk", "none"],
    ]);
    expect(specOf(result.vm).volumes).toEqual(specOf(vm).volumes);
  });

  test("treats an interface's binding as one value", () => {
    const vm = edit(
      fresh(),
      ({ devices }) => (devices.interfaces = [{ name: "default", binding: { name: "l2bridge" } }]),
    );
    const next = edit(A, ({ devices }) => (devices.interfaces = [{ name: "default", bridge: {} }]));
    expect(propagate(vm, next, { allow: ALL_HOLDS }).patch).toBeUndefined();
    const forced = propagate(vm, next, { allow: ALL_HOLDS, onConflict: "useTemplate" });
    expect(domainOf(forced.vm).devices.interfaces).toEqual([{ name: "default", bridge: {} }]);
  });

  test("is not misled by a label named like a property of every object", () => {
    const result = propagate(
      fresh(),
      edit(A, ({ vm }) => (vm.metadata.labels.constructor = "x")),
    );
    expect(result.outcomes).toEqual({ "metadata.labels.constructor": "apply" });
  });
});

describe("renames and moves", () => {
  const inRequests = (memory, original = A) =>
    edit(original, ({ domain }) => {
      delete domain.memory;
      domain.resources = { requests: { memory } };
    });
  const bootDiskNamed = (name, original = A) =>
    edit(original, ({ spec, devices }) => (spec.volumes[0].name = devices.disks[0].name = name));

  test("keeps the owner's memory when the template moves the field", () => {
    const result = propagate(inRequests("8Gi", fresh(inRequests("2Gi"))), A);
    expect(domainOf(result.vm).memory).toEqual({ guest: "8Gi" });
    expect(domainOf(result.vm).resources).toBeUndefined();
  });

  test("moves the field and holds the lower value that came with it, until that is allowed", () => {
    const first = propagate(fresh(inRequests("2Gi")), withMemory("1Gi"));
    expect(domainOf(first.vm).memory).toEqual({ guest: "2Gi" });
    expect(domainOf(propagate(first.vm, withMemory("1Gi"), { allow: ["lessMemory"] }).vm).memory).toEqual({
      guest: "1Gi",
    });
  });

  test("drops the old field when the console has set the new one", () => {
    const vm = edit(fresh(inRequests("2Gi")), ({ domain }) => (domain.memory = { guest: "8Gi" }));
    expect(domainOf(propagate(vm, A).vm)).toMatchObject({ memory: { guest: "8Gi" } });
  });

  test("renames a disk without touching its DataVolume, and carries the owner's settings along", () => {
    const vm = edit(fresh(bootDiskNamed("${NAME}")), ({ devices }) => (devices.disks[0].bootOrder = 1));
    const result = propagate(vm, A);
    expect(domainOf(result.vm).devices.disks[0]).toEqual({
      name: "rootdisk",
      disk: { bus: "virtio" },
      bootOrder: 1,
    });
    expect(specOf(result.vm).volumes[0]).toEqual({ name: "rootdisk", dataVolume: { name: "web" } });
    expect(result.vm.spec.dataVolumeTemplates).toEqual(vm.spec.dataVolumeTemplates);
  });

  test("keeps the boot disk when the template renames both it and its DataVolume", () => {
    const next = edit(bootDiskNamed("system"), ({ vm, spec }) => {
      vm.spec.dataVolumeTemplates[0].metadata.name = spec.volumes[0].dataVolume.name = "${NAME}-system";
    });
    const { vm } = propagate(fresh(), next, { allow: ALL_HOLDS });
    expect(specOf(vm).volumes[0]).toEqual({ name: "system", dataVolume: { name: "web" } });
    expect(vm.spec.dataVolumeTemplates.map(({ metadata }) => metadata.name)).toEqual(["web"]);
  });

  test.each([
    ["a clone", "copy", "copy-web"],
    ["a restored VM", "web", "restore-1234-web"],
  ])("works on %s, whose disk carries another name", (_kind, name, dataVolume) => {
    const vm = edit(fresh(bootDiskNamed("${NAME}")), ({ vm, spec }) => {
      vm.metadata.name = name;
      vm.spec.dataVolumeTemplates[0].metadata.name = spec.volumes[0].dataVolume.name = dataVolume;
    });
    const result = propagate(vm, withMemory("4Gi"), { allow: ALL_HOLDS });
    expect(new Set(Object.values(result.outcomes))).toEqual(new Set(["apply"]));
    expect(specOf(result.vm).volumes[0]).toEqual({ name: "rootdisk", dataVolume: { name: dataVolume } });
    expect(result.vm.spec.dataVolumeTemplates).toEqual(vm.spec.dataVolumeTemplates);
    expect(result.vm.metadata.labels.app).toBe("web");
  });

  test("does not take the owner's own disk for one that they removed", () => {
    const withDisk =
      (name, claim) =>
      ({ spec, devices }) => {
        devices.disks[2] = { name, disk: {} };
        spec.volumes[2] = { name, persistentVolumeClaim: { claimName: claim } };
      };
    const old = edit(A, withDisk("${NAME}-data", "${NAME}-data"));
    const vm = edit(fresh(old), withDisk("mine", "mine"));
    expect(
      propagate(
        vm,
        edit(old, ({ devices }) => (devices.disks[2].cache = "none")),
      ).patch,
    ).toBeUndefined();
  });

  test("finds a disk that the owner has renamed", () => {
    const result = propagate(
      bootDiskNamed("mine", fresh()),
      edit(A, ({ devices }) => (devices.disks[0].cache = "none")),
    );
    expect(domainOf(result.vm).devices.disks[0]).toMatchObject({ name: "mine", cache: "none" });
  });

  test("keeps the MAC of a NIC that the template renames", () => {
    const vm = edit(fresh(), ({ devices }) => (devices.interfaces[0].macAddress = "02:00:00:00:00:01"));
    const next = edit(A, ({ spec, devices }) => (spec.networks[0].name = devices.interfaces[0].name = "pod"));
    expect(domainOf(propagate(vm, next).vm).devices.interfaces).toEqual([
      { name: "pod", masquerade: {}, macAddress: "02:00:00:00:00:01" },
    ]);
  });
});

describe("parameters", () => {
  const sized = (value, name = "MEMORY") =>
    edit(withMemory(`\${${name}}`), ({ template }) => template.parameters.push({ name, value }));
  const userData = (vm) => specOf(vm).volumes[1].cloudInitNoCloud.userData;
  const withUserData = (change, original = A) =>
    edit(
      original,
      ({ spec }) =>
        (spec.volumes[1].cloudInitNoCloud.userData = change(spec.volumes[1].cloudInitNoCloud.userData)),
    );

  test("a VM that had the old default follows the new one, and any other keeps its value quietly", () => {
    expect(domainOf(propagate(fresh(sized("2Gi")), sized("4Gi")).vm).memory.guest).toBe("4Gi");
    const own = propagate(fresh(sized("2Gi"), { MEMORY: "3Gi" }), sized("4Gi"));
    expect([domainOf(own.vm).memory.guest, own.changes]).toEqual(["3Gi", []]);
  });

  test("a lower default is held on every run, and applied once allowed", () => {
    const next = edit(sized("1Gi"), ({ devices }) => (devices.rng = {}));
    const first = propagate(fresh(sized("2Gi")), next);
    const second = propagate(first.vm, next);
    expect([second.outcomes, second.patch]).toEqual([{ "domain.memory.guest": "held" }, undefined]);
    expect(domainOf(propagate(first.vm, next, { allow: ["lessMemory"] }).vm).memory.guest).toBe("1Gi");
  });

  test("a renamed parameter keeps the VM's value", () => {
    const result = propagate(fresh(sized("2Gi"), { MEMORY: "8Gi" }), sized("4Gi", "RAM"));
    expect([domainOf(result.vm).memory.guest, result.changes]).toEqual(["8Gi", []]);
  });

  test("a value that the owner chose is not dropped along with its parameter", () => {
    expect(propagate(fresh(sized("2Gi"), { MEMORY: "3Gi" }), withMemory("4Gi")).outcomes).toEqual({
      "domain.memory.guest": "conflict",
    });
  });

  test("a cloud-init change keeps the password, never shows it, and counts for the first boot only", () => {
    const result = propagate(
      fresh(A, { PASSWORD: "s3cret-marker" }),
      withUserData((text) => `${text}ssh_pwauth: true\n`),
    );
    expect(userData(result.vm)).toBe(
      "#cloud-config\nuser: admin\npassword: s3cret-marker\nssh_pwauth: true\n",
    );
    expect(result.changes).toMatchObject([{ from: "(hidden)", to: "(hidden)", effect: "first boot only" }]);
    expect(JSON.stringify([result.changes, result.vm.metadata])).not.toContain("s3cret-marker");
  });

  test("lines that the owner added to cloud-init are an edit, not a longer password", () => {
    const vm = withUserData((text) => `${text}runcmd: [mine]\n`, fresh());
    expect(
      propagate(
        vm,
        withUserData((text) => text.replace("admin", "root")),
      ).outcomes,
    ).toEqual({ "volumes[cloudinit].source": "conflict" });
  });

  test("cloud-init is masked also when the list of volumes is shown whole", () => {
    const vm = edit(fresh(A, { PASSWORD: "x" }), ({ spec }) => {
      spec.volumes.push({ name: "cloudinit", cloudInitNoCloud: { userData: "s3cret-marker" } });
    });
    const result = propagate(
      vm,
      withUserData(() => "#cloud-config", A),
      { onConflict: "useTemplate" },
    );
    expect(result.changes).toMatchObject([
      { path: "volumes", outcome: "held", from: "(hidden)", to: "(hidden)" },
    ]);
  });

  test("a generated value is masked wherever the template puts it", () => {
    const next = edit(A, ({ vm }) => (vm.metadata.annotations = { note: "log in with ${PASSWORD}" }));
    const result = propagate(fresh(A, { PASSWORD: "s3cret-marker" }), next);
    expect(result.vm.metadata.annotations.note).toBe("log in with s3cret-marker");
    expect(result.changes[0].to).toBe("(hidden)");
  });

  test("a change that needs a value which cannot be recovered is held, and no value is made up", () => {
    const next = edit(withMemory("4Gi"), ({ template, spec }) => {
      template.parameters.push({ name: "ZONE", required: true });
      spec.nodeSelector = { zone: "${ZONE}" };
    });
    const result = propagate(fresh(), next, { allow: ALL_HOLDS });
    expect(result.outcomes).toEqual({ "domain.memory.guest": "apply", "nodeSelector.zone": "held" });
    expect(specOf(result.vm).nodeSelector).toBeUndefined();
  });

  test("a parameter in a key is recovered and followed", () => {
    const keyed = (value, team) =>
      edit(A, ({ template, vm }) => {
        template.parameters.push({ name: "TEAM", value: team });
        vm.metadata.labels["${TEAM}.example.com/tier"] = value;
      });
    const own = propagate(fresh(keyed("gold", "ops"), { TEAM: "qa" }), keyed("silver", "dev")).vm.metadata
      .labels;
    expect(own).toMatchObject({ "qa.example.com/tier": "silver" });
    const followed = propagate(fresh(keyed("gold", "ops")), keyed("gold", "dev")).vm.metadata.labels;
    expect(Object.keys(followed).filter((key) => key.endsWith("tier"))).toEqual(["dev.example.com/tier"]);
  });

  test("warns when a change uses a parameter whose sites disagree", () => {
    const vm = edit(fresh(), ({ vm }) => (vm.metadata.name = "renamed"));
    const result = propagate(
      vm,
      edit(A, ({ spec }) => (spec.hostname = "${NAME}")),
    );
    expect(specOf(result.vm).hostname).toBe("renamed");
    expect(result.warnings.join()).toContain("NAME has different values");
  });

  test("each VM of a Template with several follows its own", () => {
    const pair = (web, db) => ({
      ...A,
      objects: [
        ["web", web],
        ["db", db],
      ].map(([role, memory]) =>
        edit(withMemory(memory).objects[0], ({ vm }) => (vm.metadata.name = `\${NAME}-${role}`)),
      ),
    });
    const vm = adopted(
      vmFrom({ ...A, objects: [pair("2Gi", "8Gi").objects[1]] }, "team/shop"),
      pair("2Gi", "8Gi"),
    );
    expect(domainOf(propagate(vm, pair("3Gi", "9Gi")).vm).memory.guest).toBe("9Gi");
  });
});

describe("shiftyard/keep and opt-outs", () => {
  const next = edit(withMemory("4Gi"), ({ domain, devices }) => [
    (domain.cpu.sockets = 2),
    (devices.disks[0].cache = "none"),
  ]);

  test.each([
    ["domain.memory.guest", ["domain.memory.guest"]],
    ["spec.template.spec.domain.memory, domain.cpu", ["domain.cpu.sockets", "domain.memory.guest"]],
    ["domain.devices.disks[rootdisk]", ["domain.devices.disks[rootdisk].cache"]],
    ["spec.template", ["domain.cpu.sockets", "domain.devices.disks[rootdisk].cache", "domain.memory.guest"]],
  ])("shiftyard/keep: %s", (keep, pinned) => {
    const { outcomes } = propagate(annotated(fresh(), { "shiftyard/keep": keep }), next, {
      onConflict: "useTemplate",
    });
    expect(
      Object.keys(outcomes)
        .filter((path) => outcomes[path] === "pinned")
        .sort(),
    ).toEqual(pinned);
  });

  test("a pin that matches nothing is pointed out", () => {
    const { warnings } = propagate(annotated(fresh(), { "shiftyard/keep": "domain.memroy" }), next);
    expect(warnings).toEqual(["shiftyard/keep names domain.memroy, which matches nothing"]);
  });

  test("taking a pin away lets the change through", () => {
    const pinned = propagate(annotated(fresh(), { "shiftyard/keep": "domain.memory" }), next).vm;
    expect(domainOf(propagate(annotated(pinned, { "shiftyard/keep": "" }), next).vm).memory.guest).toBe(
      "4Gi",
    );
  });

  test.each([
    [{ labels: { "shiftyard/propagate": "false" } }, "opted out", undefined],
    [{ annotations: { "shiftyard/propagate": "False" } }, "opted out", undefined],
    [
      { ownerReferences: [{ kind: "VirtualMachinePool", controller: true }] },
      "VirtualMachinePool",
      "controller",
    ],
    [{ annotations: { "argocd.argoproj.io/tracking-id": "app" } }, "Argo CD", "gitops"],
    [{ labels: { "kustomize.toolkit.fluxcd.io/name": "app" } }, "Flux", "gitops"],
    [{ labels: { migration: "m", plan: "p", vmID: "vm-1" } }, "MTV", "import"],
  ])("leaves alone a VM with %j", (metadata, reason, manager) => {
    const vm = edit(vmFrom(A, "team/web"), ({ vm }) => Object.assign(vm.metadata, metadata));
    expect(propagate(vm, A).leftAlone).toContain(reason);
    expect(propagate(vm, A, { includeManaged: [manager] }).action).toBe(manager && "adopt");
  });

  test("defers a VM while it is being snapshotted", () => {
    expect(propagate({ ...fresh(), status: { snapshotInProgress: "nightly" } }, next).leftAlone).toContain(
      "snapshot",
    );
  });
});
