// Parameter substitution, as OpenShift's template processor does it.
import { ShiftyardError } from "../../../../platform/errors.ts";
import type { Json } from "../../../../platform/json.ts";
import { isEntryKey } from "../../../vm/model/model.ts";
import { asJson, keysOf, mapStrings, RESERVED_FIELDS } from "../../../vm/model/tree.ts";

/** `${NAME}`, anywhere in a string. The result is always a string. */
export const TEXT_REFERENCE = /\$\{(\w+)\}/g;
/** `${{NAME}}`, only as the whole string. The value is read as JSON if it can be. */
export const JSON_REFERENCE = /^\$\{\{(\w+)\}\}$/;

const MAX_LENGTH = 2 ** 20;

export type Values = ReadonlyMap<string, string>;

/** Fills in the parameters that have a value. Other names stay as they are, as shell variables need. */
export function substitute(value: Json, values: Values): Json {
  return mapStrings(value, (text, isKey) => {
    const result = substituteText(text, values);
    if (isKey && result !== text && RESERVED_FIELDS.includes(String(result)))
      throw new ShiftyardError(`a parameter makes a field named ${String(result)}`);
    return result;
  });
}

function substituteText(text: string, values: Values): Json {
  if (!text.includes("${")) return text;
  const whole = values.get(JSON_REFERENCE.exec(text)?.[1] ?? "");
  if (whole !== undefined) return asJson(whole);
  let result = text;
  // Each reference replaces its first occurrence, even one that an earlier value brought in.
  for (const [reference, name = ""] of text.matchAll(TEXT_REFERENCE)) {
    result = result.replace(reference, () => values.get(name) ?? reference);
    if (result.length > MAX_LENGTH) throw new ShiftyardError("a parameter makes a value longer than 1 MiB");
  }
  return result;
}

/** Every name that a value refers to, in keys too, once for each reference. */
export function references(value: Json | undefined): string[] {
  const names: string[] = [];
  const visit = (part: Json | undefined): void => {
    if (typeof part === "string" && part.includes("${")) {
      const whole = JSON_REFERENCE.exec(part);
      for (const [, name = ""] of whole ? [whole] : part.matchAll(TEXT_REFERENCE)) names.push(name);
    } else if (typeof part === "object" && part !== null) {
      for (const entry of Object.entries(part)) entry.forEach(visit);
    }
  };
  visit(value);
  return names;
}

export function renameReferences(value: Json, renames: ReadonlyMap<string, string>): Json {
  const rename = (reference: string, name: string) => reference.replace(name, renames.get(name) ?? name);
  return mapStrings(value, (text) => text.replace(JSON_REFERENCE, rename).replace(TEXT_REFERENCE, rename));
}

export function render(value: Json | undefined, values: Values): Json | undefined {
  return value === undefined ? value : substitute(value, values);
}

/** The keys of a map in a model, by what they are for a VM with these values. */
export function renderedKeys(map: Json | undefined, values: Values): Map<string, string> {
  return new Map(keysOf(map).map((key) => [isEntryKey(key) ? key : String(substitute(key, values)), key]));
}
