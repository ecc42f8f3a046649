// The rules of a template's `validations`, as OpenShift Virtualization's template validator applies them.
import { createRequire } from "node:module";
import { z } from "zod";
import type { Json, JsonObject } from "../../../platform/json.ts";
import { oneLine } from "../../../platform/text.ts";
import { parseQuantity } from "../model/quantity.ts";
import { asJson } from "../parameters/substitute.ts";
import { child, getAt } from "../model/tree.ts";

const ANNOTATIONS = ["metadata", "annotations"];
// Past these limits, rules are left to the server's dry run: a VM's owner can write them.
const LIMITS = { text: 32 * 1024, regex: 200, value: 4096 };

const limit = z.union([z.number(), z.string()]).optional();
const rulesSchema = z.array(
  z.object({
    name: z.string(),
    rule: z.enum(["integer", "string", "enum", "regex"]),
    path: z.string(),
    message: z.string(),
    valid: z.string().optional(),
    justWarning: z.boolean().optional(),
    min: limit,
    max: limit,
    minLength: limit,
    maxLength: limit,
    values: z.array(z.string()).optional(),
    regex: z.string().optional(),
  }),
);
type Rule = z.infer<typeof rulesSchema>[number];

export interface ValidationResult {
  broken: string[];
  warnings: string[];
}

/** Checks a VM against its own rules or, if it has none, those of its Template. */
export function validate(vm: JsonObject, templateRules: string | undefined): ValidationResult {
  const text = getAt(vm, [...ANNOTATIONS, "vm.kubevirt.io/validations"]) ?? templateRules;
  const skipped = getAt(vm, [...ANNOTATIONS, "vm.kubevirt.io/skip-validations"]) !== undefined;
  if (skipped || !text || typeof text !== "string" || text.length > LIMITS.text)
    return { broken: [], warnings: [] };
  const rules = rulesSchema.safeParse(asJson(text)).data;
  if (!rules || new Set(rules.map(({ name }) => name)).size < rules.length) {
    return { broken: ["the validations are malformed, or two have one name"], warnings: [] };
  }
  const failed = rules.filter((rule) => !passes(rule, getAt(vm, ["spec", "template"])));
  const describe = ({ name, message }: Rule) => oneLine(`rule ${name}: ${message}`, 200);
  return {
    broken: failed.filter((rule) => !rule.justWarning).map(describe),
    warnings: failed.filter((rule) => rule.justWarning).map(describe),
  };
}

function passes(rule: Rule, root: Json | undefined): boolean {
  const found = select(rule.path, root);
  if (!found || (rule.valid && !select(rule.valid, root)?.length)) return true;
  // The validator reads what is missing from a VM filled with zeros.
  const values = found.length > 0 ? found : [rule.rule === "integer" ? 0 : ""];
  const operand = (given: number | string | undefined) =>
    typeof given === "string" && given.startsWith("jsonpath::") ? (select(given, root)?.[0] ?? 0) : given;
  const within = (value: number | undefined, min: Rule["min"], max: Rule["max"]) =>
    value !== undefined &&
    value >= (parseQuantity(operand(min)) ?? -Infinity) &&
    value <= (parseQuantity(operand(max)) ?? Infinity);
  const tests: Record<Rule["rule"], (value: Json) => boolean> = {
    integer: (value) => within(parseQuantity(value), rule.min, rule.max),
    string: (value) =>
      typeof value === "string" && within(Buffer.byteLength(value), rule.minLength, rule.maxLength),
    enum: (value) => (rule.values ?? []).some((allowed) => operand(allowed) === value),
    regex: (value) => typeof value === "string" && matches(rule.regex ?? "", value),
  };
  return values.every(tests[rule.rule]);
}

// RE2 is the validator's own dialect, and takes linear time whatever the expression.
function matches(expression: string, value: string): boolean {
  if (expression.length > LIMITS.regex || value.length > LIMITS.value) return true;
  const { RE2JS } = createRequire(import.meta.url)("re2js") as typeof import("re2js");
  try {
    return RE2JS.compile(expression).matcher(value).find();
  } catch {
    return false;
  }
}

const STEP = /\.((?:\\.|[\w/-])+)|\['([^']*)'\]|\[(\*|\d+)\]/gy;

/** The values at a JSONPath of fields, indexes and `[*]`. Undefined for any other syntax. */
function select(expression: string, root: Json | undefined): Json[] | undefined {
  const path = expression.replace(/^jsonpath::\$?/, "");
  const steps = [...path.matchAll(STEP)];
  if (steps.map(([step]) => step).join("") !== path) return undefined;
  let values: (Json | undefined)[] = [root];
  for (const [, field, quoted, index] of steps) {
    values = values.flatMap((value) => {
      if (index === undefined) return [child(value, field?.replace(/\\(.)/g, "$1") ?? quoted ?? "")];
      return Array.isArray(value) ? (index === "*" ? value : [value[Number(index)]]) : [];
    });
  }
  return values.filter((value) => value !== undefined);
}
