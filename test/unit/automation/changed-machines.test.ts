// What the components publish of the machines that they have changed.
import { expect, it, onTestFinished, vi } from "vitest";
import { readChangedNodes } from "../../../components/machine-api/changed-nodes.ts";
import { NAMESPACE } from "../../../components/machine-api/objects.ts";
import { changedVm, instanceProblem } from "../../../components/template-propagation/rollout/changed-vms.ts";
import { resolveConfig } from "../../../components/worker-pools/config/resolve.ts";
import { publishPools } from "../../../components/worker-pools/update/standing.ts";
import { worker } from "../../support/machine-api/rhel-objects.ts";
import { standingsFrom } from "../../support/standings.ts";

const at = (hour) => `2027-01-09T0${hour}:00:00Z`;
const ready = (status) => ({ conditions: [{ type: "Ready", status, lastTransitionTime: at(5) }] });
const paused = (reason) => ({ created: true, conditions: [{ type: "Paused", status: "True", reason }] });

function vm({ runStrategy, ...status }) {
  const changes = [1, 2, 3].map((hour) => ({
    time: at(hour),
    stack: hour < 3 ? "ours" : "other",
    path: "a",
  }));
  const annotations = { "shiftyard/changes": JSON.stringify({ format: 1, changes }) };
  return { metadata: { namespace: "a", name: "b", annotations }, spec: { runStrategy }, status };
}

it.each([
  ["is Ready", { created: true, ...ready("True") }, [], { healthySince: at(5) }],
  ["is stopped", { printableStatus: "Stopped", ...ready("False") }, [], {}],
  ["is not Ready", { created: true, ...ready("False") }, [], { problem: "is not Ready" }],
  ["crashes", { printableStatus: "CrashLoopBackOff" }, [], { problem: "keeps crashing" }],
  [
    "has no agent any more",
    { created: true, ...ready("True") },
    [["a/b", "has lost its guest agent"]],
    { problem: "has lost its guest agent" },
  ],
  [
    "has crashed for good",
    { printableStatus: "Stopped" },
    [["a/b", "has crashed"]],
    { problem: "has crashed" },
  ],
  [
    "cannot start",
    { runStrategy: "Always", printableStatus: "ErrorPvcNotFound" },
    [],
    { problem: "is not Ready" },
  ],
  ["its owner has paused", paused("PausedByUser"), [], {}],
  ["cannot write to its disk", paused("PausedIOError"), [], { problem: "is paused by an I/O error" }],
])("a VM that %s counts from this stack's last change", (_, status, problems, health) => {
  expect(changedVm(vm(status), "ours", new Map(problems))).toEqual({
    machine: "VM a/b",
    changedAt: at(2),
    ...health,
  });
  expect(changedVm(vm(status), "a third stack", new Map(problems))).toBeUndefined();
});

it.each([
  [{ phase: "Failed" }, {}, "has crashed"],
  [{ phase: "Failed" }, { deletionTimestamp: at(1) }, undefined],
  [{ phase: "Succeeded", guestOSInfo: { name: "RHEL" }, ...ready("False") }, {}, undefined],
  [{ phase: "Running", guestOSInfo: { name: "RHEL" }, ...ready("True") }, {}, "has lost its guest agent"],
  [{ phase: "Running", guestOSInfo: {}, ...ready("True") }, {}, undefined],
])("an instance with %j and %j has the problem: %s", (status, metadata, problem) => {
  expect(instanceProblem({ metadata, status })).toBe(problem);
});

it("a Node counts from when its Machine was made, and in an autoscaled set only the oldest does", async () => {
  const set = worker("a", 3, ({ metadata }) => (metadata.uid = "set"));
  const machine = (hour, node) => ({
    metadata: {
      namespace: NAMESPACE,
      name: `m${hour}`,
      creationTimestamp: at(hour),
      ownerReferences: [{ uid: "set" }],
    },
    status: { nodeRef: node && { name: node } },
  });
  const objects = {
    machinesets: [set],
    machines: [machine(3), machine(2, "n2"), machine(1, "n1")],
    nodes: Object.entries({ n1: "True", n2: "False" }).map(([name, is]) => ({
      metadata: { name },
      status: ready(is),
    })),
  };
  const read = (limits) =>
    readChangedNodes({ list: async ({ plural }) => objects[plural] }, [{ name: set.metadata.name, limits }]);
  const oldest = { machine: "Node n1", changedAt: at(1), healthySince: at(5) };
  expect(await read()).toEqual([
    oldest,
    expect.objectContaining({ machine: "Node n2", problem: "is not Ready" }),
    { machine: "Machine m3", changedAt: at(3), problem: "has no Node" },
  ]);
  expect(await read({ min: 1, max: 5 })).toEqual([oldest]);
});

it("a Machine that a rolling pool has yet to replace waits until its window opens", async () => {
  vi.setSystemTime(at(1));
  onTestFinished(() => void vi.useRealTimers());
  const window = { from: "05:00", until: "06:00", timeZone: "UTC" };
  const spec = resolveConfig({ pools: { web: { update: { strategy: "rolling", window } }, batch: {} } });
  const pools = { web: { outdatedMachines: ["web-1"] }, batch: { outdatedMachines: ["batch-1"] } };
  const publish = () => publishPools(spec, { machines: [] }, { clones: [], updates: [] }, pools);
  expect(await standingsFrom(publish)).toMatchObject([
    { waiting: [{ machine: "Machine web-1", until: "2027-01-09T05:00:00.000Z" }] },
  ]);
});
