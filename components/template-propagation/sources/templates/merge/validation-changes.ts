// Which rules of a VM's `validations` a Template changes. The annotation is too long to show whole, and its
// beginning rarely changes.
import { isObject, type Json, type JsonObject, sameJson } from "../../../../platform/json.ts";
import { asJson, type Path } from "../../../vm/model/tree.ts";

export function isValidations(path: Path): boolean {
  return path.at(-1) === "vm.kubevirt.io/validations";
}

/** Such as `rule minimal-memory: min 1024 -> 2048`. Undefined if either text is no list of named rules. */
export function validationChanges(base: Json | undefined, template: Json | undefined): string | undefined {
  const before = rulesByName(base);
  const after = rulesByName(template);
  if (!before || !after) return undefined;
  const changes = [...new Set([...before.keys(), ...after.keys()])].flatMap((name) => {
    const old = before.get(name);
    const next = after.get(name);
    if (!old || !next) return [`rule ${name} ${next ? "added" : "removed"}`];
    const fields = Object.keys({ ...old, ...next })
      .filter((field) => !sameJson(old[field], next[field]))
      .map((field) => `${field} ${fieldText(old[field])} -> ${fieldText(next[field])}`);
    return fields.length > 0 ? [`rule ${name}: ${fields.join(", ")}`] : [];
  });
  return changes.join("; ") || "the same rules, laid out differently";
}

function rulesByName(text: Json | undefined): Map<string, JsonObject> | undefined {
  const rules = text === undefined ? [] : asJson(String(text));
  if (!Array.isArray(rules) || !rules.every(isObject)) return undefined;
  const byName = new Map(rules.map((rule) => [String(rule.name), rule]));
  return byName.size === rules.length ? byName : undefined;
}

function fieldText(value: Json | undefined): string {
  if (value === undefined) return "unset";
  return typeof value === "string" ? value.replace(/^jsonpath::/, "") : JSON.stringify(value);
}
