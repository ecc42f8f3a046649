import { describe, expect, test } from "vitest";
import { InstancetypeSource } from "../../../../components/template-propagation/sources/instancetypes/source.ts";
import { parseInstance } from "../../../../components/template-propagation/kubevirt/instance.ts";
import { expand } from "../../../../components/template-propagation/kubevirt/instancetypes/expand.ts";
import { fromModel } from "../../../../components/template-propagation/vm/model/model.ts";
import { Planner } from "../../../../components/template-propagation/plan/one-vm/planner.ts";
import { factsOn, specOf } from "../../../support/template-propagation/merging.ts";

const SETTINGS = { onConflict: "keepVm", allow: [], includeManaged: [], restart: "never" };
const KEY = "VirtualMachineClusterPreference/linux";
const VM = {
  metadata: { namespace: "team", name: "web", uid: "vm" },
  spec: {
    runStrategy: "Always",
    preference: { name: "linux" },
    template: {
      spec: {
        domain: { memory: { guest: "2Gi" }, devices: { interfaces: [{ name: "default" }] } },
        networks: [{ name: "default", pod: {} }],
      },
    },
  },
  status: {
    ready: true,
    conditions: [{ type: "RestartRequired", status: "True" }],
    preferenceRef: { name: "linux", controllerRevisionRef: { name: "web-linux-v1beta1-uid-2" } },
  },
};

/** For VMs whose revision of `object` holds the spec `pinned`. */
function plannerFor(key, object, pinned, allow = []) {
  const source = new InstancetypeSource({ [key]: object }, { specOf: () => pinned });
  return new Planner([source], { key, settings: { ...SETTINGS, allow } });
}

/** The guest booted with one preference, the VM has that and a staged TPM, and the preference is now `newest`. */
async function planAfterStagedTpm(booted, newest) {
  const staged = { ...booted, devices: { ...booted.devices, preferredTPM: {} } };
  const object = { metadata: { name: "linux", uid: "uid", generation: 3 }, spec: newest };
  const spec = specOf(fromModel(expand(VM, { preference: booted })));
  const facts = { ...factsOn(), instance: () => parseInstance({ metadata: {}, spec }) };
  return plannerFor(KEY, object, staged).plan(VM, facts);
}

const BOOTED = [
  ["nicBinding", { devices: { preferredInterfaceMasquerade: {} } }],
  ["machineType", { machine: { preferredMachineType: "pc-q35-rhel8.6.0" } }],
];

test.each(BOOTED)("a revision that only reverts a staged change needs no %s", async (_, booted) => {
  expect((await planAfterStagedTpm(booted, booted)).action).toBe("update");
});

test.each(BOOTED)("a revert does not lift the hold %s on the rest of its revision", async (kind, booted) => {
  const { patch, changes } = await planAfterStagedTpm(booted, {});
  expect(patch).toBeUndefined();
  expect(changes).toMatchObject([
    { outcome: "held", allow: [kind] },
    { outcome: "held", allow: [kind] },
  ]);
});

test("a revert does not lift the hold on a field that is not understood", async () => {
  const { changes } = await planAfterStagedTpm({}, { preferredFuture: true });
  expect(changes).toMatchObject([{ allow: ["otherHardware"] }, { allow: ["otherHardware"] }]);
});

/** The changes for a stopped VM with this `template`, whose object goes from one spec to another. */
async function rowsOf(matcher, from, to, template = {}, allow = []) {
  const key = `VirtualMachineCluster${matcher === "preference" ? "Preference" : "Instancetype"}/linux`;
  const vm = {
    metadata: VM.metadata,
    spec: { [matcher]: { name: "linux" }, template: { spec: { domain: { devices: {} } }, ...template } },
    status: { [`${matcher}Ref`]: VM.status.preferenceRef },
  };
  const object = { metadata: { name: "linux", uid: "uid", generation: 3 }, spec: to };
  const planner = plannerFor(key, object, from, allow);
  return planner
    .plan(vm, factsOn())
    .changes.map(({ outcome, path, to, allow = [] }) => [outcome, path, to, ...allow].join(" "));
}

const SAME_GUEST = ["apply spec.preference generation 3"];

describe("a field that is not understood", () => {
  const hook = { annotations: { "example.com/hook": "true" } };

  test.each([
    ["instancetype", hook, "spec.template.metadata.annotations.example.com/hook true"],
    ["instancetype", { cpu: { future: 1 } }, "spec.instancetype.cpu.future 1"],
    ["preference", { future: { a: 1 } }, "spec.preference.future {a: 1}"],
    [
      "preference",
      { devices: { preferredVirtualGPUOptions: { display: {} } } },
      "spec.preference.devices.preferredVirtualGPUOptions {display: {}}",
    ],
    [
      "preference",
      { annotations: { "kubevirt.io/ignitiondata": "a password" } },
      "spec.template.metadata.annotations.kubevirt.io/ignitiondata (hidden)",
    ],
  ])("in %s %j is shown, and held until it is allowed", async (matcher, spec, row) => {
    expect(await rowsOf(matcher, {}, spec)).toEqual([`held ${row} otherHardware`]);
    expect(await rowsOf(matcher, spec, {})).toEqual([expect.stringMatching(/^held .* otherHardware$/)]);
    expect(await rowsOf(matcher, {}, spec, {}, ["otherHardware"])).toEqual([`apply ${row}`]);
  });

  test.each([
    { annotations: { "vm.kubevirt.io/os": "linux" } },
    { volumes: { preferredStorageClassName: "fast" } },
    { requirements: { cpu: { guest: 1 } } },
  ])("is not held where it cannot change a guest, as in %j", async (spec) => {
    expect(await rowsOf("preference", {}, spec)).toEqual(SAME_GUEST);
  });

  test("is left out if it is an annotation that the VM sets itself", async () => {
    const metadata = { annotations: { "example.com/hook": "false" } };
    expect(await rowsOf("preference", {}, hook, { metadata })).toEqual(SAME_GUEST);
  });
});

describe("a VM that lists no disk and no NIC", () => {
  const bare = (devices = {}) => ({
    spec: { domain: { devices }, volumes: [{ name: "root", dataVolume: { name: "root" } }] },
  });

  test.each([
    [{ preferredDiskBus: "virtio" }, "domain.devices.disks[root].device {disk: {bus: virtio}} diskBus"],
    [{ preferredInterfaceModel: "e1000e" }, "domain.devices.interfaces[default].model e1000e nicModel"],
  ])("is held for %j, which reaches those that KubeVirt adds", async (devices, row) => {
    expect(await rowsOf("preference", {}, { devices }, bare())).toEqual([`held ${row}`]);
  });

  test("is not held for the model of a NIC that it does not get", async () => {
    const devices = { preferredInterfaceModel: "e1000e" };
    const template = bare({ autoattachPodInterface: false });
    expect(await rowsOf("preference", {}, { devices }, template)).toEqual(SAME_GUEST);
  });
});
