// The config of `rules`. Their paths and values are checked in sources/rules.
import { z } from "zod";
import { text } from "../../platform/config/values.ts";
import { holdKind, vmChoice } from "./values.ts";

const MAX_RULES = 200;

const value = z.unknown().refine((given) => given !== null && given !== undefined, "has no value.");
const entry = value.refine((given) => given !== "", "has no value.");

function byPath<Value extends z.ZodType>(values: Value) {
  return z
    .record(z.string(), values)
    .refine((map) => Object.keys(map).length > 0, "is empty. Add a path, or remove the key.")
    .optional();
}

const rule = z
  .strictObject({
    name: z
      .string()
      .regex(/^[a-z0-9][a-z0-9-]{0,62}$/, "is not a rule's name. Use up to 63 of a-z, 0-9 and hyphens.")
      .describe("Each VM records under this name what the rule has replaced."),
    ...vmChoice,
    where: byPath(value).describe(
      "Only VMs that have these values, by path. `*` stands for any text, and a list for any of its values.",
    ),
    set: byPath(value).describe("Values to give, by path."),
    add: byPath(z.array(entry).min(1)).describe("Entries to put into lists, by the list's path."),
    remove: z.array(text).min(1).optional().describe("Paths to take out."),
    mode: z
      .enum(["write", "ifUnset", "report", "undo"])
      .meta({ title: "RuleMode" })
      .default("write")
      .describe(
        "`ifUnset` writes only where a VM has no value, `report` writes nothing, and `undo` gives back what the rule replaced.",
      ),
    allow: z.array(holdKind).default([]).describe("Further kinds of held change that this rule may make."),
  })
  .refine(({ set, add, remove, mode }) => (set ?? add ?? remove) !== undefined || mode === "undo", {
    error: "changes nothing. Add set, add or remove.",
  })
  .refine(({ set, add, remove, mode }) => (set ?? add ?? remove) !== undefined || mode !== "undo", {
    error: "names no path to undo. Keep the rule's set, add and remove beside mode: undo.",
  })
  .refine(({ remove, mode }) => !remove || mode !== "ifUnset", {
    error: "has remove, which does nothing under mode: ifUnset. Give it a rule of its own.",
  })
  .meta({ title: "VmRuleArgs" });

export const rulesSchema = z
  .array(rule)
  .max(MAX_RULES)
  .superRefine((rules, context) => {
    const message = "is the name of an earlier rule. Give each its own.";
    rules.forEach(({ name }, index) => {
      if (rules.findIndex((other) => other.name === name) < index)
        context.addIssue({ code: "custom", path: [index, "name"], message });
    });
  });

/** An entry of `rules`, as the config has it. */
export type VmRule = z.output<typeof rule>;
