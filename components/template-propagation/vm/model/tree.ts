import { deeperThan, isObject, type Json, type JsonObject, parseJson } from "../../../platform/json.ts";

export type Path = readonly string[];

/** No VM nests deeper. It keeps a tenant's JSON from overflowing the stack. */
export const MAX_DEPTH = 32;
/** A field of such a name breaks its object: JavaScript can no longer copy it, or turn it into text. */
export const RESERVED_FIELDS = ["__proto__", "toString"];

export function samePath(a: Path, b: Path): boolean {
  return a.length === b.length && a.every((key, index) => key === b[index]);
}

/** A field of an object. Null counts as absent, and a label named `constructor` finds no prototype. */
export function child(value: Json | undefined, key: string | undefined): Json | undefined {
  return key !== undefined && isObject(value) && Object.hasOwn(value, key)
    ? (value[key] ?? undefined)
    : undefined;
}

export function getAt(root: Json | undefined, path: Path): Json | undefined {
  let value = root;
  for (let depth = 0; depth < path.length && value !== undefined; depth++)
    value = child(value, path[depth] ?? "");
  return value;
}

/** A copy with one value set, or removed if undefined. What is off the path is shared, not copied. */
export function setAt(root: Json | undefined, path: Path, value: Json | undefined): JsonObject {
  return setFrom(0, root, path, value);
}

// This is the planner's hottest code. Slicing the path, or `delete`, would make it several times slower.
function setFrom(depth: number, root: Json | undefined, path: Path, value: Json | undefined): JsonObject {
  const map = isObject(root) ? root : {};
  const key = path[depth] ?? "";
  const below = child(map, key);
  const isLast = depth >= path.length - 1;
  if (!isLast && value === undefined && below === undefined) return { ...map };
  const next = isLast ? value : setFrom(depth + 1, below, path, value);
  if (next === undefined) {
    const { [key]: removed, ...rest } = map;
    return rest;
  }
  const copy = { ...map };
  copy[key] = next;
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
export function mapStrings(value: Json, map: (text: string, isKey: boolean) => Json): Json {
  if (typeof value === "string") return map(value, false);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, map));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [map(key, true), mapStrings(item, map)]),
  );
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
    const before = child(from, key);
    const after = child(to, key);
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

/** The value that a text holds as JSON. It is the text itself if it holds none, or none that a VM could. */
export function asJson(text: string): Json {
  const json = parseJson(text);
  return json === undefined || deeperThan(json, MAX_DEPTH) || reservedFieldIn(json) ? text : json;
}

export function reservedFieldIn(value: unknown): string | undefined {
  const text = JSON.stringify(value);
  return RESERVED_FIELDS.find((field) => text.includes(`{"${field}":`) || text.includes(`,"${field}":`));
}
