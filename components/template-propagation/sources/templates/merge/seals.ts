// A base is readable by all who can read its VM, and the Template may hold passwords that the VM does not. So
// such text is stored as its length and digest. A seal opens only with the text itself, found in today's
// Template or in the VM. One that stays shut differs from both, which is all that the merge needs to know.
import { hash } from "node:crypto";
import { canonical, isObject, type Json, type JsonObject } from "../../../../platform/json.ts";
import { Budget } from "../../../vm/budget.ts";
import { mayHoldSecret, SEAL, SWITCH } from "../../../vm/masking.ts";
import { holdsQuantity } from "../../../vm/model/equality.ts";
import { toModel } from "../../../vm/model/model.ts";
import { asJson, mapStrings, type Path } from "../../../vm/model/tree.ts";
import {
  identityParameters,
  type ParameterUse,
  parameterUses,
  SECRET_NAME,
} from "../parameters/parameters.ts";
import { JSON_REFERENCE, references, TEXT_REFERENCE } from "../parameters/substitute.ts";
import type { TemplateVm } from "../template-vm.ts";

/** About the number of characters that may be hashed in search of one VM's texts. */
const SEARCH_STEPS = 8_000_000;
const STEPS_PER_HASH = 400;
/** Stands for a field's name where the text is a key of a map, as in the label `${LABEL_KEY}: yes`. */
const KEY = "(key)";

/** Texts by their seals. */
export type Opened = Map<string, string>;

/** The Template's VM as a base may show it, and the texts that were taken out. Seals in it stay as they are. */
export function seal<T extends TemplateVm>(templateVm: T): { sealed: T; texts: Opened } {
  const { vm, parameters } = templateVm;
  const texts: Opened = new Map();
  const hide = (text: string, asInVm = text) => {
    if (text.replace(SEAL, "").trim() === "") return text;
    const result = sealOf(asInVm);
    texts.set(result, text);
    return result;
  };
  const usedInSecrets = new Set<string>();
  const visit = (value: Json, path: Path): Json => {
    if (Array.isArray(value)) return value.map((item) => visit(item, path));
    if (isObject(value))
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, visit(item, [...path, key])]),
      );
    if (typeof value !== "string" || !(mayHoldSecret(path, value) || value.search(SEAL) >= 0)) return value;
    for (const name of references(value)) usedInSecrets.add(name);
    return mapPieces(
      value,
      (name) => Object.hasOwn(parameters, name),
      (piece) => hide(piece),
    );
  };
  const sealedVm = visit(vm, []);
  const uses = parameterUses(toModel(vm), new Map(Object.entries(parameters)));
  const namesIn = (list: ParameterUse[]) => new Set(list.flatMap(({ pattern }) => references(pattern)));
  const identity = identityParameters(uses);
  const sizes = namesIn(uses.filter(({ path }) => holdsQuantity(path)));
  const usedAsJson = namesIn(uses.filter(({ pattern }) => JSON_REFERENCE.test(pattern)));
  const defaults = Object.entries(parameters).map(([name, parameter]) => {
    const { value = "" } = parameter;
    // A VM's name, a size or a switch is no secret, whatever its parameter is called.
    const isPlain = identity.has(name) || sizes.has(name) || SWITCH.test(value);
    const isSecret = usedInSecrets.has(name) || SECRET_NAME.test(name) || mayHoldSecret(["url"], value);
    if (isPlain || !isSecret) return [name, parameter];
    return [name, { ...parameter, value: hide(value, usedAsJson.has(name) ? textOf(asJson(value)) : value) }];
  });
  const sealed = { ...templateVm, vm: sealedVm, parameters: Object.fromEntries(defaults) as T["parameters"] };
  return { sealed, texts };
}

/** The base with these texts in place of their seals. */
export function open<T extends TemplateVm>(base: T, texts: Opened): T {
  const inText = (text: string) => text.replace(SEAL, (each) => texts.get(each) ?? each);
  const opened = mapStrings([base.vm, base.parameters as JsonObject], inText);
  const [vm, parameters] = opened as [T["vm"], T["parameters"]];
  return { ...base, vm, parameters };
}

