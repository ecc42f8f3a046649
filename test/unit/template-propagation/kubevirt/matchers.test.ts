// Where KubeVirt treats an instancetype or preference otherwise than one would think.
import { describe, expect, test } from "vitest";
import { expand } from "../../../../components/template-propagation/kubevirt/instancetypes/expand.ts";
import { KubeVirtReader, NO_FACTS } from "../../../../components/template-propagation/kubevirt/reader.ts";
import { kindOf } from "../../../../sandbox/cluster.ts";
import { kubeVirtObject } from "../../../../sandbox/kubevirt/crds.ts";
import { sampleTemplate, vmFrom } from "../../../../sandbox/kubevirt/samples.ts";
import {
  adopted,
  ALL_HOLDS,
  domainOf,
  edit,
  factsOn,
  propagate,
} from "../../../support/template-propagation/merging.ts";
import { pinnedVm, planMove } from "../../../support/template-propagation/moves.ts";

const size = (guest, memory = "2Gi", cpu = {}) => ({ cpu: { guest, ...cpu }, memory: { guest: memory } });
const rowsOf = ({ changes }) =>
  changes.map(({ path, kind = "apply", allow = [] }) => [path, kind, ...allow].join(" "));
const sizedBy = (matcher) =>
  edit(sampleTemplate(), ({ vm, domain }) => {
    delete domain.cpu;
    delete domain.memory;
    vm.spec.instancetype = matcher;
  });

describe("another kind under the same name", () => {
  const [CLUSTER, LOCAL] = ["VirtualMachineClusterInstancetype", "VirtualMachineInstancetype"];
  const object = (kind, spec) => ({
    apiVersion: "instancetype.kubevirt.io/v1beta1",
    kind,
    metadata: { name: "small", uid: kind, generation: 2 },
    spec,
  });
  const REVISION = { apiVersion: "apps/v1", kind: "ControllerRevision", data: { spec: size(1, "4Gi") } };

  function planKind(from, to, ...objects) {
    const template = sizedBy({ name: "small", ...from });
    const vm = adopted(vmFrom(template, "team/web"), template);
    vm.spec.template.spec.nodeSelector = { rack: "1" };
    vm.status = { instancetypeRef: { name: "small", ...from, controllerRevisionRef: { name: "old" } } };
    const api = {
      list: async ({ plural }) => (plural === "kubevirts" ? [kubeVirtObject()] : []),
      get: async ({ plural }) => [REVISION, ...objects].find((each) => kindOf(each).plural === plural),
    };
    return new KubeVirtReader(api)
      .withFacts(vm, (facts) => propagate(vm, sizedBy({ name: "small", ...to }), { facts }))
      .then(rowsOf);
  }

  test.each([
    [{ kind: CLUSTER }, { kind: LOCAL }],
    [{}, { kind: CLUSTER }],
    [{ kind: CLUSTER }, { kind: CLUSTER.toLowerCase() }],
  ])("from %j to %j meets the holds of today's object", async (from, to) => {
    expect(await planKind(from, to, object(CLUSTER, size(1)), object(LOCAL, size(1)))).toEqual([
      "spec.instancetype.kind needsAllow lessMemory",
    ]);
  });

  test("is held if there is no such object", async () => {
    expect(await planKind({}, { kind: LOCAL })).toEqual(["spec.instancetype.kind missingInstancetype"]);
  });

  test("is held if the object conflicts with the VM, which the webhook would not notice", async () => {
    const placed = object(LOCAL, { ...size(1, "4Gi"), nodeSelector: { zone: "a" } });
    expect(await planKind({}, { kind: LOCAL }, placed)).toEqual(["spec.instancetype.kind revisionRefused"]);
  });

  test("keeps the revision if the kind is only left out", async () => {
    expect(await planKind({ kind: LOCAL }, {}, object(CLUSTER, size(1)))).toEqual([
      "spec.instancetype.kind apply",
    ]);
  });
});

