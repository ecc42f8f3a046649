import * as fc from "fast-check";
import { expect, test } from "vitest";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import * as merging from "../../../support/template-propagation/merging.ts";
import {
  adopted,
  ALL_HOLDS,
  comparable,
  domainOf,
  edit,
  specOf,
  stored,
} from "../../../support/template-propagation/merging.ts";

const RUNS = { seed: 20261, numRuns: process.env.SHIFTYARD_SOAK ? 600 : 25 };
const oneOf = (...values) => fc.constantFrom(...values);

// Every release of a made-up Template: each trait is a way in which real ones have changed.
const releases = fc
  .record({
    memory: oneOf("1Gi", "2Gi", "2048Mi", "4Gi"),
    memoryParameter: oneOf("MEMORY", "RAM"),
    memoryField: oneOf("guest", "requests"),
    sockets: oneOf(1, 2, 4),
    cores: oneOf("1", "2"),
    bootDisk: oneOf("rootdisk", "${NAME}", "system"),
    bus: oneOf("virtio", "sata"),
    model: oneOf(undefined, "virtio", "e1000e"),
    binding: oneOf("masquerade", "bridge"),
    rng: fc.boolean(),
    efi: fc.boolean(),
    dataDisk: fc.boolean(),
    secondNic: fc.boolean(),
    user: oneOf("admin", "cloud-user"),
    tier: oneOf(undefined, "gold", "${NAME}-tier"),
    osMark: oneOf("outer", "inner"),
    zone: oneOf(undefined, "a", "b"),
    pinned: oneOf(undefined, false, true),
    subdomain: oneOf(undefined, "", "lab"),
    tolerations: oneOf(undefined, [], [{ key: "spot", value: "" }]),
  })
  .map((traits) =>
    edit(sampleTemplate(), ({ template, vm, spec, domain, devices }) => {
      template.parameters.push(
        { name: traits.memoryParameter, value: traits.memory },
        { name: "CORES", value: traits.cores },
        { name: "HOST", value: "server" },
        { name: "DOMAIN", value: "example.com" },
        { name: "NETWORK" },
      );
      const memory = `\${${traits.memoryParameter}}`;
      if (traits.memoryField === "guest") domain.memory.guest = memory;
      else Object.assign(domain, { memory: undefined, resources: { requests: { memory } } });
      Object.assign(domain.cpu, { sockets: traits.sockets, cores: "${{CORES}}" });
      devices.disks[0] = { name: traits.bootDisk, disk: { bus: traits.bus } };
      spec.volumes[0].name = traits.bootDisk;
      spec.volumes[1].cloudInitNoCloud = {
        userData: `#cloud-config\nfqdn: \${HOST}.\${DOMAIN}\nuser: ${traits.user}\npassword: \${PASSWORD}\n`,
        networkData: "${NETWORK}",
      };
      domain.cpu.dedicatedCpuPlacement = traits.pinned;
      Object.assign(spec, { subdomain: traits.subdomain, tolerations: traits.tolerations });
      devices.interfaces = [{ name: "default", model: traits.model, [traits.binding]: {} }];
      if (traits.rng) devices.rng = {};
      if (traits.efi)
        Object.assign(domain, {
          firmware: { bootloader: { efi: {} } },
          features: { smm: { enabled: true } },
        });
      if (traits.dataDisk) {
        devices.disks.splice(1, 0, { name: "data", disk: { bus: "scsi" } });
        spec.volumes.push({ name: "data", dataVolume: { name: "${NAME}-data" } });
        vm.spec.dataVolumeTemplates.push({
          metadata: { name: "${NAME}-data" },
          spec: { source: { blank: {} }, storage: {} },
        });
      }
      if (traits.secondNic) {
        devices.interfaces.push({ name: "lan", bridge: {} });
        spec.networks.push({ name: "lan", multus: { networkName: "lan" } });
      }
      vm.metadata.labels.tier = traits.tier;
      (traits.osMark === "outer" ? vm : vm.spec.template).metadata.annotations = { os: "linux" };
      if (traits.zone) spec.nodeSelector = { zone: traits.zone };
    }),
  )
  .map((template) => JSON.parse(JSON.stringify(template)));

