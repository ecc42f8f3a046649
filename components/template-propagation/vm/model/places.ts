// Changes many places of an object in one pass. Each VM is reshaped several times while it is planned, and a
// `setAt` for each place would copy the objects above it again and again.
import { isObject, type Json, type JsonObject } from "../../../platform/json.ts";
import { child, type Path } from "./tree.ts";

/** A place, which begins with its path. None lies below another. */
type Place = readonly [Path, ...unknown[]];

export type Places<T> = ({ key: string; place: T } | { key: string; below: Places<T> })[];

export function indexPlaces<T extends Place>(places: readonly T[], depth = 0): Places<T> {
  return [...Map.groupBy(places, ([path]) => path[depth] ?? "")].map(([key, group]) => {
    const place = group.find(([path]) => path.length === depth + 1);
    return place ? { key, place } : { key, below: indexPlaces(group, depth + 1) };
  });
}

/** A copy with the value mapped at each place that has one. What stays the same is shared, not copied. */
export function mapPlaces<T>(
  root: JsonObject,
  places: Places<T>,
  map: (value: Json, place: T) => Json,
): JsonObject {
  let copy: JsonObject | undefined;
  for (const each of places) {
    const value = child(root, each.key);
    if (value === undefined) continue;
    const next =
      "place" in each ? map(value, each.place) : isObject(value) ? mapPlaces(value, each.below, map) : value;
    if (next !== value) (copy ??= { ...root })[each.key] = next;
  }
  return copy ?? root;
}
