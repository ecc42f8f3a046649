// Nothing records the parameter values that a VM was made with. They are recovered from the VM itself.
import type { Json } from "../../../../platform/json.ts";
import { Budget } from "../../../vm/budget.ts";
import { child, keysOf, type Path } from "../../../vm/model/tree.ts";
import { isDropped } from "../../../vm/model/zero-values.ts";
import { defaultsOf, type Parameters, type ParameterUse, sameParameter } from "./parameters.ts";
import { readingsOf } from "./pattern.ts";
import { references, substitute, type Values } from "./substitute.ts";

const LIMITS = { readings: 256, steps: 4_000_000 };

export interface Recovered {
  /** The sets of values that could have made the VM. Nearly always there is one. */
  readings: [Values, ...Values[]];
  /** Parameters whose uses disagree, as after an edit, a rename or a clone. */
  disputed: Set<string>;
  /** Parameters in a text that cannot be read, so that the VM may have a value other than the default. */
  unreadable: Set<string>;
  /**
   * Parameters whose value could also be an owner's edit: it has line breaks, or it is empty and so left
   * no field. Either way it is right where it stands, but perhaps nowhere else.
   */
  inPlaceOnly: Set<string>;
}

/** `isMultiLine` says whose values may have line breaks. After any other, further lines are an edit. */
export function recover(
  uses: readonly ParameterUse[],
  live: Json | undefined,
  parameters: Parameters,
  isMultiLine: (name: string) => boolean = () => false,
): Recovered {
  const reader = new Reader(live, parameters, isMultiLine);
  const { values, disputed, open } = vote(uses, reader, parameters);
  const result: Recovered = { readings: [values], disputed, unreadable: new Set(), inPlaceOnly: new Set() };
  const misfits = open.filter((use) => !addReadings(result, use, reader));
  for (const use of misfits) markUnreadable(result, use, reader, parameters);
  for (const use of misfits) readDropped(result, use, reader, parameters);
  return result;
}

/**
 * Each use that reads in one way, on one line, votes for a value. The VM's name outvotes everything, and a
 * tie goes to the default. `open` are the other uses.
 */
function vote(uses: readonly ParameterUse[], reader: Reader, parameters: Parameters) {
  const defaults = defaultsOf(parameters);
  const votes = new Map<string, Map<string, number>>();
  const winners = () =>
    new Map([...votes].map(([name, counts]) => [name, winner(counts, defaults.get(name))]));
  const votesOn = (use: ParameterUse, known?: Values): boolean => {
    const [reading, other] = reader.read(use, { known, limit: 2 });
    if (!reading || other || reader.exhausted) return false;
    const weight = /^metadata,name(space)?$/.test(use.path.join()) ? Infinity : 1;
    for (const [name, value] of reading) {
      const counts = votes.get(name) ?? new Map<string, number>();
      const spelling = [...counts.keys()].find((each) => sameParameter(each, value)) ?? value;
      votes.set(name, counts.set(spelling, (counts.get(spelling) ?? 0) + weight));
    }
    return true;
  };
  let open = uses.filter((use) => !votesOn(use));
  if (open.length > 0) {
    const known = winners();
    // A text that the defaults alone would give was made with them. A default for only a part proves nothing.
    const withDefaults = new Map([...defaults, ...known]);
    const isSettled = (use: ParameterUse) => reader.namesIn(use).every((name) => withDefaults.has(name));
    open = open.filter((use) => !votesOn(use, known) && !(isSettled(use) && votesOn(use, withDefaults)));
  }
  const disputed = new Set([...votes].flatMap(([name, counts]) => (counts.size > 1 ? [name] : [])));
  return { values: winners(), disputed, open };
}

function winner(counts: Map<string, number>, fallback: string | undefined): string {
  const score = ([value, votes]: [string, number]) => votes + (sameParameter(value, fallback) ? 0.5 : 0);
  return [...counts].reduce((best, entry) => (score(entry) > score(best) ? entry : best))[0];
}

