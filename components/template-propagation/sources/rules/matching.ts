// Which VMs a rule chooses, and what it wants of each.
import type { Json, JsonObject } from "../../../platform/json.ts";
import { selects } from "../../../platform/kube/label-selector.ts";
import { sameAt } from "../../vm/model/equality.ts";
import { sameQuantity } from "../../vm/model/quantity.ts";
import { getAt, type Path } from "../../vm/model/tree.ts";
import type { Action, CompiledRule, Condition } from "./compile.ts";
import { EACH, fieldsIn, placesOf, rangeOf } from "./paths.ts";

export const LABELS = ["metadata", "labels"];

/** For each list that `where` ranges over, the keys of the entries that match. */
type Match = Map<string, string[]>;

/**
 * The rule's actions on a VM, each with the path of one field. Undefined if the rule does not choose the VM.
 * It does if it matches any of the `versions` of that VM.
 */
export function actionsOn(
  rule: CompiledRule,
  model: JsonObject,
  versions: JsonObject[],
): Action[] | undefined {
  const matches = versions.flatMap((version) => matchOf(rule, version) ?? []);
  if (matches.length === 0) return undefined;
  const actions = rule.actions.flatMap((action) => {
    const range = rangeOf(action.path) ?? "";
    const index = action.path.indexOf(EACH);
    const places = (action.verb === "insert" ? [action.path] : placesOf(action.path, model)).filter((place) =>
      matches.some((match) => match.get(range)?.includes(place[index] ?? "") ?? true),
    );
    const paths =
      action.verb === "remove"
        ? places.flatMap((place) => fieldsIn(place, getAt(model, place)).map(([path]) => path))
        : places;
    return paths.map((path) => ({ ...action, path }));
  });
  // Of two actions on one field the last counts. So an entry that is removed and added is replaced in its place.
  return [...Map.groupBy(actions, ({ path }) => path.join()).values()].flatMap((same) =>
    same
      .slice(-1)
      .map((last) => (last.verb === "insert" && same.length > 1 ? { ...last, verb: "set" } : last)),
  );
}

/** The fields by which a rule chooses a VM. */
export function fieldsRead({ selector, where }: CompiledRule, model: JsonObject): Path[] {
  return [
    ...(selector?.matchExpressions ?? []).map(({ key }) => [...LABELS, key]),
    ...where.flatMap(({ path }) => placesOf(path, model)),
  ];
}

function matchOf({ selector, where }: CompiledRule, model: JsonObject): Match | undefined {
  if (selector && !selects(selector, getAt(model, LABELS) as Record<string, string> | undefined))
    return undefined;
  const match: Match = new Map();
  for (const condition of where) {
    const range = rangeOf(condition.path);
    const index = condition.path.indexOf(EACH);
    const keys = placesOf(condition.path, model)
      .filter((place) => meets(condition, place, getAt(model, place)))
      .map((place) => place[index] ?? "")
      // Conditions on one list must hold for one entry.
      .filter((key) => match.get(range ?? "")?.includes(key) ?? true);
    if (keys.length === 0) return undefined;
    if (range) match.set(range, keys);
  }
  return match;
}

function meets({ anyOf, isSize }: Condition, path: Path, value: Json | undefined): boolean {
  return anyOf.some((wanted) => {
    if (value === undefined || typeof value === "object")
      return wanted === "*" ? value !== undefined : sameAt(path, wanted, value);
    return fitsWildcards(String(wanted), String(value)) || (isSize && sameQuantity(wanted, value));
  });
}

/** In linear time, since the text is an owner's. */
function fitsWildcards(pattern: string, text: string): boolean {
  if (!pattern.includes("*")) return text === pattern;
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop() ?? "";
  if (!text.startsWith(first)) return false;
  let end = first.length;
  for (const piece of middle) {
    const found = text.indexOf(piece, end);
    if (found < 0) return false;
    end = found + piece.length;
  }
  return text.slice(end).endsWith(last);
}
