// What the `shiftyard` command can ask of a run. It starts Pulumi, so the environment is its only channel.
import { z } from "zod";
import { readText } from "../../platform/files.ts";
import { parseConfig } from "../../platform/config/parse-config.ts";
import { count } from "../../platform/text.ts";
import type { TemplatePlan } from "../plan/types.ts";

/** Names a JSON file that holds `RunLimits`. */
export const LIMITS_VARIABLE = "SHIFTYARD_PROPAGATION_LIMITS";

export interface RunLimits {
  /**
   * By component name, the plans that were reviewed. A change that they lack fails the run before any write,
   * and a VM that they do not name is not restarted.
   */
  reviewed?: Record<string, ReviewedPlan[]>;
  /** A Template that would change more running VMs than this changes none. */
  maxRunningVms?: number;
  /** If the other Templates would change the spec of more running VMs than this, none of those does. */
  maxRunningVmsPerRun?: number;
  /** Leave out Templates that a stack applies from its `files`. */
  skipAppliedTemplates?: boolean;
}

export type ReviewedPlan = Pick<TemplatePlan, "template" | "version" | "changeIds"> & {
  /** Plan files of format 1 name no restarts, and so allow none. */
  restarts?: string[] | undefined;
};

export const reviewedPlan = z.object({
  template: z.string(),
  version: z.string(),
  changeIds: z.array(z.string()),
  restarts: z.array(z.string()).optional(),
});
const limitsSchema = z.strictObject({
  reviewed: z.record(z.string(), z.array(reviewedPlan)).optional(),
  maxRunningVms: z.int().optional(),
  maxRunningVmsPerRun: z.int().optional(),
  skipAppliedTemplates: z.boolean().optional(),
});

/** What a saved plan agrees to. That includes the work that waits, so that it can be applied in the window. */
export function toReviewed({ template, version, changeIds, restarts, waiting }: TemplatePlan): ReviewedPlan {
  return {
    template,
    version,
    changeIds: [...new Set([...changeIds, ...(waiting?.changeIds ?? [])])],
    restarts: [...restarts, ...(waiting?.restarts ?? [])],
  };
}

export function readLimits(): RunLimits {
  const file = process.env[LIMITS_VARIABLE];
  return file ? parseConfig(limitsSchema, JSON.parse(readText(file, LIMITS_VARIABLE)), LIMITS_VARIABLE) : {};
}

/** What a plan would do that the reviewed ones did not show. New VMs that get a reviewed change are fine. */
export function unreviewed(plans: readonly TemplatePlan[], reviewed: readonly ReviewedPlan[]): string[] {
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
export function withinLimits(plans: readonly TemplatePlan[], limits: RunLimits): TemplatePlan[] {
  const { maxRunningVms = Infinity, maxRunningVmsPerRun = Infinity } = limits;
  const singly = plans.map((plan) => {
    const running = plan.counts.runningToUpdate + plan.counts.toResume;
    if (running <= maxRunningVms) return plan;
    return defer(plan, `it would change ${count(running, "running VM")}, and the limit is ${maxRunningVms}`);
  });
  const specs = ({ deferred, counts }: TemplatePlan) => (deferred ? 0 : counts.runningSpecsToUpdate);
  const total = singly.reduce((sum, plan) => sum + specs(plan), 0);
  if (total <= maxRunningVmsPerRun) return singly;
  // If some went ahead, the next runs would take the rest, and the limit would only slow an upgrade down.
  const reason = `this run would change the spec of ${count(total, "running VM")}, and the limit is ${maxRunningVmsPerRun}`;
  return singly.map((plan) => (specs(plan) > 0 ? defer(plan, reason) : plan));
}

function defer(plan: TemplatePlan, reason: string): TemplatePlan {
  const deferred = `${reason}. Review it with \`shiftyard plan\`, then run \`shiftyard apply\`.`;
  const text = `${plan.text}\n  Nothing is changed: ${deferred}`;
  return { ...plan, pending: false, changeIds: [], restarts: [], deferred, text };
}
