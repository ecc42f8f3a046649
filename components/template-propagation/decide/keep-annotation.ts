import { ShiftyardError } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import { KEEP_ANNOTATION } from "../vm/annotations.ts";
import type { Move } from "../vm/change.ts";
import { entryKey, isEntryKey, isLabel, isOneOfKey, pathLabel } from "../vm/model/model.ts";
import { getAt, keysOf, leaves, type Path } from "../vm/model/tree.ts";

const MAX_KEEP_PATHS = 100;
/** More than the longest label key and the path to it. */
const MAX_PATH_LENGTH = 400;
const MAX_VALUES = 1000;

/** The paths of a `shiftyard/keep` annotation, written as the plan prints them or in full. */
export function parseKeepPaths(text = ""): string[] {
  const keepPaths = text.split(/[\s,]+/).filter(Boolean);
  // Ignoring some of them would change what the owner has pinned.
  if (keepPaths.length > MAX_KEEP_PATHS)
    throw new ShiftyardError(
      `its ${KEEP_ANNOTATION} has more than ${MAX_KEEP_PATHS} paths. Name their parents`,
    );
  return keepPaths.map((keepPath) =>
    keepPath
      .slice(0, MAX_PATH_LENGTH)
      .replace(/^["'[.]+|["']+\]?$/g, "")
      .replace(/^spec\.template\.spec\./, "")
      .replace(/^dataVolumeTemplates/, "spec.$&"),
  );
}

/** Whether `shiftyard/keep` names a path, or something above or below it. */
function isKeptByOwner(keepPaths: readonly string[], path: Path, live: JsonObject): boolean {
  return keepPaths.length > 0 && keepPaths.some(pins(path, live));
}

/** Like `isKeptByOwner`, but both ends of a moved field count if one does, or the VM would get neither or both. */
export function coveredBy(
  keepPaths: readonly string[],
  moves: readonly Move[],
  live: JsonObject,
): (path: Path) => boolean {
  const ends = moves
    .filter(({ from, to }) => [from, to].some((end) => isKeptByOwner(keepPaths, end, live)))
    .flatMap(({ from, to }) => [from.join(), to.join()]);
  return (path) => ends.includes(path.join()) || isKeptByOwner(keepPaths, path, live);
}

function pins(path: Path, live: JsonObject): (keepPath: string) => boolean {
  const top = path.slice(0, 3).join(".");
  const isAbove = (keepPath: string) => path[0] === "spec" && within(top, keepPath);
  // Label keys hold dots themselves, so `labels.app` is not above `labels.app.kubernetes.io/name`.
  if (isLabel(path)) {
    const label = pathLabel(path);
    const map = pathLabel(path.slice(0, -1));
    return (keepPath) => isAbove(keepPath) || keepPath === label || within(map, keepPath);
  }
  const labels = spellings(path, live);
  return (keepPath) =>
    isAbove(keepPath) || labels.some((label) => within(label, keepPath) || within(keepPath, label));
}

/** A path as the plan prints it, and as the VM's own YAML has it: with its names or indexes, and its fields. */
function spellings(path: Path, live: JsonObject): string[] {
  let spelt: Path[] = [[]];
  path.forEach((key, depth) => {
    const value = getAt(live, path.slice(0, depth + 1));
    const choices: Path[] = [[key]];
    if (isEntryKey(key)) {
      const index = keysOf(getAt(live, path.slice(0, depth))).indexOf(key);
      const name = getAt(value, ["name"]) ?? getAt(value, ["metadata", "name"]);
      if (index >= 0) choices.push([entryKey(String(index))], [entryKey(String(name))]);
    }
    if (isOneOfKey(key))
      choices.push(...(depth < path.length - 1 ? [[]] : keysOf(value).map((field) => [field])));
    spelt = spelt.flatMap((start) => choices.map((choice) => [...start, ...choice]));
  });
  return spelt.map(pathLabel);
}

/** Paths of `shiftyard/keep` that match nothing, which are most likely misspelt. */
export function unmatchedKeepPaths(
  keepPaths: readonly string[],
  live: JsonObject,
  template: JsonObject,
): string[] {
  let unmatched = [...keepPaths];
  for (const model of keepPaths.length > 0 ? [live, template] : []) {
    for (const [path] of [...leaves(model)].slice(0, MAX_VALUES)) {
      if (unmatched.length === 0) return [];
      const matches = pins(path, live);
      unmatched = unmatched.filter((keepPath) => !matches(keepPath));
    }
  }
  return unmatched;
}

/** Whether a path, as the plan prints it, is `outer` or lies below it. */
export function within(label: string, outer: string): boolean {
  return label.startsWith(outer) && /^($|[.[])/.test(label.slice(outer.length));
}
