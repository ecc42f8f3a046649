// Nothing records the parameter values that a VM was made with. They are recovered from the VM itself.
import { isObject, type Json, type JsonObject } from "../../../platform/json.ts";
import type { Parameter } from "../../sources/template-vm.ts";
import { equal } from "../model/equality.ts";
import { isEntryKey, shapeOf } from "../model/model.ts";
import { matchPattern } from "./pattern.ts";
import { sameQuantity } from "../model/quantity.ts";
import { asJson, references, type Values } from "./substitute.ts";
import { getAt, keysOf, type Path } from "../model/tree.ts";

export type Parameters = ReadonlyMap<string, Parameter>;

/** A place where a Template's VM uses parameters: the text at a path, or a key of the map there. */
export interface ParameterUse {
  path: Path;
  pattern: string;
  isKey: boolean;
}

export function parameterUses(
  value: Json | undefined,
  parameters: Parameters,
  path: Path = [],
): ParameterUse[] {
  const uses = (text: string) => references(text).some((name) => parameters.has(name));
  if (typeof value === "string") return uses(value) ? [{ path, pattern: value, isKey: false }] : [];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    !isEntryKey(key) && uses(key)
      ? [{ path, pattern: key, isKey: true }]
      : parameterUses(item, parameters, [...path, key]),
  );
}

const IDENTITY = /^(metadata\.(name|namespace)|domain\.firmware\.(uuid|serial)|.*\.macAddress)$/;

/** Parameters in a VM's name, UUID or MACs. They keep their value, whatever becomes of their default. */
export function identityParameters(uses: readonly ParameterUse[]): Set<string> {
  return new Set(
    uses.filter(({ path }) => IDENTITY.test(shapeOf(path))).flatMap(({ pattern }) => references(pattern)),
  );
}

export function defaultsOf(parameters: Parameters): Map<string, string> {
  return new Map(
    [...parameters].flatMap(([name, { value }]) => (value === undefined ? [] : [[name, value]])),
  );
}

export function sameValue(a: string, b: string | undefined): boolean {
  if (b === undefined) return false;
  // With a unit it is a quantity. Bare numbers may be versions, and 8.1 is not 8.10.
  return (
    a === b ||
    ([a, b].some((text) => /[a-zA-Z]$/.test(text)) && sameQuantity(a, b)) ||
    (/^[[{]/.test(a) && equal(asJson(a), asJson(b)))
  );
}

export interface Recovered {
  values: Map<string, string>;
  /** Parameters whose uses disagree, as after an edit, a rename or a clone. */
  disputed: Set<string>;
}

/**
 * Reads the parameters' values from a VM. Each use of a parameter votes for a value. The VM's name outvotes
 * everything, and a tie goes to the default.
 */
export function recover(
  uses: readonly ParameterUse[],
  live: Json | undefined,
  parameters: Parameters,
): Recovered {
  const defaults = defaultsOf(parameters);
  const votes = new Map<string, Map<string, number>>();
  const winners = () =>
    new Map([...votes].map(([name, counts]) => [name, winner(counts, defaults.get(name))]));
  const vote = (use: ParameterUse, guesses: Values[]): boolean => {
    const found = matchUse(use, live, parameters, guesses);
    const weight = /^metadata,name(space)?$/.test(use.path.join()) ? Infinity : 1;
    for (const [name, value] of found ?? []) {
      const counts = votes.get(name) ?? new Map<string, number>();
      const spelling = [...counts.keys()].find((known) => sameValue(known, value)) ?? value;
      votes.set(name, counts.set(spelling, (counts.get(spelling) ?? 0) + weight));
    }
    return found !== undefined;
  };
  const unclear = uses.filter((use) => !vote(use, []));
  if (unclear.length > 0) {
    const known = winners();
    for (const use of unclear) vote(use, [known, new Map([...defaults, ...known])]);
  }
  return {
    values: winners(),
    disputed: new Set([...votes].flatMap(([name, counts]) => (counts.size > 1 ? [name] : []))),
  };
}

function winner(counts: Map<string, number>, fallback: string | undefined): string {
  const score = ([value, votes]: [string, number]) => votes + (sameValue(value, fallback) ? 0.5 : 0);
  return [...counts].reduce((best, entry) => (score(entry) > score(best) ? entry : best))[0];
}

function matchUse(
  { path, pattern, isKey }: ParameterUse,
  live: Json | undefined,
  parameters: Parameters,
  guesses: Values[],
) {
  const actual = path.reduce<Json | undefined>(
    (value, key) => (Array.isArray(value) ? value[Number(key)] : getAt(value, [key])),
    live,
  );
  if (actual === undefined) return undefined;
  const match = (text: Json) => matchPattern(pattern, text, (name) => parameters.has(name), guesses);
  if (!isKey) return match(actual);
  const matches = isObject(actual) ? keysOf(actual as JsonObject).flatMap((key) => match(key) ?? []) : [];
  return matches.length === 1 ? matches[0] : undefined;
}

/** A VM's values for its base, and for the template now. A missing name has no known value. */
export interface Bindings {
  before: Map<string, string>;
  after: Map<string, string>;
  /** Values that the VM's owner chose, which a template must not silently drop. */
  chosen: Set<string>;
}

/** A VM that had a parameter's old default follows the new one. Any other value stays. */
export function bind(
  recovered: Values,
  old: Parameters,
  now: Parameters,
  identity: ReadonlySet<string>,
): Bindings {
  const before = new Map([...defaultsOf(old), ...recovered]);
  const after = defaultsOf(now);
  const chosen = new Set<string>();
  for (const [name, value] of before) {
    const hadDefault = sameValue(value, old.get(name)?.value) && !identity.has(name);
    if (now.has(name) && !(hadDefault && after.has(name))) after.set(name, value);
    if (!hadDefault && !identity.has(name) && !old.get(name)?.generated) chosen.add(name);
  }
  return { before, after, chosen };
}
