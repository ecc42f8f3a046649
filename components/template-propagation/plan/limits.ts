// Holds a plan to the limits that the `shiftyard` command has given the run.
import { count } from "../../platform/text.ts";
import type { ReviewedPlan, RunLimits } from "../config/run-limits.ts";
import type { RolloutPlan } from "./types.ts";

/** What a saved plan agrees to. That includes the work that waits, so that it can be applied in the window. */
export function toReviewed({ template, version, changeIds, restarts, waiting }: RolloutPlan): ReviewedPlan {
  return {
    template,
    version,
    changeIds: [...new Set([...changeIds, ...(waiting?.changeIds ?? [])])],
    restarts: [...restarts, ...(waiting?.restarts ?? [])],
  };
}

/** What a plan would do that the reviewed ones did not show. New VMs that get a reviewed change are fine. */
export function unreviewed(plans: readonly RolloutPlan[], reviewed: readonly ReviewedPlan[]): string[] {
  return plans.flatMap((plan) => {
    if (plan.changeIds.length === 0) return [];
    const seen = reviewed.find(({ template }) => template === plan.template);
    if (seen && seen.version !== plan.version)
      return [`${plan.template}: the Template or its settings have changed since the plan.`];
    const fresh = new Set(plan.changeIds.filter((id) => !seen?.changeIds.includes(id)));
    if (fresh.size === 0) return [];
    const changes = plan.groups.flatMap((group) => group.changes).filter(({ id }) => fresh.has(id));
    const what = [...new Set(changes.map(({ path }) => path))].join(", ") || "a restart";
    return [`${plan.template}: the plan does not show ${what}, which is now due.`];
  });
}

/** The plans, with those that would change too many running VMs replaced by ones that do nothing. */
export function withinLimits(plans: readonly RolloutPlan[], limits: RunLimits): RolloutPlan[] {
  const { maxRunningVms = Infinity, maxRunningVmsPerRun = Infinity } = limits;
  const singly = plans.map((plan) => {
    const running = plan.counts.runningToUpdate + plan.counts.toResume;
    if (running <= maxRunningVms) return plan;
    return defer(plan, `it would change ${count(running, "running VM")}, and the limit is ${maxRunningVms}`);
  });
  const specs = ({ deferred, counts }: RolloutPlan) => (deferred ? 0 : counts.runningSpecsToUpdate);
  const total = singly.reduce((sum, plan) => sum + specs(plan), 0);
  if (total <= maxRunningVmsPerRun) return singly;
  // If some went ahead, the next runs would take the rest, and the limit would only slow an upgrade down.
  const reason = `this run would change the spec of ${count(total, "running VM")}, and the limit is ${maxRunningVmsPerRun}`;
  return singly.map((plan) => (specs(plan) > 0 ? defer(plan, reason) : plan));
}

function defer(plan: RolloutPlan, reason: string): RolloutPlan {
  const deferred = `${reason}. Review it with \`shiftyard plan\`, then run \`shiftyard apply\`.`;
  return { ...plan, pending: false, changeIds: [], restarts: [], deferred };
}
