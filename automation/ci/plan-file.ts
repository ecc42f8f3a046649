// What `plan --out` saves, and how `apply --plan` compares a new preview with it.
import { z } from "zod";
import { ShiftyardError } from "../../components/platform/errors.ts";
import { readText, writeAtomically } from "../../components/platform/files.ts";
import { refuseNewerFormat } from "../../components/platform/format-version.ts";
import { digest, isObject, type JsonObject, parseJson } from "../../components/platform/json.ts";
import {
  changedSinceReview,
  type ReviewedPlan,
  reviewedPlan,
  toReviewed,
} from "../../components/template-propagation/contract.ts";
import type { Run } from "../engine/run.ts";
import { describeStep } from "../engine/steps.ts";
import { type ResolvedConfig, resolvedSchema } from "./resolved-config.ts";

/** Format 2 added `restarts`. A release that would overlook them refuses the file. */
const FORMAT = 2;
const KIND = "ShiftyardPlan";

export interface StackPlan {
  stack: string;
  /** A digest of each config key. Events hide secrets, so a changed one shows only here. */
  config: Record<string, string>;
  /** The same for the values that the program gets, wherever they come from. Earlier releases saved none. */
  resolved?: ResolvedConfig | undefined;
  steps: { urn: string; action: string; fingerprint: string }[];
  /** By the name of the TemplatePropagation. */
  templates: Record<string, ReviewedPlan[]>;
}

const fileSchema = z.object({
  kind: z.literal(KIND),
  format: z.literal([1, FORMAT]),
  project: z.string(),
  stacks: z.array(
    z.object({
      stack: z.string(),
      config: z.record(z.string(), z.string()),
      resolved: resolvedSchema.optional(),
      steps: z.array(z.object({ urn: z.string(), action: z.string(), fingerprint: z.string() })),
      templates: z.record(z.string(), z.array(reviewedPlan)),
    }),
  ),
});

type Preview = Pick<Run, "steps" | "propagation">;

export function stackPlan(stack: string, config: JsonObject, { steps, propagation }: Preview): StackPlan {
  return {
    stack,
    config: configDigests(config),
    steps: steps.map(({ urn, action, fingerprint }) => ({ urn, action, fingerprint })),
    templates: Object.fromEntries(
      propagation.map(({ name, templates }) => [name, templates.map(toReviewed)]),
    ),
  };
}

/** What a preview would do that the plan did not show. Doing less than the plan is fine. */
export function changesSince(
  plan: StackPlan,
  config: JsonObject,
  { steps, propagation }: Preview,
  resolved?: ResolvedConfig,
): string[] {
  const keys = [
    ...new Set([
      ...differingKeys(plan.config, configDigests(config)),
      ...differingKeys(plan.resolved?.digests, resolved?.digests),
    ]),
  ];
  const planned = new Map(plan.steps.map((step) => [step.urn, step]));
  return [
    ...keys.map((key) => `${key}: the config has changed since the plan.`),
    ...steps.flatMap((step) => {
      const seen = planned.get(step.urn);
      if (seen?.action !== step.action) return [`${describeStep(step)}: the plan does not show this step.`];
      return seen.fingerprint === step.fingerprint
        ? []
        : [`${describeStep(step)}: its values differ from the plan's.`];
    }),
    ...propagation.flatMap(({ name, templates }) =>
      changedSinceReview(templates, plan.templates[name] ?? []),
    ),
  ];
}

function differingKeys(before: Record<string, string> = {}, now: Record<string, string> = {}): string[] {
  return Object.keys({ ...before, ...now }).filter((key) => before[key] !== now[key]);
}

export function writePlan(path: string, project: string, stacks: StackPlan[]): void {
  writeAtomically(path, `${JSON.stringify({ kind: KIND, format: FORMAT, project, stacks }, null, 2)}\n`);
}

export function readPlan(path: string, project: string): StackPlan[] {
  const content = parseJson(readText(path, "--plan"));
  if (isObject(content) && content.kind === KIND)
    refuseNewerFormat(`--plan: ${path}`, content.format, FORMAT);
  const { data } = fileSchema.safeParse(content);
  if (data?.project === project) return data.stacks;
  const problem = data
    ? `is a plan of the project ${data.project}, not of ${project}`
    : "is not a saved plan";
  throw new ShiftyardError(`--plan: ${path} ${problem}. Make one with \`shiftyard plan --out\`.`);
}

// `cluster` is left out, since a plan is made and applied under different logins. The components check for
// themselves that the cluster is the same.
function configDigests(config: JsonObject): Record<string, string> {
  const entries = Object.entries(config).filter(([key]) => !/(^|:)cluster$/.test(key));
  return Object.fromEntries(entries.map(([key, value]) => [key, digest(value)]));
}
