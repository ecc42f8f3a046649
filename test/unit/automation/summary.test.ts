import { expect, test } from "vitest";
import { stackReport } from "../../../automation/ci/result.ts";
import { summaryOf } from "../../../automation/ci/summary.ts";

const names = (n) => Array.from({ length: n }, (_, index) => `team/vm-${index}`);
const counts = { vms: 14, current: 14, toUpdate: 0, toRecord: 0, toResume: 0, awaitingRestart: 0 };

function summary(command, plan, more = {}, rollouts = []) {
  const templates = [
    { pending: false, counts, groups: [], restarts: [], leftAwaitingRestart: [], text: "", ...plan },
  ];
  const propagation = [{ vms: 14, templates, leftAlone: [], notes: [], ...more }];
  return summaryOf(
    command,
    stackReport(command, "prod", { steps: [], propagation, rollouts, messages: [], errors: [] }),
  );
}

test("a plan whose only work waits for the window says so", () => {
  expect(summary("plan", { waiting: { updates: [], restarts: names(14) } })).toBe(
    "nothing for now; 14 VMs to restart in the window",
  );
});

test("a tenant's broken Template does not hide the other work", () => {
  expect(summary("plan", { pending: true, counts: { ...counts, toUpdate: 3 } }, { errors: ["typo"] })).toBe(
    "3 VMs to update; failed for 1 error in the cluster's Templates",
  );
});

test("apply counts what its rollouts did, and not what was planned, also beside a broken Template", () => {
  const vms = [{ vm: "team/vm-0", steps: [{ action: "written" }] }];
  const plan = { pending: true, counts: { ...counts, toUpdate: 3 }, restarts: names(3) };
  expect(summary("apply", plan, { name: "t", errors: ["typo"] }, [{ name: "t", vms, recorded: 0 }])).toBe(
    "1 VM written; failed for 1 error in the cluster's Templates",
  );
});
