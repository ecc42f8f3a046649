// Takes a write back, whichever source it came from. It compares the VM before and after that write with the VM as
// it is now, so that whatever someone else has changed since stays.
import { applyMergePatch, isObject, type Json, type JsonObject } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { type Matcher, MATCHERS } from "../../kubevirt/instancetypes/expand.ts";
import { pinOf, revisionNamePath, withPinsSettled } from "../../sources/instancetypes/pins.ts";
import {
  CHANGES_ANNOTATION,
  RESTART_ANNOTATION,
  REVISIONS_ANNOTATION,
  UNDO_ANNOTATION,
} from "../../vm/annotations.ts";
import { sameAt, sameEffect } from "../../vm/model/equality.ts";
import { fromModel, isDivisible, isEntryKey, isIndivisible, toModel } from "../../vm/model/model.ts";
import { mergeableParts } from "../../vm/model/parts.ts";
import { child, getAt, keysOf, mergePatch, type Path, setAt } from "../../vm/model/tree.ts";

type Value = Json | undefined;

/** One write, or several in a row. */
export interface Reversible {
  before: JsonObject;
  /** The merge patch that leads on from `before`. */
  patch: JsonObject;
  /** Moves to other revisions. They are kept apart, since KubeVirt takes a pin from the spec into the status. */
  pins: Partial<Record<Matcher, { from: string; to: string }>>;
}

/** What Shiftyard keeps up by other means. */
const NOT_ROLLED_BACK: Path[] = [
  ...[CHANGES_ANNOTATION, RESTART_ANNOTATION, REVISIONS_ANNOTATION, UNDO_ANNOTATION].map((key) => [
    "metadata",
    "annotations",
    key,
  ]),
  ...MATCHERS.map(revisionNamePath),
];

/** The write of `patch` to a VM, joined with `earlier` ones. */
export function reversible(vm: KubeObject, patch: JsonObject, earlier?: Reversible): Reversible {
  const parts = mergeableParts(vm);
  const before = ownParts(earlier ? rolledBack(earlier, parts) : parts);
  const pins = { ...earlier?.pins };
  for (const matcher of MATCHERS) {
    const to = getAt(patch, revisionNamePath(matcher));
    const from = pins[matcher]?.from ?? pinOf(vm, matcher)?.name;
    if (from && typeof to === "string") pins[matcher] = { from, to };
  }
  return { before, patch: mergePatch(before, ownParts(applyMergePatch(parts, patch))), pins };
}

/** The merge patch that takes the write back. Undefined if nothing of it is left on the VM. */
export function rollbackPatch(write: Reversible, vm: KubeObject): JsonObject | undefined {
  const parts = mergeableParts(vm);
  // The model orders the fields of a list's entries in its own way, so both sides go through it.
  let patch = mergePatch(fromModel(toModel(parts)), rolledBack(write, parts));
  for (const matcher of MATCHERS) {
    const { from, to } = write.pins[matcher] ?? {};
    if (to && pinOf(vm, matcher)?.name === to) patch = setAt(patch, revisionNamePath(matcher), from);
    // KubeVirt refuses another name beside a revisionName that stays.
    else if (getAt(patch, ["spec", matcher, "name"])) patch = setAt(patch, revisionNamePath(matcher), null);
  }
  return keysOf(patch).length > 0 ? withPinsSettled(vm, patch) : undefined;
}

function ownParts(parts: JsonObject): JsonObject {
  return NOT_ROLLED_BACK.reduce((rest, path) => setAt(rest, path, undefined), parts);
}

function rolledBack({ before, patch }: Reversible, parts: JsonObject): JsonObject {
  const after = applyMergePatch(before, patch);
  return fromModel(takeBack([], toModel(before), toModel(after), toModel(parts)) as JsonObject);
}

function takeBack(path: Path, before: Value, after: Value, live: Value): Value {
  if (sameAt(path, before, after)) return live;
  // What an owner has put into a new map stays. A new entry of a list goes as a whole.
  if (!isDivisible(path, before ?? (isEntryKey(path.at(-1) ?? "") ? undefined : {}), after, live)) {
    const isAsWritten =
      sameEffect(path, after, live) || (before === undefined && extendsValue(path, after, live));
    return isAsWritten ? before : live;
  }
  // A list's order can decide which disk boots, so an entry that comes back takes its old place.
  const returns = keysOf(before).some((key) => child(after, key) === undefined);
  const keys = new Set([...(returns ? keysOf(before) : []), ...keysOf(live), ...keysOf(before)]);
  const entries = [...keys].flatMap((key) => {
    const value = takeBack([...path, key], child(before, key), child(after, key), child(live, key));
    return value === undefined ? [] : [[key, value] as const];
  });
  return entries.length === 0 && before === undefined ? undefined : Object.fromEntries(entries);
}

/** Webhooks complete what is added, such as a new NIC with its MAC address. */
function extendsValue(path: Path, written: Value, live: Value): boolean {
  if (!isObject(written) || !isObject(live) || isIndivisible(path)) return sameAt(path, written, live);
  return keysOf(written).every((key) => extendsValue([...path, key], child(written, key), child(live, key)));
}
