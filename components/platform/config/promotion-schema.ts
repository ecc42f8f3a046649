import { z } from "zod";

const MINUTES_IN_30_DAYS = 30 * 24 * 60;

const stackName = z
  .string()
  .regex(/^[\w.-]+$/, "is not a stack's name. Write it as in Pulumi.<stack>.yaml, with no organization.");

export const promotionSchema = z
  .strictObject({
    after: z
      .array(stackName)
      .min(1, "is empty. Name a stack, or remove the promotion section.")
      .describe("The stacks of this project that take a change first."),
    soakMinutes: z
      .number()
      .min(0)
      .max(MINUTES_IN_30_DAYS)
      .default(0)
      .describe("How long the VMs and Nodes that were changed in those stacks must have been healthy."),
  })
  .describe(
    "The stacks that must survive a change before this one takes it. `shiftyard apply` reads it from the stack's file, and plain `pulumi up` ignores it.",
  );

export type Promotion = z.output<typeof promotionSchema>;
