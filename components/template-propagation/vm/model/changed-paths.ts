import type { Json, JsonObject } from "../../../platform/json.ts";
import type { Change } from "../change.ts";
import { sameAt } from "./equality.ts";
import { isDivisible, SPEC } from "./model.ts";
import { child, getAt, keysOf, type Path } from "./tree.ts";

/** Where the instance specs of two VMs differ. Both are models, and the paths are as fine as a merge's. */
export function changedPaths(a: JsonObject, b: JsonObject): Path[] {
  return below(SPEC, getAt(a, SPEC), getAt(b, SPEC));
}

function below(path: Path, a: Json | undefined, b: Json | undefined): Path[] {
  if (a === b || sameAt(path, a, b)) return [];
  if (!isDivisible(path, a, b)) return [path];
  const keys = new Set([...keysOf(a), ...keysOf(b)]);
  return [...keys].flatMap((key) => below([...path, key], child(a, key), child(b, key)));
}

/** Whether one of the paths is this one, or lies above or below it. */
export function overlaps(paths: readonly Path[], path: Path): boolean {
  return paths.some((other) => other.every((key, index) => index >= path.length || key === path[index]));
}

/** The same places, with the values on both sides. */
export function changesBetween(a: JsonObject, b: JsonObject, paths = changedPaths(a, b)): Change[] {
  return paths.map((path) => ({ path, live: getAt(a, path), desired: getAt(b, path) }));
}
