// Holds a plan to the limits that the `shiftyard` command has given the run.
import { sum } from "../../platform/collections.ts";
import { count } from "../../platform/text.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import type { ReviewedPlan, RunLimits } from "../config/run-limits.ts";
import { appliedIds } from "./fleet/vm-groups.ts";
import type { RolloutPlan, VmGroup } from "./types.ts";

/** What a saved plan agrees to. That includes the work that waits, so that it can be applied in the window. */
export function toReviewed({ template, version, changeIds, restarts, waiting }: RolloutPlan): ReviewedPlan {
  return {
    template,
    version,
    changeIds: [...new Set([...changeIds, ...(waiting?.changeIds ?? [])])],
    restarts: [...restarts, ...(waiting?.restarts ?? [])],
  };
}

/** The Templates that have work to do, and are no longer what was reviewed. */
export function changedSinceReview(
  plans: readonly RolloutPlan[],
  reviewed: readonly ReviewedPlan[],
): string[] {
  return plans.flatMap(({ template, sourceKind, version, changeIds }) => {
    const source = sourceKind === "templates" ? "the Template" : "the source";
    const seen = reviewed.find((each) => each.template === template);
    return changeIds.length > 0 && seen && seen.version !== version
      ? [`${template}: ${source} or its settings have changed since the plan.`]
      : [];
  });
}

/** Whether a VM needs a change that the saved plan showed for no VM of its rollout. */
export function isUnreviewed(
  { name, limits: { reviewed } }: Pick<ResolvedSpec, "name" | "limits">,
  rollout: string,
  plan: Pick<VmGroup, "action" | "changes">,
): boolean {
  if (!reviewed) return false;
  const shown = reviewed[name]?.find(({ template }) => template === rollout)?.changeIds ?? [];
  return appliedIds(plan).some((id) => !shown.includes(id));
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
  const total = sum(singly.map(specs));
  if (total <= maxRunningVmsPerRun) return singly;
  // If some went ahead, the next runs would take the rest, and the limit would only slow an upgrade down.
  const reason = `this run would change the spec of ${count(total, "running VM")}, and the limit is ${maxRunningVmsPerRun}`;
  return singly.map((plan) => (specs(plan) > 0 ? defer(plan, reason) : plan));
}

function defer(plan: RolloutPlan, reason: string): RolloutPlan {
  const deferred = `${reason}. Review it with \`shiftyard plan\`, then run \`shiftyard apply\`.`;
  return { ...plan, pending: false, changeIds: [], restarts: [], deferred };
}
