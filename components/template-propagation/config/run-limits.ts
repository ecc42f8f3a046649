// What the `shiftyard` command can ask of a run. It starts Pulumi, so the environment is its only channel.
import { z } from "zod";
import { parseConfig } from "../../platform/config/parse-config.ts";
import { readText } from "../../platform/files.ts";

/** Names a JSON file that holds `RunLimits`. */
export const LIMITS_VARIABLE = "SHIFTYARD_PROPAGATION_LIMITS";

export const reviewedPlan = z.object({
  template: z.string(),
  version: z.string(),
  changeIds: z.array(z.string()),
  /** Plan files of format 1 name no restarts, and so allow none. */
  restarts: z.array(z.string()).optional(),
});
export type ReviewedPlan = z.output<typeof reviewedPlan>;

/** Each entry of a VM's change record repeats it, and that record is small. */
export const runMessage = z
  .string()
  .min(1)
  .max(100)
  .regex(/^[^\p{Cc}\p{Cf}]*$/u, "has a line break or a control code. Write one line.");

const limitsSchema = z.strictObject({
  /**
   * By component name, the plans that were reviewed. A VM that needs a change which they lack is left alone,
   * and a VM that they do not name is not restarted.
   */
  reviewed: z.record(z.string(), z.array(reviewedPlan)).optional(),
  /** A Template that would change more running VMs than this changes none. */
  maxRunningVms: z.int().optional(),
  /** If the other Templates would change the spec of more running VMs than this, none of those does. */
  maxRunningVmsPerRun: z.int().optional(),
  /** Leave out Templates that a stack applies from its `files`. */
  skipAppliedTemplates: z.boolean().optional(),
  /** What the run is for, such as a ticket number. It goes into each VM's change record and Events. */
  message: runMessage.optional(),
});
export type RunLimits = z.output<typeof limitsSchema>;

export function readLimits(): RunLimits {
  const file = process.env[LIMITS_VARIABLE];
  return file ? parseConfig(limitsSchema, JSON.parse(readText(file, LIMITS_VARIABLE)), LIMITS_VARIABLE) : {};
}
