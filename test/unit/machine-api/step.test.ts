import { expect, it } from "vitest";
import { nextStep, stateOf } from "../../../components/machine-api/rollout/step.ts";
import { machineFrom, parsedSet, worker } from "../../support/machine-api/rhel-objects.ts";

/** The next step in a set that has these Machines, all Ready, and whose rollout replaces those named old. */
function stepWith(names, surge, isOpen) {
  const set = worker("a", names.length);
  if (surge) set.metadata.annotations = { "shiftyard/surge": JSON.stringify({ ...surge, format: 1 }) };
  const old = names.filter((name) => name.startsWith("old"));
  const order = { minimum: 0, replace: old.map((name) => ({ machine: name, node: name })) };
  const machines = names.map((name) => machineFrom(set, name));
  return nextStep([stateOf(order, parsedSet(set), machines, old)], { maxSurge: 1, maxUnavailable: 0 }, isOpen)
    .kind;
}

it("finishes the replacement that is under way when the window closes, and begins no other", () => {
  expect(stepWith(["old1", "old2", "new"], { count: 1, before: ["old1", "old2"] }, false)).toBe("remove");
  expect([false, true].map((isOpen) => stepWith(["old2", "new"], undefined, isOpen))).toEqual([
    "done",
    "add",
  ]);
});

it("drops the surge of a killed run if the autoscaler has since taken its Machine", () => {
  expect(stepWith(["old1", "old2"], { count: 1, before: ["old1", "old2"] }, true)).toBe("dropSurge");
});
