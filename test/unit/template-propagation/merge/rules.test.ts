import { describe, expect, test } from "vitest";
import { lintTemplateVm } from "../../../../components/template-propagation/sources/lint.ts";
import { templateVmsOf } from "../../../../components/template-propagation/sources/template-vm.ts";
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

const A = edit(sampleTemplate(), ({ domain }) => (domain.cpu.sockets = 2));
const MAC = "02:00:00:00:00:01";
const live = (template = A) =>
  edit(adopted(vmFrom(template, "team/web"), template), ({ vm, spec, domain, devices }) => {
    vm.spec.runStrategy = "Always";
    spec.architecture = "amd64";
    domain.machine = { type: "pc-q35-rhel9.4.0" };
    domain.firmware = { ...domain.firmware, uuid: "own-uuid", serial: "own-serial" };
    devices.interfaces[0].macAddress = MAC;
  });

const addDisk =
  (name) =>
  ({ vm, spec, devices }) => {
    devices.disks.push({ name: "data", disk: { bus: "virtio" } });
    spec.volumes.push({ name: "data", dataVolume: { name } });
    vm.spec.dataVolumeTemplates.push({ metadata: { name }, spec: { source: { blank: {} }, storage: {} } });
  };
const withRules = (original, ...rules) =>
  edit(original, ({ vm }) => {
    const named = rules.map((rule, index) => ({ name: `r${index}`, message: "too little", ...rule }));
    vm.metadata.annotations = {
      ...vm.metadata.annotations,
      "vm.kubevirt.io/validations": JSON.stringify(named),
    };
  });

describe("never changed", () => {
  test.each([
    ["the run state", ({ vm }) => [delete vm.spec.runStrategy, (vm.spec.running = false)]],
    ["the name", ({ vm }) => (vm.metadata.name = "vm-${NAME}")],
    [
      "the firmware's UUID and serial",
      ({ domain }) => (domain.firmware = { uuid: "fixed", serial: "fixed" }),
    ],
    ["a MAC", ({ devices }) => (devices.interfaces[0].macAddress = "02:00:00:00:00:99")],
    [
      "a disk's size",
      ({ vm }) => (vm.spec.dataVolumeTemplates[0].spec.storage.resources.requests.storage = "50Gi"),
    ],
    ["a disk's image", ({ template }) => (template.parameters[1].value = "newer")],
    [
      "a disk's form of claim",
      ({ vm }) => (vm.spec.dataVolumeTemplates[0].spec = { pvc: {}, source: { blank: {} } }),
    ],
    [
      "a disk's volume",
      ({ vm, spec }) => [
        delete vm.spec.dataVolumeTemplates,
        (spec.volumes[0] = { name: "rootdisk", containerDisk: { image: "x" } }),
      ],
    ],
    ["the link to the Template", ({ vm }) => (vm.metadata.labels["vm.kubevirt.io/template"] = "another")],
  ])("%s", (_what, change) => {
    const result = propagate(live(), edit(A, change), { allow: ALL_HOLDS, onConflict: "useTemplate" });
    expect(comparable(result.vm)).toEqual(comparable(live()));
    expect(result.changes.filter(({ outcome }) => outcome !== "newVmsOnly")).toEqual([]);
    expect(propagate(result.vm, edit(A, change)).patch).toBeUndefined();
  });

  test("the plan says why a larger disk reaches only new VMs", () => {
    const next = edit(
      A,
      ({ vm }) => (vm.spec.dataVolumeTemplates[0].spec.storage.resources.requests.storage = "50Gi"),
    );
    expect(propagate(live(), next).changes).toMatchObject([
      { from: "30Gi", to: "50Gi", reason: "an existing disk is not made again" },
    ]);
  });

  test("an architecture and a machine type that the Template stops naming", () => {
    const named = edit(A, ({ spec, domain }) => {
      spec.architecture = "amd64";
      domain.machine = { type: "pc-q35-rhel9.4.0" };
    });
    const result = propagate(live(named), A, { allow: ALL_HOLDS, onConflict: "useTemplate" });
    expect(comparable(result.vm)).toEqual(comparable(live(named)));
    expect(Object.values(result.outcomes)).toEqual(["newVmsOnly", "newVmsOnly"]);
  });

  test.each(["instancetype", "preference"])("the %s of a VM that has a revisionName for it", (matcher) => {
    const [before, after] = ["old", "new"].map((name) =>
      edit(A, ({ vm, domain }) => [(vm.spec[matcher] = { name }), delete domain.cpu, delete domain.memory]),
    );
    const frozen = edit(live(before), ({ vm }) => (vm.spec[matcher].revisionName = "mine"));
    const result = propagate(frozen, after, { allow: ALL_HOLDS, onConflict: "useTemplate" });
    expect(result.vm.spec[matcher]).toEqual({ name: "old", revisionName: "mine" });
    expect(result.changes).toMatchObject([{ outcome: "held", reason: expect.stringContaining("frozen") }]);
  });

  test("what an instancetype sets", () => {
    const vm = edit(live(), ({ vm, domain }) => [
      (vm.spec.instancetype = { name: "u1.large" }),
      delete domain.cpu,
      delete domain.memory,
    ]);
    const next = edit(A, ({ domain }) => (domain.resources = { requests: { cpu: "2" } }));
    expect(comparable(propagate(vm, next).vm)).toEqual(comparable(vm));
  });
});