test.each([
  ["expand", factsOn({ referencePolicy: "expand" }), "revisionsFrozen"],
  ["unknown", NO_FACTS, "settingsUnknown"],
  ["reference", factsOn({ referencePolicy: "reference" }), "apply"],
])("a move where the reference policy is %s", (_policy, facts, kind) => {
  const plan = planMove(pinnedVm(["instancetype"]), { instancetype: [size(1), size(2)] }, { facts });
  expect(rowsOf(plan)).toEqual([`domain.cpu.sockets ${kind}`]);
});

describe("persistent state", () => {
  const ALL_OTHERS = { allow: ALL_HOLDS.filter((kind) => kind !== "removePersistentState") };
  const tpm =
    (value) =>
    ({ devices }) =>
      (devices.tpm = value);
  const efi =
    (value) =>
    ({ domain }) =>
      (domain.firmware = { bootloader: { efi: { secureBoot: false, ...value } } });
  const KEPT = { persistent: true };
  const lacking = (from, to, settings) => {
    const [before, after] = [from, to].map((change) => edit(sampleTemplate(), change));
    const { changes } = propagate(adopted(vmFrom(before, "team/web"), before), after, settings);
    return changes.flatMap(({ allow = [] }) => allow);
  };

  test.each([
    ["the TPM goes", tpm(KEPT), () => {}],
    ["the TPM is no longer persistent", tpm(KEPT), tpm({})],
    ["the TPM is turned off", tpm(KEPT), tpm({ ...KEPT, enabled: false })],
    ["EFI is no longer persistent", efi(KEPT), efi({})],
  ])("needs an allow of its own if %s", (_name, from, to) => {
    expect([lacking(from, to, ALL_OTHERS), lacking(from, to, { allow: ALL_HOLDS })]).toEqual([
      ["removePersistentState"],
      [],
    ]);
    expect(lacking(to, from, ALL_OTHERS)).toEqual([]);
  });

  test("needs it if the VM's own TPM replaces its preference's", () => {
    const facts = { ...factsOn(), matched: () => ({ spec: { devices: { preferredTPM: KEPT } } }) };
    const prefers = ({ vm }) => (vm.spec.preference = { name: "windows" });
    const both = (parts) => [prefers(parts), tpm({})(parts)];
    expect(lacking(prefers, both, { ...ALL_OTHERS, facts })).toEqual(["removePersistentState"]);
  });

  test("needs it for a switch from a preference that cannot be read", () => {
    const prefers =
      (name) =>
      ({ vm }) =>
        (vm.spec.preference = { name });
    expect(lacking(prefers("a"), prefers("b"), ALL_OTHERS)).toEqual(["removePersistentState"]);
  });

  test("needs it in a preference's new revision", () => {
    const preference = [{ devices: { preferredTPM: KEPT } }, { devices: { preferredTPM: {} } }];
    expect(rowsOf(planMove(pinnedVm(["preference"]), { preference }, ALL_OTHERS))).toEqual([
      "domain.devices.tpm.persistent needsAllow removePersistentState",
    ]);
  });
});

const spread = (spreadOptions) => ({ cpu: { preferredCPUTopology: "spread", spreadOptions } });
const needing = (preferredCPUTopology) => ({
  cpu: { preferredCPUTopology },
  requirements: { cpu: { guest: 2 } },
});
const EIGHT = spread({ across: "SocketsCoresThreads", ratio: 4 });
const FOUR_CORES = { cpu: { sockets: 1, cores: 4, threads: 1 }, memory: { guest: "8Gi" } };

test.each([
  ["12 vCPUs in steps of 8", {}, { instancetype: [size(8), size(12)], preference: [EIGHT, EIGHT] }, true],
  ["16 vCPUs in steps of 8", {}, { instancetype: [size(8), size(16)], preference: [EIGHT, EIGHT] }, false],
  ["1 vCPU in steps of 2", {}, { instancetype: [size(1), size(1)], preference: [{}, spread({})] }, true],
  [
    "2 sockets for a VM with 4 cores",
    FOUR_CORES,
    { preference: [needing("cores"), needing("sockets")] },
    true,
  ],
  [
    "any 2 vCPUs for a VM with 4 cores",
    FOUR_CORES,
    { preference: [needing("cores"), needing("any")] },
    false,
  ],
  [
    "shared CPUs for a VM with dedicated ones",
    { cpu: { dedicatedCpuPlacement: true } },
    { instancetype: [size(2), size(2, "2Gi", { dedicatedCPUPlacement: false })] },
    true,
  ],
])("a move to %s is refused as KubeVirt would", (_name, domain, specs, isRefused) => {
  const { changes } = planMove(pinnedVm(Object.keys(specs), domain), specs, { allow: ALL_HOLDS });
  expect(changes.map(({ kind }) => kind)).toEqual([isRefused ? "revisionRefused" : undefined]);
});

