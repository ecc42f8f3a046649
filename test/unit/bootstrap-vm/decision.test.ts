import * as fc from "fast-check";
import { expect, test } from "vitest";
import { DISK_GONE } from "../../../components/libvirt/domains/read-vm.ts";
import { decide, foldProgress } from "../../../components/bootstrap-vm/plan/decision.ts";
import { installationFrom } from "../../../components/bootstrap-vm/plan/installation.ts";

const FIRST = { ignition: "a", generation: 1 };
const VM = { name: "vm", instance: "1", attempt: FIRST };
const UNKNOWN = { phase: "unknown", why: "it is off" };
const JOINED = { phase: "joined", why: "etcd needs it" };
const DONE = { progress: { completed: FIRST }, installation: UNKNOWN };
const CHANGED = { rebuildReasons: ["image changed"] };

function outcome(changes) {
  const input = {
    retired: false,
    force: false,
    wanted: FIRST,
    vm: VM,
    rebuildReasons: [],
    installation: { phase: "noMasters" },
    progress: {},
  };
  const { action, findings } = decide({ ...input, ...changes });
  return findings.some(({ level }) => level === "error") ? "refuse" : action;
}

test.each([
  ["the first run", { vm: undefined, installation: UNKNOWN }, "build"],
  ["the same input, with nothing known", { installation: UNKNOWN }, "keep"],
  ["a change before masters join", CHANGED, "build"],
  ["a change after they have", { ...CHANGED, installation: JOINED }, "refuse"],
  ["a forced change", { ...CHANGED, installation: JOINED, force: true }, "build"],
  ["a change after completion", { ...CHANGED, ...DONE }, "build"],
  ["retirement that cannot be told to be safe", { retired: true, installation: UNKNOWN }, "refuse"],
  ["retirement of a stopped VM after completion", { retired: true, ...DONE }, "none"],
  [
    "retirement after an earlier cluster completed",
    { retired: true, ...DONE, vm: { ...VM, attempt: { ...FIRST, generation: 2 } } },
    "refuse",
  ],
  ["a VM that vanished after masters joined", { vm: undefined, installation: JOINED }, "refuse"],
  ["a VM removed after completion", { vm: undefined, ...DONE }, "none"],
  ["the same with force left on", { vm: undefined, ...DONE, force: true }, "none"],
  ["the same without the Ignition file", { vm: undefined, ...DONE, wanted: { generation: 1 } }, "none"],
  [
    "the same with a new generation",
    { vm: undefined, ...DONE, wanted: { ...FIRST, generation: 2 } },
    "build",
  ],
  [
    "the same with a new cluster's file",
    { vm: undefined, ...DONE, wanted: { ...FIRST, ignition: "b" } },
    "build",
  ],
  ["the VM of another stack of the same name", { ...CHANGED, progress: { stranger: "1" } }, "refuse"],
])("%s: %j gives %s", (_name, input, expected) => {
  expect(outcome(input)).toBe(expected);
});

test("never removes a VM that masters may need, unless forced", async () => {
  const inputs = fc.record({
    retired: fc.boolean(),
    rebuildReasons: fc.subarray(["image changed"]),
    installation: fc.constantFrom(UNKNOWN, JOINED),
    wanted: fc.record({ ignition: fc.constantFrom("a", "b", undefined), generation: fc.constantFrom(1, 2) }),
    progress: fc.record({
      completed: fc.constantFrom(undefined, { ...FIRST, ignition: "b" }, { ...FIRST, generation: 2 }),
    }),
  });
  await fc.assert(
    fc.property(inputs, (input) => ["keep", "refuse"].includes(outcome(input))),
    { seed: 1 },
  );
});

test("guards a VM that masters have joined, whatever is remembered of an earlier installation", () => {
  const rejoined = { ...DONE, installation: JOINED };
  expect(outcome({ ...rejoined, retired: true })).toBe("refuse");
  expect(outcome({ ...rejoined, ...CHANGED })).toBe("refuse");
});

test("builds a VM whose disk was deleted again only until the installation is complete", () => {
  const rebuildReasons = [DISK_GONE];
  expect(outcome({ rebuildReasons })).toBe("build");
  expect(outcome({ rebuildReasons, ...DONE })).toBe("none");
});

test("does not call a new VM complete because the one that it replaces was", () => {
  const next = { wanted: { ...FIRST, ignition: "b" }, rebuildReasons: ["ignitionFile changed"] };
  expect(decide({ ...DONE, ...next, vm: VM })).toMatchObject({ action: "build", complete: false });
});

test("remembers the generation that completed, which the cluster alone cannot tell", () => {
  const kept = foldProgress({}, { hasVm: true, completed: FIRST });
  expect(foldProgress(kept, { hasVm: false })).toEqual(kept);
  expect(foldProgress(kept, { hasVm: false, completed: { ...FIRST, generation: 2 } })).toEqual(kept);
});

test("takes a VM for another stack's only if it was there before the state, and until the config matches it", () => {
  const first = foldProgress(undefined, { hasVm: true, stranger: "1" });
  expect(foldProgress(first, { hasVm: true, stranger: "1" }).stranger).toBe("1");
  const adopted = foldProgress(first, { hasVm: true });
  expect(foldProgress(adopted, { hasVm: true, stranger: "1" }).stranger).toBeUndefined();
});

const removed = (status) => ({ status: { conditions: [{ type: "EtcdBootstrapMemberRemoved", status }] } });
const [NODES, COMPLETE] = [{ items: [{}] }, { data: { status: "complete" } }];

test.each([
  [[], "unknown"],
  [[{ items: [] }], "noMasters"],
  [[NODES, undefined, removed("True")], "joined"],
  [[NODES, COMPLETE], "joined"],
  [[NODES, COMPLETE, removed("False")], "joined"],
  [[NODES, COMPLETE, removed("True")], "complete"],
])("reads the answers %j as %s", (answers, phase) => {
  expect(installationFrom(answers).phase).toBe(phase);
});

test.each([
  ["BootstrapAlreadyRemoved", "complete"],
  ["EnoughEtcdMembers", "joined"],
])("reads the etcd reason %s of 4.14 and older as %s", (reason, phase) => {
  const etcd = { status: { conditions: [{ type: "EtcdRunningInCluster", status: "True", reason }] } };
  expect(installationFrom([NODES, COMPLETE, etcd]).phase).toBe(phase);
});

test("warns of a new Ignition file beside retired: true, also if the last installation never completed", () => {
  const progress = foldProgress(foldProgress({}, { hasVm: true, retiredIgnition: "a" }), { hasVm: false });
  const said = (ignition) => decide({ retired: true, wanted: { ...FIRST, ignition }, progress }).findings;
  expect([said("a"), said(undefined)]).toEqual([[], []]);
  expect(said("b")).toMatchObject([{ level: "warning", message: expect.stringContaining("retired: false") }]);
});