describe("held until allowed", () => {
  test.each([
    ["lessCpu", ({ domain }) => (domain.cpu.sockets = 1)],
    ["lessCpu", ({ domain }) => (domain.resources = { limits: { cpu: "1" } })],
    ["lessMemory", ({ domain }) => (domain.memory.guest = "1Gi")],
    [
      "firmware",
      ({ domain }) => Object.assign(domain, { firmware: { bootloader: { efi: {} } }, features: { smm: {} } }),
    ],
    ["tpm", ({ devices }) => (devices.tpm = {})],
    ["machineType", ({ domain }) => (domain.machine = { type: "pc-q35-rhel9.6.0" })],
    ["architecture", ({ spec }) => (spec.architecture = "arm64")],
    ["diskBus", ({ devices }) => (devices.disks[0].disk.bus = "sata")],
    ["addDisk", addDisk("${NAME}-data")],
    ["removeDisk", ({ spec, devices }) => [spec.volumes.pop(), devices.disks.pop()]],
    ["removeNic", ({ spec, devices }) => [delete spec.networks, delete devices.interfaces]],
    ["nicModel", ({ devices }) => (devices.interfaces[0].model = "e1000e")],
    ["nicBinding", ({ devices }) => (devices.interfaces = [{ name: "default", bridge: {} }])],
    ["nicBinding", ({ spec }) => (spec.networks = [{ name: "default", multus: { networkName: "lan" } }])],
    ["otherHardware", ({ devices }) => (devices.inventedNextYear = {})],
    ["otherHardware", ({ domain }) => (domain.cpu.model = "Skylake-Server")],
  ])("%s: %s", (kind, change) => {
    const next = edit(edit(A, change), ({ spec }) => (spec.terminationGracePeriodSeconds = 60));
    const held = propagate(live(), next, { allow: ALL_HOLDS.filter((other) => other !== kind) });
    expect(specOf(held.vm)).toEqual({ ...specOf(live()), terminationGracePeriodSeconds: 60 });

    const again = propagate(held.vm, next);
    expect(again.patch).toBeUndefined();
    expect(new Set(again.changes.flatMap(({ allow }) => allow))).toEqual(new Set([kind]));

    const allowed = propagate(held.vm, next, { allow: [kind] });
    expect(new Set(Object.values(allowed.outcomes))).toEqual(new Set(["apply"]));
    expect(allowed.action).toBe("update");
    expect(domainOf(allowed.vm).firmware).toMatchObject({ uuid: "own-uuid", serial: "own-serial" });
    expect(domainOf(allowed.vm).devices.interfaces?.[0].macAddress).toBe(
      kind === "removeNic" ? undefined : MAC,
    );
    expect(propagate(allowed.vm, next)).toMatchObject({ action: "none", changes: [] });
  });

  test.each([
    ["a spelt-out NIC model", ({ devices }) => (devices.interfaces[0].model = "virtio")],
    ["a spelt-out architecture", ({ spec }) => (spec.architecture = "amd64")],
    ["a spelt-out BIOS", ({ domain }) => (domain.firmware = { bootloader: { bios: {} } })],
    ["the same CPUs in another shape", ({ domain }) => (domain.cpu = { sockets: 1, cores: 2, threads: 1 })],
    [
      "a further NIC",
      ({ spec, devices }) => [
        spec.networks.push({ name: "lan", multus: { networkName: "lan" } }),
        devices.interfaces.push({ name: "lan", bridge: {} }),
      ],
    ],
  ])("%s is not held", (_what, change) => {
    const result = propagate(live(), edit(A, change));
    expect(result.changes.filter(({ outcome }) => outcome !== "apply")).toEqual([]);
    expect(specOf(result.vm)).toMatchObject(specOf(vmFrom(edit(A, change), "team/web")));
  });

  test("a spelt-out default is no conflict with the owner's choice", () => {
    const vm = edit(live(), ({ devices }) => (devices.interfaces[0].model = "e1000e"));
    expect(
      propagate(
        vm,
        edit(A, ({ devices }) => (devices.interfaces[0].model = "virtio")),
      ).changes,
    ).toEqual([]);
  });

  test("a disk with a fixed DataVolume name is refused, whatever is allowed", () => {
    const result = propagate(live(), edit(A, addDisk("shared")), { allow: ALL_HOLDS });
    expect(result.patch).toBeUndefined();
    expect(result.changes.map(({ reason }) => reason)).toEqual(
      Array(3).fill(expect.stringContaining("share one DataVolume")),
    );
  });

  test("a new NIC gets no MAC from the template, since every VM would get the same", () => {
    const next = edit(A, ({ spec, devices }) => {
      spec.networks.push({ name: "lan", multus: { networkName: "lan" } });
      devices.interfaces.push({ name: "lan", bridge: {}, macAddress: "02:00:00:00:00:99" });
    });
    expect(domainOf(propagate(live(), next).vm).devices.interfaces[1]).toEqual({ name: "lan", bridge: {} });
  });

  test("a change that depends on a held one waits with it, and the rest goes through", () => {
    const rule = { rule: "enum", path: "jsonpath::.spec.domain.devices.disks[0].disk.bus", values: ["sata"] };
    const next = withRules(
      edit(A, ({ devices }) => [(devices.disks[0].disk.bus = "sata"), (devices.rng = {})]),
      rule,
    );
    const first = propagate(live(), next);
    expect(first.outcomes).toEqual({
      "domain.devices.disks[rootdisk].device": "held",
      "metadata.annotations.vm.kubevirt.io/validations": "held",
      "domain.devices.rng": "apply",
    });
    expect(Object.values(propagate(first.vm, next, { allow: ["diskBus"] }).outcomes)).toEqual([
      "apply",
      "apply",
    ]);
  });
});