test.each([
  [
    "domain.cpu.maxSockets",
    { cpu: { maxSockets: 4 } },
    { instancetype: [size(1), size(1, "2Gi", { maxSockets: 8 })] },
  ],
  [
    "domain.features.acpi.enabled",
    { features: { acpi: {} } },
    { preference: [{}, { features: { preferredAcpi: { enabled: false } } }] },
  ],
  [
    "domain.devices.disableHotplug",
    { devices: { disableHotplug: true } },
    { preference: [{}, { devices: { preferredDisableHotplug: false } }] },
  ],
])("%s replaces the VM's own value, and the plan shows that", (path, domain, specs) => {
  const { changes } = planMove(pinnedVm(Object.keys(specs), domain), specs, { allow: ALL_HOLDS });
  expect(changes).toMatchObject([{ path, effect: "needs restart" }]);
});

test("overcommit is rounded as KubeVirt rounds it", () => {
  const instancetype = { cpu: { guest: 1 }, memory: { guest: "4Gi", overcommitPercent: 20 } };
  expect(domainOf(expand(pinnedVm([]), { instancetype })).resources.requests.memory).toBe(3435973888);
});

describe("what KubeVirt has rewritten is no edit of the owner's", () => {
  const known = { matched: () => ({ spec: size(1) }) };
  function planAfter(from, rewritten, to, configuration) {
    const vm = adopted(vmFrom(sizedBy(from), "team/web"), sizedBy(from));
    vm.spec.instancetype = rewritten;
    return propagate(vm, sizedBy(to), { facts: { ...factsOn(configuration), ...known } });
  }
  const INFERRED = { name: "found", kind: "VirtualMachineInstancetype" };

  test("a name takes the place of the inferred one", () => {
    const plan = planAfter({ inferFromVolume: "rootdisk" }, INFERRED, { name: "large" });
    expect(plan.vm.spec.instancetype).toEqual({ name: "large" });
    expect(propagate(plan.vm, sizedBy({ name: "large" })).changes).toEqual([]);
  });

  test("another volume to infer from reaches new VMs only", () => {
    const plan = planAfter({ inferFromVolume: "rootdisk" }, INFERRED, { inferFromVolume: "data" });
    expect(rowsOf(plan)).toEqual(["spec.instancetype.inferFromVolume inferredOnce"]);
  });

  test.each([
    ["expand", "expandedByKubeVirt"],
    ["reference", "sizingSwitch"],
  ])("under the policy %s, another name for an instancetype that is gone is %s", (referencePolicy, kind) => {
    const plan = planAfter({ name: "small" }, undefined, { name: "large" }, { referencePolicy });
    expect(rowsOf(plan)).toEqual([`spec.instancetype ${kind}`]);
  });
});

describe("a large instancetype", () => {
  const annotated = (count) =>
    Object.fromEntries(Array.from({ length: count }, (_, index) => [`a/${index}`, "x"]));
  const plan = (annotations) =>
    planMove(pinnedVm(["instancetype"]), { instancetype: [size(1), { ...size(1), annotations }] });

  test("is read a fixed number of times, however many of its fields change", () => {
    const readsWith = (count) => {
      let reads = 0;
      const annotations = Object.defineProperty(annotated(count), "a/0", { get: () => (reads++, "x") });
      expect(plan(annotations).changes).toHaveLength(count);
      return reads;
    };
    expect(readsWith(400)).toBe(readsWith(4));
  });

  test("leaves its VMs alone past the limit", () => {
    expect(plan(annotated(4000)).leftAlone).toEqual({
      kind: "cannotMerge",
      problem: "its instancetype has more than 500 values",
    });
  });
});
