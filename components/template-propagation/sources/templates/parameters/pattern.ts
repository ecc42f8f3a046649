// Substitution run backwards: which values turn a template's text into a VM's? The text can come from a
// VM's owner, so this builds no regular expression from it, and finds each reading in linear time.
import type { Json } from "../../../../platform/json.ts";
import type { Budget } from "../../../vm/budget.ts";
import { parseQuantity } from "../../../vm/model/quantity.ts";
import { JSON_REFERENCE, TEXT_REFERENCE, type Values } from "./substitute.ts";

export interface Matching {
  isParameter(name: string): boolean;
  /** Values that are settled. */
  known?: Values | undefined;
  /** Whether a value that stands among other text may have line breaks. By default none may. */
  isMultiLine?: ((name: string) => boolean) | undefined;
  /** Without one, the search ends at the first split that does not fit. */
  budget?: Budget;
}

/** Each set of values with which `pattern` gives `actual`. `${A}.${B}` reads "a.b.c" in two ways. */
export function* readingsOf(pattern: string, actual: Json, matching: Matching): Generator<Values> {
  const { isParameter, known, isMultiLine, budget } = matching;
  const whole = JSON_REFERENCE.exec(pattern)?.[1];
  if (whole && isParameter(whole)) {
    yield new Map([[whole, typeof actual === "string" ? actual : JSON.stringify(actual)]]);
    return;
  }
  // The API server may turn the quantity "2" into a number.
  if (typeof actual !== "string" && typeof actual !== "number") return;
  const text = inUnitOf(pattern, String(actual));
  if (budget?.spend(100 + pattern.length + text.length) === false) return;

  const settled = new Map<string, string>();
  const literals = [""];
  const names: string[] = [];
  // Splitting on a pattern with one group leaves the names at the odd places.
  pattern.split(TEXT_REFERENCE).forEach((part, index) => {
    const isName = index % 2 === 1;
    const value = isName && isParameter(part) ? known?.get(part) : isName ? `\${${part}}` : part;
    if (value === undefined) {
      names.push(part);
      literals.push("");
    } else {
      if (isName && isParameter(part)) settled.set(part, value);
      literals[literals.length - 1] += value;
    }
  });
  const isWholeText = names.length === 1 && pattern === `\${${names[0]}}`;
  for (const values of splits(text, literals)) {
    const reading = new Map(settled);
    const fits = names.every((name, index) => {
      const value = values[index] ?? "";
      const agrees = (reading.get(name) ?? value) === value;
      reading.set(name, value);
      return agrees && (isWholeText || !value.includes("\n") || isMultiLine?.(name));
    });
    if (fits) yield reading;
    if (budget ? !budget.spend(100 + names.length ** 2 + text.length) : !fits) return;
  }
}

export function fitsPattern(pattern: string, text: string): boolean {
  return !readingsOf(pattern, text, { isParameter: () => true }).next().done;
}

// KubeVirt stores `${SIZE}Mi` as 4Gi when SIZE is 4096.
function inUnitOf(pattern: string, text: string): string {
  const unit = /^\$\{\w+\}([mkMGT]|[KMGT]i)$/.exec(pattern)?.[1];
  const amount = unit && !text.endsWith(unit) ? parseQuantity(text) : undefined;
  return amount ? `${Number((amount / (parseQuantity(`1${unit}`) ?? 1)).toPrecision(15))}${unit}` : text;
}

/** The texts between the literals, for each way in which the literals can lie in `text`. */
function* splits(text: string, literals: string[]): Generator<string[]> {
  const [first = "", ...inner] = literals;
  const last = inner.pop();
  if (last === undefined) return yield* text === first ? [[]] : [];
  if (text.length < first.length + last.length || !text.startsWith(first) || !text.endsWith(last)) return;
  const middle = text.slice(first.length, text.length - last.length);
  if (inner.length === 0) return yield* [[middle]];
  // The last place for each literal that leaves room for the rest, so that the search meets no dead end.
  const latest: number[] = [];
  for (const literal of inner.toReversed()) {
    const room = (latest[0] ?? middle.length) - literal.length;
    const start = room < 0 ? -1 : middle.lastIndexOf(literal, room);
    if (start < 0) return;
    latest.unshift(start);
  }
  function* from(index: number, start: number): Generator<string[]> {
    const literal = inner[index];
    if (literal === undefined) return yield* [[middle.slice(start)]];
    for (let at = start - 1; at < (latest[index] ?? 0);) {
      at = middle.indexOf(literal, at + 1);
      for (const rest of from(index + 1, at + literal.length)) yield [middle.slice(start, at), ...rest];
    }
  }
  yield* from(0, 0);
}
