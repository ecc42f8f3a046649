import { describe, expect, test } from "vitest";
import { vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import {
  ALL_HOLDS,
  comparable,
  domainOf,
  edit,
  propagate,
  specOf,
} from "../../../support/template-propagation/merging.ts";
import { A, MAC, live, addDisk, withRules } from "../../../support/template-propagation/rule-samples.ts";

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
      { from: "30Gi", to: "50Gi", kind: "existingDisk" },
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
    expect(result.changes).toMatchObject([{ outcome: "held", kind: "frozenByRevision" }]);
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
