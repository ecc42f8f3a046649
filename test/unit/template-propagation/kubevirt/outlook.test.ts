// Changes that KubeVirt accepts, and that break a VM together with its other values.
import { describe, expect, test } from "vitest";
import { parseNode } from "../../../../components/template-propagation/kubevirt/placement.ts";
import { settingsOf } from "../../../../components/template-propagation/kubevirt/settings.ts";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import {
  adopted,
  ALL_HOLDS,
  applyRules,
  edit,
  factsOn,
  propagate,
} from "../../../support/template-propagation/merging.ts";
import { pinnedVm, planMove } from "../../../support/template-propagation/moves.ts";

const A = sampleTemplate();
const allow = ALL_HOLDS.filter((kind) => !["blockDrain", "noNode"].includes(kind));
const all =
  (...changes) =>
  (parts) =>
    changes.forEach((change) => change(parts));

/** What holds the Template's `change` for a VM with its `owner`'s edit. An unrelated change always goes through. */
function heldBy(owner, change, facts = factsOn()) {
  const vm = edit(adopted(vmFrom(A, "team/web"), A), owner);
  const template = edit(
    A,
    all(change, ({ devices }) => (devices.rng = {})),
  );
  const { kinds, outcomes, blockedBy } = propagate(vm, template, { allow, facts });
  expect([outcomes["domain.devices.rng"], blockedBy]).toEqual(["apply", []]);
  return [...new Set(Object.values(kinds).filter(Boolean))];
}

const nothing = () => {};
const gpu = ({ devices }) => (devices.gpus = [{ name: "card", deviceName: "example.com/card" }]);
const hostDevice = ({ devices }) => (devices.hostDevices = [{ name: "key", deviceName: "example.com/key" }]);
const sriov = ({ devices, spec }) => {
  devices.interfaces.push({ name: "fast", sriov: {} });
  spec.networks.push({ name: "fast", multus: { networkName: "fast" } });
};
const guest =
  (size) =>
  ({ domain }) =>
    (domain.memory.guest = size);
const request =
  (memory) =>
  ({ domain }) =>
    (domain.resources = { requests: { memory } });

describe("more guest memory than a VM with a passed-through device requests", () => {
  test.each([
    ["more memory beside a GPU", all(gpu, request("2Gi")), guest("16Gi")],
    ["more memory beside a host device", all(hostDevice, request("2Gi")), guest("16Gi")],
    ["more memory beside an SR-IOV NIC", all(sriov, request("2Gi")), guest("16Gi")],
    ["more memory beside too low a request", all(gpu, request("1Gi")), guest("16Gi")],
    ["a lower request", gpu, request("1Gi")],
    ["a GPU", request("1Gi"), gpu],
    ["an SR-IOV NIC", request("1Gi"), sriov],
  ])("holds %s", (_name, owner, change) => {
    expect(heldBy(owner, change)).toEqual(["overcommittedPassthrough"]);
  });

  test.each([
    ["no request", gpu],
    ["no such device", request("2Gi")],
    ["a request that is enough", all(gpu, request("16Gi"))],
  ])("holds nothing for a VM with %s", (_name, owner) => {
    expect(heldBy(owner, guest("16Gi"))).toEqual([]);
  });

  test.each([
    [150, nothing, ["overcommittedPassthrough"]],
    [150, request("2Gi"), []],
    [150, ({ domain }) => (domain.resources = { limits: { memory: "2Gi" } }), []],
    [100, nothing, []],
  ])(
    "counts the cluster's memoryOvercommit of %i only where KubeVirt does",
    (memoryOvercommit, owner, held) => {
      const spec = { configuration: { developerConfiguration: { memoryOvercommit } } };
      expect(heldBy(owner, gpu, { ...factsOn(), settings: () => settingsOf({ spec }) })).toEqual(held);
    },
  );

  test.each([
    ["less memory", guest("1536Mi")],
    ["a further device", hostDevice],
  ])("lets %s through for a VM whose request is too low already", (_name, change) => {
    expect(heldBy(all(gpu, request("1Gi")), change)).toEqual([]);
  });

  test("lets another change to the device through", () => {
    const old = edit(A, sriov);
    const vm = edit(adopted(vmFrom(old, "team/web"), old), request("2Gi"));
    const next = edit(
      old,
      all(guest("16Gi"), ({ devices }) => (devices.interfaces.at(-1).tag = "fast")),
    );
    expect(Object.values(propagate(vm, next, { allow }).outcomes).sort()).toEqual(["apply", "held"]);
  });

  test("holds an instancetype's overcommit", () => {
    const size = (overcommitPercent) => ({ cpu: { guest: 1 }, memory: { guest: "2Gi", overcommitPercent } });
    const vm = edit(pinnedVm(["instancetype"]), gpu);
    expect(planMove(vm, { instancetype: [size(0), size(50)] }, { allow }).changes).toMatchObject([
      { kind: "overcommittedPassthrough" },
    ]);
  });
});

