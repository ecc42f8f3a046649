// A rule's paths: from the text in the config to places in a VM's model.
import { getOrMake } from "../../../platform/collections.ts";
import { ShiftyardError } from "../../../platform/errors.ts";
import { isObject, type Json, type JsonObject } from "../../../platform/json.ts";
import {
  deviceAt,
  isContainer,
  isEntryKey,
  isKeyedList,
  isOneOfKey,
  oneOfIn,
  OPEN_MAP,
  pathLabel,
  SPEC,
} from "../../vm/model/model.ts";
import { child, getAt, keysOf, type Path } from "../../vm/model/tree.ts";

export const EACH = "[*]";

const STEP = /^(?:\.([A-Za-z]\w*)|(\[[^\][]+\]))/;

/** A rule's paths are asked for their range once for every VM. */
const RANGES = new WeakMap<Path, string>();

/** The path in a VM's model. The text is as the plan prints it, or as the VM's own YAML has it. */
export function parsePath(text: string): Path {
  const path = /^(metadata|spec)\b/.test(text)
    ? []
    : /^dataVolumeTemplates\b/.test(text)
      ? ["spec"]
      : [...SPEC];
  for (let rest = `.${text}`; rest !== "";) {
    // The keys of such a map hold dots themselves, so all that follows is one key.
    if (OPEN_MAP.test(path.at(-1) ?? "") && /^\.[\w./-]+$/.test(rest) && rest !== ".__proto__")
      return [...path, rest.slice(1)];
    const [step, field, entry] = STEP.exec(rest) ?? [];
    if (!step)
      throw new ShiftyardError("is not a path. Write it as the plan prints it, such as domain.cpu.cores.");
    rest = rest.slice(step.length);
    checkStep(path, entry);
    path.push(...(field ? keysFor(path, field, rest) : [step]));
  }
  return path;
}

function checkStep(path: Path, entry: string | undefined): void {
  const list = pathLabel(path);
  if (entry && !isKeyedList(path))
    throw new ShiftyardError(`${list} is no list whose entries have names. Name it as a whole.`);
  if (!entry && isKeyedList(path))
    throw new ShiftyardError(`${list} is a list. Write ${list}[*] for each entry, or ${list}[NAME] for one.`);
  if (entry && /^\[\d+\]$/.test(entry))
    throw new ShiftyardError(`entries go by name, not by number. Write ${list}[*] or ${list}[NAME].`);
}

function keysFor(parent: Path, field: string, rest: string): string[] {
  const group = oneOfIn(parent);
  // `binding` is both the plan's word for a NIC's binding and the field that names a plugin.
  if (group?.key === `(${field})` && rest !== ".name") return [group.key];
  return group?.has(field) ? [group.key, field] : [field];
}

/** The list that a path's `[*]` ranges over. The lists that make up a NIC or a disk count as one. */
export function rangeOf(path: Path): string | undefined {
  const index = path.indexOf(EACH);
  if (index < 0) return undefined;
  return getOrMake(RANGES, path, () => deviceAt(path)?.family.name ?? path.slice(0, index).join());
}

/** The places that a path stands for in this VM. It makes no entry of a list, and no entry of another kind. */
export function placesOf(path: Path, model: JsonObject): Path[] {
  const index = path.findIndex(isEntryKey);
  const places =
    index < 0
      ? [path]
      : keysOf(getAt(model, path.slice(0, index)))
          .filter((key) => standsFor(path[index] ?? "", key))
          .map((key) => path.with(index, key));
  const group = path.findIndex(isOneOfKey);
  const member = group < 0 ? undefined : path[group + 1];
  return member === undefined
    ? places
    : places.filter((place) =>
        keysOf(getAt(model, place.slice(0, group + 1))).every((key) => key === member),
      );
}

/** Whether a place is one that a rule's path stands for, or lies within such a one. */
export function covers(path: Path, place: Path): boolean {
  return path.every((step, index) =>
    isEntryKey(step) ? standsFor(step, place[index] ?? "") : step === place[index],
  );
}

/** Entries that share an identity are numbered from the second on. */
function standsFor(entry: string, key: string): boolean {
  return entry === EACH ? isEntryKey(key) : key === entry || key.startsWith(`${entry.slice(0, -1)}#`);
}

/** The fields in a value, where it is a map that only holds things. Otherwise the value itself. */
export function fieldsIn(path: Path, value: Json | undefined): [Path, Json | undefined][] {
  if (!isContainer(path) || (value !== undefined && !isObject(value))) return [[path, value]];
  return keysOf(value).flatMap((key) => fieldsIn([...path, key], value?.[key]));
}

/** The length of the shortest start of a path that the VM lacks, and that would mean something by being there. */
export function firstMissing(model: JsonObject, path: Path): number | undefined {
  let value: Json | undefined = model;
  for (const [index, key] of path.slice(0, -1).entries()) {
    if (value !== undefined && !isObject(value)) return index;
    value = child(value, key);
    if (value === undefined && !isOneOfKey(key) && !isContainer(path.slice(0, index + 1))) return index + 1;
  }
  return value === undefined || isObject(value) ? undefined : path.length - 1;
}
