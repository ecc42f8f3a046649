// The rules of a template's `validations`, as OpenShift Virtualization's template validator applies them.
import { createRequire } from "node:module";
import { z } from "zod";
import { sum } from "../../../platform/collections.ts";
import type { Json, JsonObject } from "../../../platform/json.ts";
import { oneLine } from "../../../platform/text.ts";
import { LINK_LABELS } from "../../vm/annotations.ts";
import { Budget } from "../../vm/budget.ts";
import { parseQuantity } from "../../vm/model/quantity.ts";
import { asJson, child, getAt, setAt } from "../../vm/model/tree.ts";

const ANNOTATIONS = ["metadata", "annotations"];
// Past these limits, rules are left to the server's dry run: a VM's owner can write them.
const LIMITS = { text: 32 * 1024, regex: 200, value: 4096, steps: 50_000 };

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

export interface TemplateRules {
  /** `namespace/name`. */
  template: string;
  rules: string | undefined;
}

/** Checks a VM against its own rules or, if it has none, those of the Template that it names in full. */
export function validate(vm: JsonObject, given: TemplateRules | undefined): ValidationResult {
  const own = getAt(vm, [...ANNOTATIONS, "vm.kubevirt.io/validations"]);
  const text = own || (given?.rules && given.template === templateNamedBy(vm) && given.rules);
  const skipped = getAt(vm, [...ANNOTATIONS, "vm.kubevirt.io/skip-validations"]) !== undefined;
  if (skipped || !text || typeof text !== "string" || text.length > LIMITS.text)
    return { broken: [], warnings: [] };
  const rules = rulesSchema.safeParse(asJson(text)).data;
  if (!rules || new Set(rules.map(({ name }) => name)).size < rules.length) {
    return { broken: ["the validations are malformed, or two have one name"], warnings: [] };
  }
  const budget = new Budget(LIMITS.steps);
  const root = withCpuCounts(getAt(vm, ["spec", "template"]));
  const failed = rules.filter(
    (rule) => !budget.exhausted && !passes(rule, root, budget) && !budget.exhausted,
  );
  const describe = ({ name, message }: Rule) => oneLine(`rule ${name}: ${message}`, 200);
  return {
    broken: failed.filter((rule) => !rule.justWarning).map(describe),
    warnings: failed.filter((rule) => rule.justWarning).map(describe),
  };
}

/** The validator takes the name and the namespace both from labels, or else both from annotations. */
function templateNamedBy(vm: JsonObject): string | undefined {
  const named = ["labels", "annotations"].map((place) => {
    const at = (key: string) => getAt(vm, ["metadata", place, key]);
    return [at(LINK_LABELS.namespace) || at("vm.kubevirt.io/template-namespace"), at(LINK_LABELS.name)];
  });
  return named.find((parts) => parts.every(Boolean))?.join("/");
}

/** Where a VM has `cpu` at all, the validator reads a missing count as 1. */
function withCpuCounts(root: Json | undefined): Json | undefined {
  const cpu = ["spec", "domain", "cpu"];
  if (!getAt(root, cpu)) return root;
  return ["sockets", "cores", "threads"].reduce(
    (result, part) => setAt(result, [...cpu, part], getAt(root, [...cpu, part]) || 1),
    root,
  );
}

function passes(rule: Rule, root: Json | undefined, budget: Budget): boolean {
  const found = select(rule.path, root, budget);
  if (!found || (rule.valid && !select(rule.valid, root, budget)?.length)) return true;
  // The validator reads what is missing from a VM filled with zeros.
  const values = found.length > 0 ? found : [rule.rule === "integer" ? 0 : ""];
  const operand = (given: number | string | undefined) =>
    typeof given === "string" && given.startsWith("jsonpath::")
      ? (select(given, root, budget)?.[0] ?? 0)
      : given;
  const allWithin = (amounts: (number | undefined)[], ...limits: Rule["min"][]) => {
    const [min = -Infinity, max = Infinity] = limits.map((limit) => parseQuantity(operand(limit)));
    return amounts.every((amount) => amount !== undefined && amount >= min && amount <= max);
  };
  const texts = values.filter((value) => typeof value === "string");
  const allText = texts.length === values.length;
  switch (rule.rule) {
    case "integer":
      return allWithin(values.map(parseQuantity), rule.min, rule.max);
    case "string":
      return (
        allText &&
        allWithin(
          texts.map((text) => Buffer.byteLength(text)),
          rule.minLength,
          rule.maxLength,
        )
      );
    case "enum": {
      const allowed = new Set<Json | undefined>(rule.values?.map(operand));
      return values.every((value) => allowed.has(value));
    }
    case "regex":
      return allText && allMatch(rule.regex ?? "", texts, budget);
  }
}

// RE2 is the validator's own dialect. Its time is the text's length times the compiled expression's size.
function allMatch(expression: string, texts: string[], budget: Budget): boolean {
  if (expression.length > LIMITS.regex) return true;
  const { RE2JS } = createRequire(import.meta.url)("re2js") as typeof import("re2js");
  try {
    const regex = RE2JS.compile(expression);
    const short = texts.filter((text) => text.length <= LIMITS.value);
    const length = sum(short.map((text) => text.length)) + 1;
    return !budget.spend(regex.programSize() * length) || short.every((text) => regex.matcher(text).find());
  } catch {
    return false;
  }
}

const STEP = /\.((?:\\.|[\w/-])+)|\['([^']*)'\]|\[(\*|\d+)\]/gy;

/** The values at a JSONPath of fields, indexes and `[*]`. Undefined for any other syntax, or past the budget. */
function select(expression: string, root: Json | undefined, budget: Budget): Json[] | undefined {
  const path = expression.replace(/^jsonpath::\$?/, "");
  const steps = [...path.matchAll(STEP)];
  if (steps.map(([step]) => step).join("") !== path) return undefined;
  let values: (Json | undefined)[] = [root];
  for (const [, field, quoted, index] of steps) {
    if (!budget.spend(values.length)) return undefined;
    const key = field?.replace(/\\(.)/g, "$1") ?? quoted ?? "";
    values = values.flatMap((value) => {
      if (index === undefined) return [child(value, key)];
      return Array.isArray(value) ? (index === "*" ? value : [value[Number(index)]]) : [];
    });
  }
  return budget.spend(values.length) ? values.filter((value) => value !== undefined) : undefined;
}