describe("LiveMigrate on a VM that cannot migrate", () => {
  const evicts =
    (strategy) =>
    ({ spec }) =>
      (spec.evictionStrategy = strategy);
  const reports =
    (status) =>
    ({ vm }) =>
      (vm.status = { ready: true, conditions: [{ type: "LiveMigratable", status }] });
  const bridge = ({ devices }) => (devices.interfaces = [{ name: "default", bridge: {} }]);
  const ownDisk = ({ vm }) => (vm.spec.dataVolumeTemplates[0].spec.storage.accessModes = ["ReadWriteOnce"]);

  test.each([
    ["a GPU", gpu],
    ["a host device", hostDevice],
    ["a bridge on the pod network", bridge],
    ["encrypted memory", ({ domain }) => (domain.launchSecurity = { sev: {} })],
    ["a disk that is not shared", ownDisk],
    ["a guest that says so", reports("False")],
  ])("is held for %s", (_name, owner) => {
    expect(heldBy(owner, evicts("LiveMigrate"))).toEqual(["blocksDrain"]);
    expect(heldBy(owner, evicts("LiveMigrateIfPossible"))).toEqual([]);
  });

  test.each([
    ["nothing in the way", nothing],
    ["an SR-IOV NIC", sriov],
    ["a GPU that does migrate", all(gpu, reports("True"))],
  ])("is not held for %s", (_name, owner) => {
    expect(heldBy(owner, evicts("LiveMigrate"))).toEqual([]);
  });

  test("is held when a rule asks for it, too", () => {
    const set = { evictionStrategy: "LiveMigrate" };
    const { changes } = applyRules(edit(vmFrom(A, "team/web"), gpu), [{ name: "migrate", set }]);
    expect(changes).toMatchObject([{ kind: "blocksDrain" }]);
  });

  test("lets another change to what keeps it from migrating through", () => {
    const old = edit(A, bridge);
    const next = edit(
      old,
      all(evicts("LiveMigrate"), ({ devices }) => (devices.interfaces[0].tag = "pod")),
    );
    const { outcomes } = propagate(adopted(vmFrom(old, "team/web"), old), next, { allow });
    expect(Object.values(outcomes).sort()).toEqual(["apply", "held"]);
  });

  test("holds the removal of the annotation that lets a bridge migrate", () => {
    const next = edit(A, all(bridge, evicts("LiveMigrate")));
    const old = edit(next, ({ vm }) => {
      const { metadata } = vm.spec.template;
      metadata.annotations = {
        ...metadata.annotations,
        "kubevirt.io/allow-pod-bridge-network-live-migration": "true",
      };
    });
    const { changes } = propagate(adopted(vmFrom(old, "team/web"), old), next, { allow });
    expect(changes).toMatchObject([{ kind: "blocksDrain" }]);
  });

  test("holds a GPU where the VM or the cluster has that strategy", () => {
    const settings = () => ({ ...factsOn().settings(), evictionStrategy: "LiveMigrate" });
    const byDefault = { ...factsOn(), settings };
    expect(heldBy(all(evicts("LiveMigrate"), reports("True")), gpu)).toEqual(["blocksDrain"]);
    expect([heldBy(nothing, gpu, byDefault), heldBy(evicts("None"), gpu, byDefault)]).toEqual([
      ["blocksDrain"],
      [],
    ]);
  });
});

