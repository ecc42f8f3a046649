// From the config's rules to paths and values in a VM's model. What is wrong with any of them is reported at once.
import { failOn, ShiftyardError } from "../../../platform/errors.ts";
import { deeperThan, isObject, type Json, type JsonObject } from "../../../platform/json.ts";
import { type LabelSelector, parseSelector } from "../../../platform/kube/label-selector.ts";
import { oneLine } from "../../../platform/text.ts";
import type { VmRule } from "../../config/rules.ts";
import { holdsQuantity } from "../../vm/model/equality.ts";
import {
  isContainer,
  isEntryKey,
  isKeyedList,
  isLabel,
  isOneOfKey,
  pathLabel,
  shapeOf,
  toModel,
} from "../../vm/model/model.ts";
import { parseQuantity } from "../../vm/model/quantity.ts";
import { child, getAt, keysOf, type Path, setAt } from "../../vm/model/tree.ts";
import { showValue } from "../../vm/show-value.ts";
import { DEFAULTED } from "../templates/merge/differences.ts";
import { mayBeEmptied, whyOffLimits } from "./off-limits.ts";
import { fieldsIn, parsePath } from "./paths.ts";
import { MAX_VALUE_DEPTH } from "./record.ts";
import type { VmSchema } from "./vm-schema.ts";

export interface CompiledRule extends Pick<VmRule, "name" | "mode" | "allow" | "namespaces" | "templates"> {
  selector: LabelSelector | undefined;
  where: Condition[];
  actions: Action[];
}

export interface Condition {
  path: Path;
  anyOf: Json[];
  /** Whether the field is a quantity, which compares by value. */
  isSize: boolean;
}

/** `insert` puts one named entry into a list. `append` extends a list whose entries have no names. */
export type Action =
  | { verb: "set" | "insert"; path: Path; value: Json }
  | { verb: "append"; path: Path; value: Json[] }
  | { verb: "remove"; path: Path; value?: undefined };

/** Without a `schema`, only the server can tell a misspelt path. */
export function compileRules(rules: readonly VmRule[], schema?: VmSchema): CompiledRule[] {
  const errors: string[] = [];
  const compiled = rules.map((rule, index): CompiledRule => {
    const each = <T>(key: string, given: object, compile: (path: Path, value: Json) => T[]) =>
      Object.entries(given).flatMap(([text, value]) => {
        try {
          const path = parsePath(text);
          schema?.checkPath(path);
          return compile(path, value as Json);
        } catch (error) {
          if (!(error instanceof ShiftyardError)) throw error;
          errors.push(`${placeOf(rule, index)}: ${key} ${oneLine(text, 120)}: ${error.message}`);
          return [];
        }
      });
    const { name, mode, allow, namespaces, templates, where = {}, set = {}, add = {}, remove = [] } = rule;
    return {
      ...{ name, mode, allow, namespaces, templates },
      selector: rule.selector ? parseSelector(rule.selector) : undefined,
      where: each("where", where, condition),
      actions: [
        ...each("remove", Object.fromEntries(remove.map((text) => [text, null])), removal),
        ...each("set", set, (path, value) => settings(path, value, schema)),
        ...each("add", add, (path, value) => additions(path, value as Json[], schema)),
      ],
    };
  });
  failOn(errors);
  return compiled;
}

export function placeOf({ name }: Pick<VmRule, "name">, index: number): string {
  return `templatePropagation.rules[${index}] (${name})`;
}

function condition(path: Path, value: Json): Condition[] {
  const anyOf = Array.isArray(value) ? value : [value];
  if (anyOf.length === 0 || anyOf.some((each) => typeof each === "object"))
    throw new ShiftyardError('takes a text, number or boolean, or a list of them. "*" stands for any value.');
  return [{ path, anyOf, isSize: holdsQuantity(path) }];
}

function removal(path: Path): Action[] {
  refuseOffLimits(path, undefined);
  const shape = shapeOf(path);
  if (DEFAULTED.has(shape))
    throw new ShiftyardError("KubeVirt would fill in today's default. Set that instead.");
  if (isContainer(path) && !mayBeEmptied(path))
    throw new ShiftyardError("holds fields that no rule changes. Name the fields to remove.");
  return [{ verb: "remove", path }];
}

function settings(given: Path, plain: Json, schema: VmSchema | undefined): Action[] {
  const last = given.at(-1) ?? "";
  // `binding: { name: passt }` means the field of that name.
  const isPlugin = last === "(binding)" && child(plain, "name") !== undefined;
  const [path, whole] = isPlugin
    ? [given, { binding: plain }]
    : isOneOfKey(given.at(-2) ?? "")
      ? [given.slice(0, -1), { [last]: plain }]
      : [given, plain];
  refuseOffLimits(path, whole);
  checkValue(path, whole);
  schema?.checkValue(path, whole);
  const isInModel = path.some((key) => isEntryKey(key) || isOneOfKey(key));
  const fields = fieldsIn(path, isInModel ? whole : getAt(toModel(setAt({}, path, whole)), path));
  if (fields.length === 0) throw new ShiftyardError("sets nothing. To take a field out, use remove.");
  return fields.map(([field, value = null]) => {
    refuseOffLimits(field, value);
    if (isKeyedList(field) || isEntryKey(field.at(-1) ?? ""))
      throw new ShiftyardError(
        "would replace entries of a list. Use add and remove, or set the entries' fields.",
      );
    if (isContainer(field)) throw new ShiftyardError(`${pathLabel(field)} must be a map.`);
    return { verb: "set", path: field, value };
  });
}

function additions(path: Path, entries: Json[], schema: VmSchema | undefined): Action[] {
  refuseOffLimits(path, entries);
  checkValue(path, entries);
  schema?.checkValue(path, entries);
  if (!isKeyedList(path)) {
    if (isContainer(path) || isEntryKey(path.at(-1) ?? "")) throw new ShiftyardError("is no list. Use set.");
    return [{ verb: "append", path, value: entries }];
  }
  const byKey = getAt(toModel(setAt({}, path, entries)), path);
  if (keysOf(byKey).length < entries.length)
    throw new ShiftyardError("each entry must be a map with a name of its own.");
  if (entries.some((entry) => child(entry, "macAddress")))
    throw new ShiftyardError("every VM would get the same macAddress. Leave it out.");
  return Object.entries(byKey as JsonObject).map(([key, value]) => ({
    verb: "insert",
    path: [...path, key],
    value,
  }));
}

function refuseOffLimits(path: Path, value: Json | undefined): void {
  const why = whyOffLimits(path, value);
  if (why) throw new ShiftyardError(`no rule may change ${pathLabel(path)}: ${why}.`);
}

/** What holds whatever the cluster's schema says. */
function checkValue(path: Path, value: Json): void {
  const label = pathLabel(path);
  if (value === null) throw new ShiftyardError(`${label} has no value. Give it one, or use remove.`);
  if (deeperThan(value, MAX_VALUE_DEPTH))
    throw new ShiftyardError(`nests deeper than ${MAX_VALUE_DEPTH} levels.`);
  if (isLabel(path) && typeof value !== "string")
    throw new ShiftyardError(`${showValue(path, value)} must be text. Put it in quotes.`);
  if (holdsQuantity(path) && parseQuantity(value) === undefined)
    throw new ShiftyardError(`${showValue(path, value)} is not a quantity, such as 4Gi or 500m.`);
  if (Array.isArray(value)) value.forEach((item, index) => checkValue([...path, `[${index}]`], item));
  else if (isObject(value)) for (const [key, item] of Object.entries(value)) checkValue([...path, key], item);
}