describe("checks on the merged VM", () => {
  const memory = "jsonpath::.spec.domain.memory.guest";
  const withRng = edit(A, ({ devices }) => (devices.rng = {}));

  test.each([
    [{ rule: "integer", path: memory, min: 4294967296 }, true],
    [{ rule: "integer", path: memory, min: 2147483648, max: 2147483648 }, false],
    [
      {
        rule: "integer",
        path: "jsonpath::.spec.domain.cpu.sockets",
        max: "jsonpath::.spec.domain.cpu.cores",
      },
      true,
    ],
    [{ rule: "integer", path: "jsonpath::.spec.domain.cpu.maxSockets", min: 1 }, true],
    [{ rule: "integer", path: "jsonpath::.spec.x", valid: "jsonpath::.spec.x", min: 1 }, false],
    [{ rule: "integer", path: memory, min: 4294967296, justWarning: true }, false],
    [{ rule: "string", path: "jsonpath::.spec.architecture", maxLength: 3 }, true],
    [{ rule: "enum", path: "jsonpath::.spec.domain.devices.disks[*].disk.bus", values: ["virtio"] }, false],
    [{ rule: "regex", path: "jsonpath::.spec.domain.machine.type", regex: "(?i)^PC-Q35" }, false],
    [{ rule: "regex", path: "jsonpath::.spec.domain.machine.type", regex: "^i440" }, true],
    [{ rule: "unheard-of", path: memory }, true],
  ])("the rule %j blocks the VM: %s", (rule, blocks) => {
    const result = propagate(live(), withRules(withRng, rule));
    expect([result.blockedBy.length > 0, result.patch === undefined]).toEqual([blocks, blocks]);
  });

  test("skip-validations turns the rules off", () => {
    const vm = edit(live(), ({ vm }) => (vm.metadata.annotations["vm.kubevirt.io/skip-validations"] = ""));
    expect(propagate(vm, withRules(withRng, { rule: "integer", path: memory, min: 1e12 })).action).toBe(
      "update",
    );
  });

  test("the Template's own rules apply to a VM that carries none", () => {
    const next = edit(A, ({ template, domain }) => {
      template.metadata.annotations = {
        validations: JSON.stringify([
          { name: "cap", message: "m", rule: "integer", path: memory, max: 2 ** 31 },
        ]),
      };
      domain.memory.guest = "4Gi";
    });
    expect(propagate(live(), next).blockedBy).toEqual(["rule cap: m"]);
  });

  test.each([
    [
      "boot orders must be unique",
      ({ devices }) => (devices.disks[0].bootOrder = 1),
      ({ devices }) => (devices.interfaces[0].bootOrder = 1),
    ],
    [
      "guest memory may not exceed",
      ({ domain }) => (domain.resources = { limits: { memory: "3Gi" } }),
      ({ domain }) => (domain.memory.guest = "4Gi"),
    ],
    ["secure boot needs SMM", () => {}, ({ domain }) => (domain.firmware = { bootloader: { efi: {} } })],
    [
      "at most 2048 bytes",
      () => {},
      ({ spec }) => (spec.volumes[1].cloudInitNoCloud.userData += "#".repeat(2048)),
    ],
  ])("%s", (rule, owners, templates) => {
    const result = propagate(edit(live(), owners), edit(A, templates), { allow: ALL_HOLDS });
    expect([result.blockedBy.join(), result.patch]).toEqual([expect.stringContaining(rule), undefined]);
  });

  test("a VM that is blocked at first sight still gets the base that it came from", () => {
    const next = withRules(withRng, { rule: "integer", path: memory, min: 1e12 });
    const result = propagate(vmFrom(A, "team/web"), next, { history: [A] });
    expect(result.action).toBe("adopt");
    expect(result.vm).toEqual(adopted(vmFrom(A, "team/web"), A));
  });

  test("a number given as ${N} is an error in the Template, with the fix", () => {
    const [templateVm] = templateVmsOf(edit(A, ({ domain }) => (domain.cpu.cores = "${N}")));
    expect(lintTemplateVm({ ...templateVm, template: "a/b" })).toEqual([
      'domain.cpu.cores is "${N}", which always gives text. Write "${{N}}".',
    ]);
  });
});