const values = fc
  .record({
    memory: oneOf(undefined, "7Gi"),
    CORES: oneOf(undefined, "6"),
    HOST: oneOf(undefined, "db"),
    DOMAIN: oneOf(undefined, "lab.example.org"),
    NETWORK: oneOf(undefined, "version: 2\nethernets: {}\n"),
    PASSWORD: oneOf("p4ss-word", "$& ${HOME} \\1"),
  })
  .map(({ memory, ...rest }) => JSON.parse(JSON.stringify({ MEMORY: memory, RAM: memory, ...rest })));

const memoryOf = (vm) => domainOf(vm).memory?.guest ?? domainOf(vm).resources.requests.memory;
const bootDisk = (vm) => domainOf(vm).devices.disks[0];

// Each edit is a change, and a test that the change is still there. None uses a value that a release has.
const EDITS = {
  memory: [
    ({ domain }) =>
      domain.memory ? (domain.memory.guest = "9Gi") : (domain.resources.requests.memory = "9Gi"),
    (vm) => memoryOf(vm) === "9Gi",
  ],
  sockets: [({ domain }) => (domain.cpu.sockets = 7), (vm) => domainOf(vm).cpu.sockets === 7],
  cores: [({ domain }) => (domain.cpu.cores = 5), (vm) => domainOf(vm).cpu.cores === 5],
  bus: [({ vm }) => (bootDisk(vm).disk.bus = "scsi"), (vm) => bootDisk(vm).disk.bus === "scsi"],
  bootOrder: [({ vm }) => (bootDisk(vm).bootOrder = 1), (vm) => bootDisk(vm).bootOrder === 1],
  mac: [
    ({ devices }) => (devices.interfaces[0].macAddress = "02:00:00:00:00:01"),
    (vm) => "macAddress" in domainOf(vm).devices.interfaces[0],
  ],
  model: [
    ({ devices }) => (devices.interfaces[0].model = "rtl8139"),
    (vm) => domainOf(vm).devices.interfaces[0].model === "rtl8139",
  ],
  tier: [({ vm }) => (vm.metadata.labels.tier = "mine"), (vm) => vm.metadata.labels.tier === "mine"],
  zone: [
    ({ spec }) => (spec.nodeSelector = { zone: "mine" }),
    (vm) => specOf(vm).nodeSelector.zone === "mine",
  ],
  cloudInit: [
    ({ spec }) => (spec.volumes[1].cloudInitNoCloud.userData += "runcmd: [mine]\n"),
    (vm) => JSON.stringify(specOf(vm)).includes("[mine]"),
  ],
  noAppLabel: [({ vm }) => delete vm.metadata.labels.app, (vm) => !vm.metadata.labels.app],
  ownDisk: [
    ({ spec, devices }) => [
      devices.disks.push({ name: "own", disk: {} }),
      spec.volumes.push({ name: "own", persistentVolumeClaim: { claimName: "own" } }),
    ],
    (vm) =>
      specOf(vm).volumes.some(({ name }) => name === "own") &&
      domainOf(vm).devices.disks.some(({ name }) => name === "own"),
  ],
};
const edits = fc.subarray(Object.keys(EDITS));
const edited = (vm, names) => names.reduce((result, name) => edit(result, EDITS[name][0]), vm);
const allows = fc.subarray([...ALL_HOLDS]);

const fresh = (template, given) => stored(vmFrom(template, "team/web", given));
const made = (template, given) => adopted(fresh(template, given), template);

/** One run, after which KubeVirt drops the zero values. */
function propagate(vm, template, settings = {}) {
  const plan = merging.propagate(vm, template, settings);
  return { ...plan, vm: stored(plan.vm) };
}

const inBytes = (vm) => JSON.parse(JSON.stringify(comparable(vm)).replaceAll("2048Mi", "2Gi"));
const ALL = { allow: ALL_HOLDS };

test("an untouched VM ends equal to a fresh one with its values", async () => {
  const property = fc.property(releases, releases, values, (a, b, given) => {
    expect(inBytes(propagate(made(a, given), b, ALL).vm)).toEqual(inBytes(fresh(b, given)));
  });
  await fc.assert(property, RUNS);
});

test("for an untouched VM, A to B to C ends like A to C, whatever was held on the way", async () => {
  const property = fc.property(releases, releases, releases, values, allows, (a, b, c, given, allow) => {
    const viaB = propagate(propagate(made(a, given), b, { allow }).vm, c, ALL).vm;
    const direct = propagate(made(a, given), c, ALL).vm;
    expect(inBytes(viaB)).toEqual(inBytes(direct));
    expect(viaB.metadata.annotations["shiftyard/base"]).toBe(direct.metadata.annotations["shiftyard/base"]);
  });
  await fc.assert(property, RUNS);
});