/** Extends each reading by every way to read one more use, and drops those that it rules out. */
function addReadings(result: Recovered, use: ParameterUse, reader: Reader): boolean {
  const readings: Values[] = [];
  for (const known of result.readings) {
    const limit = LIMITS.readings - readings.length;
    for (const reading of reader.read(use, { known, limit, multiLine: true })) {
      readings.push(new Map([...known, ...reading]));
      for (const [name, value] of reading)
        if (!known.has(name) && value.includes("\n")) result.inPlaceOnly.add(name);
    }
  }
  const [first, ...others] = readings;
  if (!first) return false;
  if (readings.length === LIMITS.readings || reader.exhausted)
    for (const name of reader.namesIn(use)) if (!result.readings[0].has(name)) result.unreadable.add(name);
  result.readings = [first, ...others];
  return true;
}

/** In a text that its owner has edited, a default counts only if its line is still there. */
function markUnreadable(result: Recovered, use: ParameterUse, reader: Reader, parameters: Parameters): void {
  const [values] = result.readings;
  const missing = new Set(reader.namesIn(use).filter((name) => !values.has(name)));
  const actual = reader.valueAt(use.path);
  if (missing.size === 0 || actual === undefined) return;
  const lines = new Set(typeof actual === "string" ? actual.split("\n") : []);
  const withDefaults = new Map([...defaultsOf(parameters), ...values]);
  for (const line of use.pattern.split("\n")) {
    const names = references(line).filter((name) => missing.has(name));
    if (names.length > 0 && !lines.has(String(substitute(line, withDefaults))))
      for (const name of names) result.unreadable.add(name);
  }
}

/** A field that is only a parameter is absent if the value was "" or false, since KubeVirt drops those. */
function readDropped(result: Recovered, use: ParameterUse, reader: Reader, parameters: Parameters): void {
  const { path, pattern, isKey } = use;
  const [name = ""] = references(pattern);
  if (isKey || result.readings[0].has(name) || result.unreadable.has(name)) return;
  if (reader.valueAt(path) !== undefined || reader.valueAt(path.slice(0, -1)) === undefined) return;
  const fallback = parameters.get(name)?.value;
  const isFalse = pattern === `\${{${name}}}` && isDropped(path, false);
  // A parameter with no default is required or generated, and so never empty.
  const isEmpty = pattern === `\${${name}}` && isDropped(path, "") && fallback !== undefined;
  const zero = isFalse ? "false" : "";
  if (!(isFalse || isEmpty) || zero === fallback) return;
  const [first, ...others] = result.readings;
  const withZero = (reading: Values) => new Map(reading).set(name, zero);
  result.readings = [withZero(first), ...others.map(withZero)];
  result.inPlaceOnly.add(name);
}

/** Reads uses of parameters in one VM, within one budget. */
class Reader {
  readonly #live: Json | undefined;
  readonly #isParameter: (name: string) => boolean;
  readonly #isMultiLine: (name: string) => boolean;
  readonly #budget = new Budget(LIMITS.steps);

  constructor(live: Json | undefined, parameters: Parameters, isMultiLine: (name: string) => boolean) {
    this.#live = live;
    this.#isParameter = (name) => parameters.has(name);
    this.#isMultiLine = isMultiLine;
  }

  get exhausted(): boolean {
    return this.#budget.exhausted;
  }

  namesIn({ pattern }: ParameterUse): string[] {
    return references(pattern).filter(this.#isParameter);
  }

  valueAt(path: Path): Json | undefined {
    return path.reduce(
      (value, key) => (Array.isArray(value) ? value[Number(key)] : child(value, key)),
      this.#live,
    );
  }

  /** Up to `limit` readings. A pattern for a key must fit exactly one of the map's keys. */
  read(
    { path, pattern, isKey }: ParameterUse,
    { known, limit, multiLine }: { known: Values | undefined; limit: number; multiLine?: true },
  ): Values[] {
    const actual = this.valueAt(path);
    if (actual === undefined || limit === 0 || this.exhausted) return [];
    const budget = this.#budget;
    const matching = {
      isParameter: this.#isParameter,
      known,
      budget,
      isMultiLine: multiLine && this.#isMultiLine,
    };
    const take = (text: Json) => {
      const readings: Values[] = [];
      for (const reading of readingsOf(pattern, text, matching)) {
        if (!budget.spend(10 * (known?.size ?? 0)) || readings.push(reading) === limit) break;
      }
      return readings;
    };
    const [only = [], other] = (isKey ? keysOf(actual) : [actual])
      .map(take)
      .filter(({ length }) => length > 0);
    return other ? [] : only;
  }
}
