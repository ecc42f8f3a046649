import { isObject, type Json, type JsonObject } from "../../../platform/json.ts";

export type Path = readonly string[];

/** A field of an object. Null counts as absent, and a label named `constructor` finds no prototype. */
export function child(value: Json | undefined, key: string): Json | undefined {
  return isObject(value) && Object.hasOwn(value, key) ? (value[key] ?? undefined) : undefined;
}

export function getAt(root: Json | undefined, path: Path): Json | undefined {
  return path.reduce(child, root);
}

/** A copy with one value set, or removed if undefined. What is off the path is shared, not copied. */
export function setAt(
  root: Json | undefined,
  [key = "", ...rest]: Path,
  value: Json | undefined,
): JsonObject {
  const copy = isObject(root) ? { ...root } : {};
  const below = child(copy, key);
  if (rest.length > 0 && value === undefined && below === undefined) return copy;
  const next = rest.length > 0 ? setAt(below, rest, value) : value;
  if (next === undefined) delete copy[key];
  else copy[key] = next;
  return copy;
}

/** A copy in which the key at this path stands before the first of `followers` that its map has. */
export function placeBefore(root: JsonObject, path: Path, followers: readonly string[]): JsonObject {
  if (followers.length === 0) return root;
  const parent = path.slice(0, -1);
  const entries = Object.entries(getAt(root, parent) ?? {}) as [string, Json][];
  const { own = [], others = [] } = Object.groupBy(entries, ([key]) =>
    key === path.at(-1) ? "own" : "others",
  );
  const index = others.findIndex(([key]) => followers.includes(key));
  return index < 0 ? root : setAt(root, parent, Object.fromEntries(others.toSpliced(index, 0, ...own)));
}

export function keysOf(value: Json | undefined): string[] {
  return isObject(value) ? Object.keys(value) : [];
}

/** The objects in a list, for reading one that may be absent or malformed. */
export function objectsIn(value: Json | undefined): JsonObject[] {
  return Array.isArray(value) ? value.filter(isObject) : [];
}

/** A copy with every string mapped, keys included. */
export function mapStrings(value: Json, map: (text: string) => Json): Json {
  if (typeof value === "string") return map(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, map));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [map(key), mapStrings(item, map)]));
}

/** Every value that has nothing under it, with its path. List items count by their index. */
export function* leaves(value: Json | undefined, path: Path = []): Generator<[Path, Json]> {
  if (value === undefined || value === null) return;
  const entries = typeof value === "object" ? Object.entries(value) : [];
  if (entries.length === 0) yield [path, value];
  for (const [key, item] of entries) yield* leaves(item, [...path, key]);
}

/** How many values `leaves` gives, at a fraction of the cost. */
export function countLeaves(value: Json): number {
  if (typeof value !== "object") return 1;
  return value === null
    ? 0
    : Object.values(value).reduce<number>((sum, item) => sum + countLeaves(item), 0) || 1;
}

/** The JSON merge patch (RFC 7386) that turns one object into another. */
export function mergePatch(from: JsonObject, to: JsonObject): JsonObject {
  const patch: JsonObject = {};
  for (const key of new Set([...Object.keys(from), ...Object.keys(to)])) {
    const [before, after] = [child(from, key), child(to, key)];
    if (before === after) continue;
    if (isObject(before) && isObject(after)) {
      const inner = mergePatch(before, after);
      if (Object.keys(inner).length > 0) patch[key] = inner;
    } else if (JSON.stringify(before) !== JSON.stringify(after)) {
      patch[key] = after ?? null;
    }
  }
  return patch;
}

/** A copy with a JSON merge patch applied. */
export function applyMergePatch(target: Json | undefined, patch: JsonObject): JsonObject {
  const result = isObject(target) ? { ...target } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = isObject(value) ? applyMergePatch(child(result, key), value) : value;
  }
  return result;
}

/** The value that a text holds as JSON, or else the text itself. */
export function asJson(text: string): Json {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return text;
  }
}