/** A seal, and where a VM would have its text. */
export interface SealPlace {
  seal: string;
  length: number;
  /** The field's own name, which stays when a volume is renamed or an annotation moves. */
  field: string;
  startsLine: boolean;
  endsLine: boolean;
}

export function sealsIn({ vm, parameters }: TemplateVm): SealPlace[] {
  const texts = [...fieldsOf(vm)].flatMap(([field, text]) =>
    typeof text === "string" ? [{ field, text }] : [],
  );
  const inTexts = texts.flatMap(({ field, text }) =>
    [...text.matchAll(SEAL)].map(({ 0: seal, 1: length, index }) => ({
      seal,
      length: Number(length),
      field,
      startsLine: (text[index - 1] ?? "\n") === "\n",
      endsLine: (text[index + seal.length] ?? "\n") === "\n",
    })),
  );
  const inDefaults = texts.flatMap(({ field, text }) =>
    [...new Set(references(text))].flatMap((name) => {
      const [seal, length] = [...(parameters[name]?.value ?? "").matchAll(SEAL)][0] ?? [];
      return seal ? [{ seal, length: Number(length), field, startsLine: false, endsLine: false }] : [];
    }),
  );
  return [...inTexts, ...inDefaults];
}

/** Those of the sealed texts that the VM holds. */
export function findInVm(places: readonly SealPlace[], vm: JsonObject): Opened {
  const found: Opened = new Map();
  const fields = [...fieldsOf(vm)];
  const budget = new Budget(SEARCH_STEPS);
  for (const place of places) {
    // A parameter in a key leaves the field's name open.
    const isNamed = references(place.field).length === 0;
    for (const [field, value] of fields) {
      if (found.has(place.seal) || !budget.spend(1)) break;
      if (isNamed ? field !== place.field : typeof value !== "string") continue;
      const piece = search(place, textOf(value), budget);
      if (piece !== undefined) found.set(place.seal, piece);
    }
  }
  return found;
}

function search({ seal, length, startsLine, endsLine }: SealPlace, text: string, budget: Budget) {
  budget.spend(text.length);
  for (let start = 0; start + length <= text.length && !budget.exhausted; start++) {
    if (startsLine && (text[start - 1] ?? "\n") !== "\n") continue;
    if (endsLine && (text[start + length] ?? "\n") !== "\n") continue;
    budget.spend(STEPS_PER_HASH + length);
    const piece = text.slice(start, start + length);
    if (sealOf(piece) === seal) return piece;
  }
  return undefined;
}

/**
 * Maps the pieces of a text around its parameters. A line that has a parameter is cut off from the other
 * lines, so that the parameter is still known by its line when those have changed.
 */
function mapPieces(text: string, isParameter: (name: string) => boolean, map: (piece: string) => string) {
  if (isParameter(JSON_REFERENCE.exec(text)?.[1] ?? "")) return text;
  const uses = [...text.matchAll(TEXT_REFERENCE)].filter(([, name = ""]) => isParameter(name));
  let result = "";
  let start = 0;
  for (const use of [...uses, undefined]) {
    const between = text.slice(start, use?.index);
    const cuts = [start > 0 ? between.indexOf("\n") : -1, use ? between.lastIndexOf("\n") : -1];
    let from = 0;
    for (const cut of new Set(cuts.filter((each) => each >= 0))) {
      result += `${map(between.slice(from, cut))}\n`;
      from = cut + 1;
    }
    result += map(between.slice(from)) + (use?.[0] ?? "");
    start = use ? use.index + use[0].length : start;
  }
  return result;
}

function sealOf(text: string): string {
  // The prefix makes tables of common passwords' hashes useless.
  return `<sealed:${text.length}:${hash("sha256", `shiftyard/base:${text}`).slice(0, 16)}>`;
}

function textOf(value: Json): string {
  return typeof value === "string" ? value : canonical(value);
}

/** Every value and key at any depth, with the name of its field. The items of a list have that of the list. */
function* fieldsOf(value: Json, field = ""): Generator<[string, Json]> {
  yield [field, value];
  if (typeof value !== "object" || value === null) return;
  for (const [key, item] of Object.entries(value)) {
    if (!Array.isArray(value)) yield [KEY, key];
    yield* fieldsOf(item, Array.isArray(value) ? field : key);
  }
}
