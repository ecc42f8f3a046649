// What the `shiftyard` command can ask of a run. It starts Pulumi, so the environment is its only channel.
import { z } from "zod";
import { parseConfig } from "../../platform/config/parse-config.ts";
import { readText } from "../../platform/files.ts";

/** Names a JSON file that holds `RunLimits`. */
export const LIMITS_VARIABLE = "SHIFTYARD_PROPAGATION_LIMITS";

export interface RunLimits {
  /**
   * By component name, the plans that were reviewed. A VM that needs a change which they lack is left alone,
   * and a VM that they do not name is not restarted.
   */
  reviewed?: Record<string, ReviewedPlan[]>;
  /** A Template that would change more running VMs than this changes none. */
  maxRunningVms?: number;
  /** If the other Templates would change the spec of more running VMs than this, none of those does. */
  maxRunningVmsPerRun?: number;
  /** Leave out Templates that a stack applies from its `files`. */
  skipAppliedTemplates?: boolean;
  /** What the run is for, such as a ticket number. It goes into each VM's change record and Events. */
  message?: string | undefined;
}

export interface ReviewedPlan {
  template: string;
  version: string;
  changeIds: string[];
  /** Plan files of format 1 name no restarts, and so allow none. */
  restarts?: string[] | undefined;
}

export const reviewedPlan = z.object({
  template: z.string(),
  version: z.string(),
  changeIds: z.array(z.string()),
  restarts: z.array(z.string()).optional(),
});

/** Each entry of a VM's change record repeats it, and that record is small. */
export const runMessage = z
  .string()
  .min(1)
  .max(100)
  .regex(/^[^\p{Cc}\p{Cf}]*$/u, "has a line break or a control code. Write one line.");

const limitsSchema = z.strictObject({
  reviewed: z.record(z.string(), z.array(reviewedPlan)).optional(),
  maxRunningVms: z.int().optional(),
  maxRunningVmsPerRun: z.int().optional(),
  skipAppliedTemplates: z.boolean().optional(),
  message: runMessage.optional(),
});

export function readLimits(): RunLimits {
  const file = process.env[LIMITS_VARIABLE];
  return file ? parseConfig(limitsSchema, JSON.parse(readText(file, LIMITS_VARIABLE)), LIMITS_VARIABLE) : {};
}
