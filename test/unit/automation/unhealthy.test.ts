import { expect, it } from "vitest";
import { stackReport } from "../../../automation/ci/result.ts";
import { summaryOf } from "../../../automation/ci/summary.ts";

it("counts an unhealthy Machine as drift, and as no change for a plan", () => {
  const run = { steps: [], propagation: [], messages: [], errors: [], unhealthy: ["web-1"] };
  const drift = stackReport("drift", "prod", run);
  expect([drift.result, summaryOf("drift", drift)]).toEqual(["changes", "drift: 1 unhealthy Machine"]);
  expect(stackReport("plan", "prod", run).result).toBe("unchanged");
});

it("counts a node that awaits a restart as drift, and as no change for a plan", () => {
  const run = { steps: [], propagation: [], messages: [], errors: [], awaitingRestart: ["worker-0"] };
  const drift = stackReport("drift", "prod", run);
  expect([drift.result, summaryOf("drift", drift)]).toEqual(["changes", "drift: 1 node awaiting a restart"]);
  expect(stackReport("plan", "prod", run).result).toBe("unchanged");
});
