// What the `shiftyard` command can ask of a run. It starts Pulumi, so the environment is its only channel.
import { z } from "zod";
import { readText } from "../../platform/files.ts";
import { parseConfig } from "../../platform/config/parse-config.ts";
import { count } from "../../platform/text.ts";
import type { TemplatePlan } from "../report.ts";

/** Names a JSON file that holds `RunLimits`. */
export const LIMITS_VARIABLE = "SHIFTYARD_PROPAGATION_LIMITS";

export interface RunLimits {
  /** By component name, the plans that were reviewed. A change that they lack fails the run before any write. */
  reviewed?: Record<string, ReviewedPlan[]>;
  /** A Template that would change more running VMs than this changes none. */
  maxRunningVms?: number;
  /** Leave out Templates that a stack applies from its `files`. */
  skipAppliedTemplates?: boolean;
  /** Put an Event on each VM that is changed. */
  events?: boolean;
  /** A cluster's Template with errors gives a warning, and does not fail the run. */
  warnOfTemplateErrors?: boolean;
}

export type ReviewedPlan = Pick<TemplatePlan, "template" | "version" | "changeIds">;

const reviewedPlan = z.object({ template: z.string(), version: z.string(), changeIds: z.array(z.string()) });
const limitsSchema = z.strictObject({
  reviewed: z.record(z.string(), z.array(reviewedPlan)).optional(),
  maxRunningVms: z.int().optional(),
  skipAppliedTemplates: z.boolean().optional(),
  events: z.boolean().optional(),
  warnOfTemplateErrors: z.boolean().optional(),
});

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

/** The plan, or one that does nothing if it would change more running VMs than the limit. */
export function withinLimit(plan: TemplatePlan, limit = Infinity): TemplatePlan {
  const running = plan.counts.runningToUpdate + plan.counts.toResume;
  if (running <= limit) return plan;
  const deferred = `it would change ${count(running, "running VM")}, and the limit is ${limit}. Review it with \`shiftyard plan\`, then run \`shiftyard apply\`.`;
  return {
    ...plan,
    pending: false,
    changeIds: [],
    deferred,
    text: `${plan.text}\n  Nothing is changed: ${deferred}`,
  };
}
