import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { exitCode } from "../../../automation/ci/exit-code.ts";
import { combineReports, failedStack } from "../../../automation/ci/result.ts";
import { resultOfSkip, skipReasons } from "../../../automation/promotion/gate.ts";
import { orderStacks } from "../../../automation/promotion/order.ts";
import { savable } from "../../../automation/promotion/saved-plan.ts";
import { inOrder } from "../../../automation/promotion/schedule.ts";
import { promotionIn } from "../../../automation/promotion/stack-files.ts";
import { standingOf } from "../../../automation/promotion/standing.ts";

/** A project whose stacks each follow those that are listed for it. */
const project = (follows) => ({
  names: Object.keys(follows),
  promotionOf: (name) => (follows[name]?.length ? { after: follows[name], soakMinutes: 0 } : undefined),
});
const CHAIN = project({ dev: [], lab: [], stage: ["dev"], prod: ["stage"] });
const order = (stacks, files = CHAIN) => orderStacks(stacks, files).map(({ stack }) => stack);

describe("the order", () => {
  it("follows promotion, whatever the order of the flags", () => {
    expect(order(["lab", "prod", "stage", "dev"])).toEqual(["lab", "dev", "stage", "prod"]);
    expect(order(["acme/prod", "acme/infra/stage"])).toEqual(["acme/infra/stage", "acme/prod"]);
  });

  it("keeps that of the flags for independent stacks", () => {
    expect(order(["lab", "dev"])).toEqual(["lab", "dev"]);
  });

  it("has a stack run alone if it is named without those that it follows", () => {
    expect(orderStacks(["prod"], CHAIN)).toMatchObject([{ after: [], without: ["stage", "dev"] }]);
  });

  it("keeps prod after dev if only the stack between them is left out", () => {
    expect(orderStacks(["prod", "dev"], CHAIN)[1]).toMatchObject({ after: ["dev"], without: ["stage"] });
  });

  it("has prod take over the soak of a stack that is left out between it and dev", () => {
    const soaks = { stage: { after: ["dev"], soakMinutes: 60 }, prod: { after: ["stage"], soakMinutes: 5 } };
    const files = { ...CHAIN, promotionOf: (name) => soaks[name] };
    const soakOfProd = (...others) => orderStacks(["prod", ...others], files).at(-1).soakMinutes;
    expect([soakOfProd("dev"), soakOfProd("dev", "stage"), soakOfProd()]).toEqual([60, 5, 5]);
  });

  it.each([
    [{ prod: ["prod"] }, "prod follows prod, so"],
    [{ prod: ["a"], a: ["b"], b: ["a"] }, "promotion.after: a follows b follows a, so"],
    [
      { prod: ["dve"], dev: [] },
      'Stack prod: promotion.after: "dve" is not a stack of this project. Use one of: dev.',
    ],
  ])("refuses %j", (follows, message) => {
    expect(() => order(["prod"], project(follows))).toThrow(message);
  });

  it("never starts a stack before those that it follows have ended, nor more than `parallel` at once", async () => {
    const graphs = fc.array(fc.uniqueArray(fc.nat(6)), { minLength: 1, maxLength: 7 });
    const holds = async (graph, parallel, scheduler) => {
      const follows = Object.fromEntries(
        graph.map((edges, n) => [`s${n}`, edges.filter((other) => other < n).map((other) => `s${other}`)]),
      );
      const ended = new Set();
      let running = 0;
      const stages = orderStacks(Object.keys(follows).reverse(), project(follows));
      const all = inOrder(stages, parallel, async ({ stack }, earlier) => {
        expect(++running).toBeLessThanOrEqual(parallel);
        expect(follows[stack].filter((other) => ended.has(other))).toEqual(follows[stack]);
        expect(earlier).toEqual(follows[stack]);
        await scheduler.schedule(Promise.resolve());
        running--;
        ended.add(stack);
        return stack;
      });
      expect(await scheduler.waitFor(all)).toHaveLength(graph.length);
    };
    const property = fc.asyncProperty(graphs, fc.integer({ min: 1, max: 4 }), fc.scheduler(), holds);
    await fc.assert(property, { seed: 7, numRuns: 60 });
  });
});