describe("effects on a running guest", () => {
  test.each([
    ["live", true, ({ domain }) => (domain.cpu.sockets = 4)],
    ["live", true, ({ spec }) => (spec.nodeSelector = { zone: "a" })],
    ["live", false, ({ vm }) => (vm.metadata.labels.tier = "gold")],
    ["needs restart", false, ({ domain }) => (domain.cpu.cores = 2)],
    ["needs restart", false, ({ domain }) => (domain.cpu.sockets = 1)],
    ["needs restart", false, ({ domain }) => (domain.memory.guest = "64Gi")],
  ])("%s, may act: %s, for %s", (effect, mayAct, change) => {
    expect(propagate(live(), edit(A, change), { allow: ALL_HOLDS })).toMatchObject({
      impact: { mayAct },
      changes: [{ effect }],
    });
  });

  test("memory needs a restart on a VM that cannot migrate", () => {
    const vm = {
      ...live(),
      status: { created: true, conditions: [{ type: "LiveMigratable", status: "False" }] },
    };
    expect(
      propagate(
        vm,
        edit(A, ({ domain }) => (domain.memory.guest = "4Gi")),
      ).restart.due,
    ).toBe(true);
  });

  test("warns that a VM with no MAC in its spec may get another at the restart", () => {
    const vm = edit(live(), ({ devices }) => delete devices.interfaces[0].macAddress);
    const { warnings } = propagate(
      vm,
      edit(A, ({ devices }) => (devices.rng = {})),
      { restart: "ifRequired" },
    );
    expect(warnings.join()).toContain("MAC");
  });
});

