import type { JsonObject } from "../../platform/json.ts";
import type { HoldKind } from "../config/args.ts";
import { changedPaths } from "../vm/model/changed-paths.ts";
import { getAt } from "../vm/model/tree.ts";
import { holdsOn } from "./holds.ts";

/**
 * What must be in `allow` for a VM to go from one model to another. With the models that `expand` gives, this
 * puts a change of instancetype or preference under the same holds as a change of the fields themselves.
 */
export function holdsBetween(
  before: JsonObject,
  after: JsonObject,
  paths = changedPaths(before, after),
): HoldKind[] {
  const kinds = paths.flatMap((path) => {
    const [had, wanted] = [getAt(before, path), getAt(after, path)];
    const values = { was: had, had, live: had, now: wanted, wanted };
    return holdsOn(
      { path, basePath: path, ...values, edited: false, unknown: [], unclear: [] },
      before,
      after,
    );
  });
  return [...new Set(kinds)];
}
