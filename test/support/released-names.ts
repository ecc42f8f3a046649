import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";

/** The lines of a list in test/fixtures/. */
export const releasedNames = (list) =>
  readFileSync(join(import.meta.dirname, "../fixtures", list), "utf8")
    .trim()
    .split("\n");

/** This is no snapshot, because `vitest -u` would rewrite a snapshot to bless a name that has gone. */
export function expectReleasedNames(list, found) {
  const released = releasedNames(list);
  const gone = released.filter((name) => !found.includes(name));
  expect(gone, `Users rely on these names from test/fixtures/${list}. Bring them back`).toEqual([]);
  const unlisted = found.filter((name) => !released.includes(name));
  expect(unlisted, `These names are new. Add them to test/fixtures/${list}`).toEqual([]);
}