describe("a stack's file", () => {
  it.each(["infra:promotion", "promotion"])("can have the key %s", (key) => {
    expect(promotionIn({ [key]: { after: ["dev"], soakMinutes: "5" } }, "infra", "prod")).toEqual({
      after: ["dev"],
      soakMinutes: 5,
    });
  });

  it.each([
    [{ "infra:promotion": null }, "Stack prod: promotion: has no value."],
    [{ "infra:promotion": { after: "dev" } }, 'Stack prod: promotion.after: "dev" is not a list.'],
    [{ "infra:promotion": { after: ["acme/dev"] } }, "with no organization"],
    [{ "shiftyard:promotion": { after: ["dev"] } }, "Write infra:promotion."],
  ])("is refused for %j", (config, message) => {
    expect(() => promotionIn(config, "infra", "prod")).toThrow(message);
  });
});

const NOON = Date.parse("2027-01-09T12:00:00Z");
const ago = (minutes) => new Date(NOON - minutes * 60_000).toISOString();
const reasons = (result, standing, soakMinutes = 0) =>
  skipReasons(
    [{ stack: "dev", result, standing: standing && { failed: [], waiting: [], changed: [], ...standing } }],
    soakMinutes,
    new Date(NOON),
  );
const codeOf = (skipped) =>
  exitCode(combineReports("apply", [{ ...failedStack("prod"), result: resultOfSkip(skipped) }]));

describe("a later stack", () => {
  it.each(["applied", "unchanged"])("starts after one that is %s", (result) => {
    expect(reasons(result, {})).toEqual([]);
  });

  it.each([
    ["failed", undefined, 1, "dev failed"],
    ["blocked", undefined, 1, "dev was skipped"],
    ["unchanged", { failed: [{ machine: "VM a/b", rolledBack: true }] }, 1, "dev rolled back VM a/b"],
    ["applied", { failed: [{ machine: "VM a/b", rolledBack: false }] }, 1, "VM a/b failed in dev"],
    ["waiting", undefined, 2, "dev has not had its turn"],
    [
      "applied",
      { waiting: [{ machine: "Node n", until: ago(-60) }] },
      2,
      "dev has work left for Node n, and its window opens at 2027-01-09 13:00 UTC",
    ],
  ])("is skipped after one that is %s with %j, and the exit code is %i", (result, standing, code, text) => {
    const skipped = reasons(result, standing);
    expect(skipped).toMatchObject([{ stack: "dev", text }]);
    expect(codeOf(skipped)).toBe(code);
  });

  it("is stopped by an earlier run's failure, unless a policy excuses that VM", () => {
    const failure = { vm: "a/1", rollback: { kind: "rolledBack" } };
    const propagation = [
      { templates: [], leftAlone: [], failures: [failure, { ...failure, vm: "a/2", excused: true }] },
    ];
    const { failed } = standingOf({ propagation, rollouts: [], standings: [] });
    expect(failed).toEqual([{ machine: "VM a/1", rolledBack: true }]);
  });

  it("does not wait for a restart that is left to the VM's owner", () => {
    const vms = [{ vm: "a/1", steps: [{ action: "waiting", kind: "awaitsRestart" }] }];
    expect(standingOf({ propagation: [], rollouts: [{ vms }], standings: [] }).waiting).toEqual([]);
  });

  it.each([
    ["whose restart the saved plan does not name", { templates: [{ notInSavedPlan: ["a/1"] }] }],
    ["that was passed over for a snapshot", { leftAlone: [{ kind: "snapshotUnderWay", vms: ["a/1"] }] }],
  ])("waits for a VM %s", (_, report) => {
    const propagation = [{ templates: [], leftAlone: [], ...report }];
    const standing = standingOf({ propagation, rollouts: [], standings: [] });
    expect(reasons("applied", standing)).toMatchObject([{ text: "dev has work left for VM a/1" }]);
  });

  it("learns from a run what failed and what waits", () => {
    const vm = (name, ...actions) => ({ vm: name, steps: actions.map((action) => ({ action })) });
    const standing = standingOf({
      propagation: [
        {
          templates: [{}, { waiting: { updates: ["a/1"], restarts: [], until: ago(-5) } }],
          leftAlone: [{ kind: "notReviewed", vms: ["a/0"] }],
        },
      ],
      rollouts: [
        {
          vms: [
            vm("a/2", "written", "failed", "rolledBack"),
            vm("a/3", "written", "waiting"),
            vm("a/4", "written"),
          ],
        },
      ],
      standings: [{ waiting: [{ machine: "Node n" }] }],
    });
    expect(standing.failed).toEqual([{ machine: "VM a/2", rolledBack: true }]);
    expect(standing.waiting.map(({ machine }) => machine)).toEqual(["VM a/1", "VM a/0", "VM a/3", "Node n"]);
  });
});

