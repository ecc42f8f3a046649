import { expect, test } from "vitest";
import { withinLimits } from "../../../../components/template-propagation/plan/limits.ts";

const plan = (runningToUpdate, runningSpecsToUpdate = runningToUpdate) => ({
  pending: true,
  restarts: ["a/b"],
  text: "",
  counts: { runningToUpdate, runningSpecsToUpdate, toResume: 0 },
});
const limited = (...plans) => withinLimits(plans, { maxRunningVms: 50, maxRunningVmsPerRun: 100 });
const pending = (...plans) => limited(...plans).map((each) => each.pending);

test("Templates that are each within their limit all wait if together they pass the run's", () => {
  expect(pending(plan(50), plan(50))).toEqual([true, true]);
  expect(limited(plan(50), plan(50), plan(1))[2]).toMatchObject({
    pending: false,
    restarts: [],
    deferred: expect.stringContaining("the spec of 101 running VMs, and the limit is 100"),
  });
});

test("a Template that changes no running VM's spec neither counts nor waits", () => {
  expect(pending(plan(50), plan(50), plan(40, 0))).toEqual([true, true, true]);
  expect(pending(plan(50), plan(50), plan(1), plan(40, 0))).toEqual([false, false, false, true]);
});

test("a Template that waits for its own limit does not hold up the others", () => {
  expect(pending(plan(500), plan(3))).toEqual([false, true]);
});
