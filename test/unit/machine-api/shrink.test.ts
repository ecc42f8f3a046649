import { expect, it } from "vitest";
import { shrinkErrors } from "../../../components/machine-api/guard/node-loss.ts";
import { removedNodes } from "../../../components/machine-api/guard/shrink.ts";
import { withNodes } from "../../../components/machine-api/nodes.ts";
import {
  machine,
  parsedSet,
  provisioned,
  running,
  source,
  worker,
} from "../../support/machine-api/rhel-objects.ts";

const SET = source("a");
const START = Date.now();
const aged = (days) => ({ creationTimestamp: new Date(START - days * 86_400_000).toISOString() });
const node = (name, days) => machine(SET, name, running(name), aged(days));
const shrunk = (machines, replicas) => [
  { name: SET, replicas, live: parsedSet(worker("a", machines.length)), record: { source: "a" } },
];
const names = (machines, replicas) =>
  removedNodes(shrunk(machines, replicas), [], { machines, version: "4.18.0" }).map(({ name }) => name);

it("names the oldest Nodes, and every candidate among those of one second", () => {
  const machines = [node("a", 1), node("b", 2), node("c", 2), node("d", 3)];
  expect([3, 2, 1, 0].map((replicas) => names(machines, replicas))).toEqual([
    ["d"],
    ["d", "1 of b, c"],
    ["b", "c", "d"],
    ["a", "b", "c", "d"],
  ]);
  expect(names([node("a", 1), machine(SET, "b", provisioned("b"), aged(1))], 1)).toEqual(["up to 1 of a"]);
});

it("names each Node that could go, where the release cannot be read and a mark may or may not count", () => {
  const annotations = { "machine.openshift.io/delete-machine": "true" };
  const marked = machine(SET, "marked", running("marked"), { ...aged(1), annotations });
  const machines = [node("a", 4), node("b", 3), node("c", 2), marked];
  const namesOn = (version) =>
    removedNodes(shrunk(machines, 2), [], { machines, version }).map(({ name }) => name);
  expect(["4.11.0", "4.18.0", undefined].map(namesOn)).toEqual([
    ["a", "b"],
    ["a", "marked"],
    ["a", "1 of b, marked"],
  ]);
});

it.each([
  ["4.13.9", 400, 1],
  [undefined, 400, 1],
  ["4.13.9", 300, 0],
  ["4.14.0", 400, 0],
])("on %s, a Node that is %i days old could go in place of a marked Machine: %i", (version, days, errors) => {
  const annotations = { "machine.openshift.io/cluster-api-delete-machine": "true" };
  const machines = [node("old", days), machine(SET, "new", provisioned("new"), { ...aged(0), annotations })];
  expect(shrinkErrors(shrunk(machines, 1), { machines, version }, {}, "replicas")).toHaveLength(errors);
});

it.each([
  [{ replicas: 2, readyReplicas: 2 }, true],
  [{ replicas: 2 }, false],
  [{ replicas: 2, readyReplicas: 1 }, undefined],
  [{ replicas: 3, readyReplicas: 2 }, undefined],
])("without Nodes to read, takes a set's status %j for two Nodes to mean ready: %s", (status, ready) => {
  const machines = withNodes([node("a", 1), node("b", 1)], [parsedSet({ ...worker("a", 2), status })]);
  expect(machines.map((one) => one.node.ready)).toEqual([ready, ready]);
});