describe("a soak of an hour", () => {
  const soak = (...changed) => reasons("unchanged", { changed }, 60);
  const vm = (minutes, more = {}) => ({ machine: `VM a/${minutes}`, changedAt: ago(minutes), ...more });

  it("counts from the latest change, and is a wait", () => {
    const skipped = soak(vm(90), vm(59));
    expect(skipped).toMatchObject([{ kind: "soaking", until: ago(-1) }]);
    expect(codeOf(skipped)).toBe(2);
    expect(soak(vm(90), vm(60))).toEqual([]);
  });

  it("counts from this run's writes, even if no VM has a record of them", () => {
    const vms = [{ vm: "a/1", steps: [{ action: "written", time: ago(1) }] }];
    const standing = standingOf({
      propagation: [],
      rollouts: [{ vms }],
      standings: [{ changed: [vm(600)] }],
    });
    expect(reasons("applied", standing, 60)).toMatchObject([{ kind: "soaking", until: ago(-59) }]);
  });

  it("is not over until the machines have been seen healthy at its end", () => {
    const readAgo = (...minutes) => {
      const standings = minutes.map((each) => ({ changed: [vm(120)], readAt: ago(each) }));
      return reasons("applied", standingOf({ propagation: [], rollouts: [], standings }), 60);
    };
    expect(readAgo(0, 119)).toMatchObject([{ text: "dev was last checked before its soak had ended" }]);
    expect(readAgo(0, 60)).toEqual([]);
  });

  it("is over at once if nothing was ever changed", () => {
    expect(soak()).toEqual([]);
  });

  it("starts again when a changed machine recovers", () => {
    expect(soak(vm(600, { healthySince: ago(10) }))).toMatchObject([{ until: ago(-50) }]);
    expect(soak(vm(10, { healthySince: ago(600) }))).toMatchObject([{ until: ago(-50) }]);
  });

  it("does not end while a changed machine is unhealthy", () => {
    expect(soak(vm(600, { problem: "is not Ready" }))).toMatchObject([
      { kind: "unhealthy", text: "in dev, VM a/600 is not Ready" },
    ]);
  });

  it("is not held up by a machine of a much earlier change, or by a record from the future", () => {
    expect(soak(vm(90), vm(20_000, { problem: "is not Ready" }), vm(-100_000))).toEqual([]);
    expect(soak(vm(10), vm(-100_000))).toHaveLength(1);
  });
});

it("a soak of more than a week counts a machine that was still in it at the latest change", () => {
  const days = (n) => n * 24 * 60;
  const changed = [
    { machine: "VM a/1", changedAt: ago(days(25)), problem: "is not Ready" },
    { machine: "VM a/2", changedAt: ago(days(15)) },
  ];
  expect(reasons("unchanged", { changed }, days(14))).toMatchObject([{ kind: "unhealthy" }]);
});

describe("a saved plan", () => {
  const reportOf = (stacks, more) => ({
    stacks: orderStacks(stacks, CHAIN).map(({ stack, ...promotion }) => ({
      ...failedStack(stack),
      promotion,
    })),
    ...more,
  });

  it("leaves out all that follow a stack which could not be planned, and keeps the independent ones", () => {
    const { stacks, report } = savable(reportOf(CHAIN.names), new Set(["lab", "stage", "prod"]));
    expect(stacks).toEqual(["lab"]);
    expect(report.stacks.at(-1).messages[0].text).toContain("because it follows stage");
  });

  it("leaves out those that follow a stack which is not in the backend, but not one that is named alone", () => {
    const planned = new Set(["prod"]);
    expect(savable(reportOf(["prod"], { notCreated: [{ stack: "dev" }] }), planned).stacks).toEqual([]);
    expect(savable(reportOf(["prod"]), planned).stacks).toEqual(["prod"]);
  });
});