describe("a VM that no Node could run", () => {
  const nodes = [
    {
      metadata: {
        name: "a",
        labels: { zone: "a", "kubernetes.io/arch": "amd64", "cpu-model.node.kubevirt.io/EPYC": "true" },
      },
      spec: { taints: [{ key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" }] },
      status: { allocatable: { "hugepages-2Mi": "4Gi", "hugepages-1Gi": "0" } },
    },
    {
      metadata: { name: "b", labels: { zone: "b", "kubernetes.io/arch": "amd64", cpumanager: "true" } },
      spec: { taints: [{ key: "gpu", effect: "NoSchedule" }] },
      status: { allocatable: { "example.com/card": "1" } },
    },
  ].map(parseNode);
  const facts = { ...factsOn(), nodes: () => nodes };
  const zone =
    (name) =>
    ({ spec }) =>
      (spec.nodeSelector = { zone: name });
  const tolerant = ({ spec }) => (spec.tolerations = [{ key: "gpu", operator: "Exists" }]);
  const cpu =
    (fields) =>
    ({ domain }) =>
      Object.assign(domain.cpu, fields);
  const pages =
    (pageSize) =>
    ({ domain }) =>
      (domain.memory.hugepages = { pageSize });
  const near =
    (...values) =>
    ({ spec }) => {
      const nodeSelectorTerms = [{ matchExpressions: [{ key: "zone", operator: "In", values }] }];
      spec.affinity = {
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
      };
    };

  test.each([
    ["a zone that no Node has", nothing, zone("c"), true],
    ["a zone whose Node is only cordoned", nothing, zone("a"), false],
    ["a zone whose Node is tainted", nothing, zone("b"), true],
    ["that zone, with a toleration", tolerant, zone("b"), false],
    ["an affinity against the owner's selector", all(tolerant, zone("a")), near("b"), true],
    ["an affinity that agrees with it", zone("a"), near("a", "b"), false],
    ["a CPU model that no Node offers", nothing, cpu({ model: "Skylake" }), true],
    ["a CPU model of another zone", all(tolerant, zone("b")), cpu({ model: "EPYC" }), true],
    ["a CPU model that is offered", nothing, cpu({ model: "EPYC" }), false],
    ["the host's CPU", nothing, cpu({ model: "host-passthrough" }), false],
    ["a required CPU feature", nothing, cpu({ features: [{ name: "avx512" }] }), true],
    ["an optional CPU feature", nothing, cpu({ features: [{ name: "avx512", policy: "optional" }] }), false],
    ["dedicated CPUs", nothing, cpu({ dedicatedCpuPlacement: true }), true],
    ["dedicated CPUs where they are offered", tolerant, cpu({ dedicatedCpuPlacement: true }), false],
    ["another architecture", nothing, ({ spec }) => (spec.architecture = "arm64"), true],
    ["huge pages that no Node has", nothing, pages("1Gi"), true],
    ["huge pages that a Node has", nothing, pages("2Mi"), false],
    ["a device that no Node has", tolerant, hostDevice, true],
    ["a GPU that a Node has", tolerant, gpu, false],
    ["a further need that no Node meets, if none suits today", zone("c"), cpu({ model: "Skylake" }), true],
    ["a need that a Node meets, if none suits today", zone("c"), cpu({ model: "EPYC" }), false],
  ])("%s", (_name, owner, change, isHeld) => {
    expect(heldBy(owner, change, facts)).toEqual(isHeld ? ["noNode"] : []);
  });

  test("meets the other holds, when a rule allows that", () => {
    const set = { domain: { cpu: { model: "Skylake" } } };
    const { changes } = applyRules(vmFrom(A, "team/web"), [{ name: "cpu", set, allow: ["noNode"] }], {
      facts,
    });
    expect(changes).toMatchObject([{ outcome: "held", allow: ["otherHardware"] }]);
  });

  test.each([
    "ToBeDeletedByClusterAutoscaler",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "karpenter.sh/disrupted",
    "medik8s.io/drain",
  ])("is not held for the passing taint %s", (key) => {
    const spec = { taints: [{ key, effect: "NoSchedule" }] };
    const more = [...nodes, parseNode({ metadata: { name: "c", labels: { zone: "c" } }, spec })];
    expect(heldBy(nothing, zone("c"), { ...facts, nodes: () => more })).toEqual([]);
  });

  test("costs no second look at the Nodes for a VM that asks the same of them", () => {
    let looks = 0;
    const counted = nodes.map((node) => new Proxy(node, { get: (target, key) => (looks++, target[key]) }));
    const held = () => [heldBy(nothing, zone("c"), { ...facts, nodes: () => counted }), looks];
    const first = held();
    expect([looks > 0, held()]).toEqual([true, first]);
  });

  test("is not held where no Node can be seen", () => {
    expect(heldBy(nothing, zone("c"))).toEqual([]);
  });

  test("costs no list of Nodes for a change to another field", () => {
    const unread = { ...factsOn(), nodes: () => expect.unreachable() };
    expect(heldBy(nothing, guest("4Gi"), unread)).toEqual([]);
  });
});
