// What a run did, from the reports of its rollouts. A plan says only what was to be done.
import { sum } from "../../platform/collections.ts";
import type { RolloutReport, VmOutcome, VmStep } from "../plan/outcomes.ts";
import type { RolloutPlan } from "../plan/types.ts";

export const DEEDS = ["written", "restarted", "rolledBack", "failed", "waiting", "awaitingRestart"] as const;
export type Deed = (typeof DEEDS)[number];

/** How many VMs each was done to. `recorded` counts those that got only their base. */
export type DoneCounts = Record<Deed | "recorded", number>;

/** A VM may be under several, as one that was written, restarted, and then rolled back. */
export function vmsByDeed(rollouts: readonly RolloutReport[]): Record<Deed, VmOutcome[]> {
  const all = rollouts.flatMap(({ vms }) => vms);
  const having = (action: VmStep["action"]) =>
    all.filter(({ steps }) => steps.some((step) => step.action === action));
  const { waiting = [], awaitingRestart = [] } = Object.groupBy(all, ({ steps }) => {
    const last = steps.at(-1);
    if (last?.action !== "waiting") return "settled";
    return last.kind === "awaitsRestart" ? "awaitingRestart" : "waiting";
  });
  return {
    written: having("written"),
    restarted: having("restarted"),
    rolledBack: having("rolledBack"),
    failed: having("failed"),
    waiting,
    awaitingRestart,
  };
}

export function countDone(rollouts: readonly RolloutReport[]): DoneCounts {
  const counts = Object.entries(vmsByDeed(rollouts)).map(([deed, vms]) => [deed, vms.length]);
  const recorded = sum(rollouts.map((each) => each.recorded));
  return { ...(Object.fromEntries(counts) as Record<Deed, number>), recorded };
}

/** The VMs that wait in rollouts which had nothing to do, and so made no report. */
export function waitingUnreported(
  plans: readonly RolloutPlan[],
): Record<"waiting" | "awaitingRestart", string[]> {
  const idle = plans.filter(({ pending }) => !pending);
  const waiting = new Set(
    idle.flatMap(({ waiting }) => (waiting ? [...waiting.updates, ...waiting.restarts] : [])),
  );
  const awaitingRestart = idle.flatMap((plan) => plan.leftAwaitingRestart).filter((vm) => !waiting.has(vm));
  return { waiting: [...waiting], awaitingRestart };
}

/** The counts of the rollouts that ran, together with what waits in the others. */
export function totalDone(ran: readonly DoneCounts[], plans: readonly RolloutPlan[]): DoneCounts {
  const unreported: Partial<Record<keyof DoneCounts, string[]>> = waitingUnreported(plans);
  const total = (key: keyof DoneCounts) =>
    sum(ran.map((counts) => counts[key])) + (unreported[key]?.length ?? 0);
  return Object.fromEntries([...DEEDS, "recorded" as const].map((key) => [key, total(key)])) as DoneCounts;
}