describe("a VM's owner cannot break the run", () => {
  const base = JSON.parse(live().metadata.annotations["shiftyard/base"]);
  const withBase = (text) => edit(live(), ({ vm }) => (vm.metadata.annotations["shiftyard/base"] = text));
  const withSpec = (spec) => JSON.stringify({ ...base, vm: { ...base.vm, spec } });

  test.each([
    ["no JSON", "{", "damaged"],
    ["the wrong shape", '{"format":1,"vm":[]}', "damaged"],
    ["a later format", '{"format":2}', "Upgrade Shiftyard"],
    ["too much text", "x".repeat(70_000), "larger than 64 KiB"],
    [
      "deep nesting",
      withSpec(0).replace('"spec":0', `"spec":{"a":${"[".repeat(20_000)}${"]".repeat(20_000)}}`),
      "nests deeper",
    ],
    ["a prototype", withSpec(0).replace('"spec":0', '"spec":{"__proto__":{"polluted":1}}'), "__proto__"],
    ["thousands of references", withSpec({ a: "${NAME}".repeat(5000) }), "more than 500 times"],
    ["thousands of values", withSpec({ a: Array(5000).fill(1) }), "more than 2000 values"],
  ])("a base with %s is reported and left alone", (_what, text, reason) => {
    expect(propagate(withBase(text), A).leftAlone).toContain(reason);
  });

  test("a forged base cannot make Shiftyard remove a finalizer or change the run state", () => {
    const forged = {
      ...base,
      vm: {
        metadata: { ...base.vm.metadata, finalizers: ["x"] },
        spec: { ...base.vm.spec, runStrategy: "Always" },
      },
    };
    const vm = edit(withBase(JSON.stringify(forged)), ({ vm }) => (vm.metadata.finalizers = ["x"]));
    expect(propagate(vm, A).patch).toEqual({
      metadata: { annotations: { "shiftyard/base": expect.any(String) } },
    });
  });

  test("a rule whose expression would backtrack for ever is still answered", () => {
    const rule = { rule: "regex", path: "jsonpath::.spec.hostname", regex: "^(a+)+$" };
    const vm = withRules(
      edit(live(), ({ spec }) => (spec.hostname = `${"a".repeat(200)}!`)),
      rule,
    );
    expect(
      propagate(
        vm,
        edit(A, ({ devices }) => (devices.rng = {})),
      ).action,
    ).toBe("update");
  });

  test.each([
    null,
    "text",
    [],
    { template: null },
    { template: { spec: { volumes: "x", domain: { devices: { disks: [1, null] } } } } },
  ])("a VM whose spec is %j loses none of it", (spec) => {
    const next = edit(A, ({ devices }) => (devices.disks[0].cache = "none"));
    expect(propagate({ ...live(), spec }, next).vm.spec).toEqual(spec);
  });
});