test("no owner's edit is lost under keepVm, over several releases", async () => {
  const property = fc.property(
    releases,
    fc.array(releases, { minLength: 1, maxLength: 3 }),
    values,
    edits,
    allows,
    (a, later, given, names, allow) => {
      const results = [];
      later.reduce(
        (vm, release) => results[results.push(propagate(vm, release, { allow })) - 1].vm,
        edited(made(a, given), names),
      );
      for (const result of results) {
        expect([result.leftAlone, result.blockedBy]).toEqual([undefined, []]);
        expect(names.filter((name) => !EDITS[name][1](result.vm))).toEqual([]);
      }
    },
  );
  await fc.assert(property, RUNS);
});

test("a second run writes nothing, and reports the same holds and conflicts", async () => {
  const property = fc.property(
    releases,
    releases,
    values,
    edits,
    allows,
    oneOf("keepVm", "useTemplate"),
    (a, b, given, names, allow, onConflict) => {
      const first = propagate(edited(made(a, given), names), b, { allow, onConflict });
      const second = propagate(first.vm, b, { allow, onConflict });
      const open = ({ changes }) =>
        changes
          .filter(({ outcome }) => outcome !== "apply")
          .map(({ path, outcome }) => `${path} ${outcome}`)
          .sort();
      expect(second.patch).toBeUndefined();
      expect(open(second)).toEqual(open(first));
    },
  );
  await fc.assert(property, RUNS);
});

test("reverting the Template reverts an untouched VM", async () => {
  const property = fc.property(releases, releases, values, (a, b, given) => {
    expect(inBytes(propagate(propagate(made(a, given), b, ALL).vm, a, ALL).vm)).toEqual(
      inBytes(made(a, given)),
    );
  });
  await fc.assert(property, RUNS);
});

test("what an owner added stays when the Template gains it and drops it again", async () => {
  const additions = fc.subarray(["bootOrder", "mac", "model", "tier", "zone", "ownDisk", "sockets", "bus"]);
  const property = fc.property(releases, values, additions, (a, given, names) => {
    const vm = edited(made(a, given), names);
    expect(inBytes(propagate(propagate(vm, edited(a, names), ALL).vm, a, ALL).vm)).toEqual(inBytes(vm));
  });
  await fc.assert(property, RUNS);
});

test("joined parameters give what the VM's own values give, or the change is held", async () => {
  const joined = oneOf("${A}.${B}", "${A}${B}", "${B}.${A}", "${A}-${B}", "${A}", "x.${B}", "${A}.${B} ${A}");
  const value = oneOf("a", "a.b", "b-c.d", "a.b.a", "one\ntwo");
  const userData = (vm) => specOf(vm).volumes[1].cloudInitNoCloud.userData;
  const release = (text) =>
    edit(sampleTemplate(), ({ template, spec }) => {
      template.parameters.push({ name: "A", value: "first" }, { name: "B", value: "second" });
      spec.volumes[1].cloudInitNoCloud.userData = text;
    });
  const property = fc.property(joined, joined, fc.record({ A: value, B: value }), (from, to, values) => {
    const [a, b] = [release(`name: ${from}\nx: 1\n`), release(`name: ${to}\nx: 2\n`)];
    const given = Object.fromEntries(Object.entries(values).filter(([name]) => from.includes(name)));
    const { vm, changes } = propagate(made(a, given), b, { onConflict: "useTemplate" });
    expect(changes).toMatchObject([{ outcome: from === to ? "apply" : expect.stringMatching(/apply|held/) }]);
    expect(userData(vm)).toBe(userData(fresh(changes[0].outcome === "apply" ? b : a, given)));
  });
  await fc.assert(property, { ...RUNS, numRuns: 3 * RUNS.numRuns });
});

test("neither the plan nor the base holds the password", async () => {
  const property = fc.property(releases, releases, edits, (a, b, names) => {
    const { changes, warnings, vm } = propagate(edited(made(a, { PASSWORD: "s3cret-marker" }), names), b);
    expect(JSON.stringify([changes, warnings, vm.metadata])).not.toContain("s3cret-marker");
  });
  await fc.assert(property, RUNS);
});
