// Substitution run backwards: which values turn a template's text into a VM's? The text can come from a
// VM's owner, so this scans in linear time and builds no regular expression from it.
import type { Json } from "../../../platform/json.ts";
import { JSON_REFERENCE, TEXT_REFERENCE, type Values } from "./substitute.ts";

/**
 * The values that `pattern` needs to give `actual`, or undefined if there are none or several.
 * `guesses` settle a text that could be split in more than one way, such as `${A}-${B}`.
 */
export function matchPattern(
  pattern: string,
  actual: Json,
  isParameter: (name: string) => boolean,
  guesses: readonly Values[] = [],
): Map<string, string> | undefined {
  const whole = JSON_REFERENCE.exec(pattern)?.[1];
  if (whole && isParameter(whole)) {
    return new Map([[whole, typeof actual === "string" ? actual : JSON.stringify(actual)]]);
  }
  // The API server may turn the quantity "2" into a number.
  if (typeof actual !== "string" && typeof actual !== "number") return undefined;
  for (const known of [new Map<string, string>(), ...guesses]) {
    const found = matchText(pattern, String(actual), isParameter, known);
    if (found) return found;
  }
  return undefined;
}

function matchText(pattern: string, text: string, isParameter: (name: string) => boolean, known: Values) {
  const found = new Map<string, string>();
  const literals = [""];
  const names: string[] = [];
  // Splitting on a pattern with one group leaves the names at the odd places.
  pattern.split(TEXT_REFERENCE).forEach((part, index) => {
    const isName = index % 2 === 1;
    const value = isName && isParameter(part) ? known.get(part) : isName ? `\${${part}}` : part;
    if (value === undefined) {
      names.push(part);
      literals.push("");
    } else {
      if (isName && isParameter(part)) found.set(part, value);
      literals[literals.length - 1] += value;
    }
  });
  const values = onlySplit(text, literals);
  if (!values) return undefined;
  const embedded = literals.join("") !== "";
  for (const [index, name] of names.entries()) {
    const value = values[index] ?? "";
    // Lines that an owner added next to a parameter are an edit, not part of its value.
    if ((embedded && value.includes("\n")) || (found.get(name) ?? value) !== value) return undefined;
    found.set(name, value);
  }
  return found;
}

/** The texts between the literals, if they can lie in `text` in exactly one way. */
function onlySplit(text: string, literals: string[]): string[] | undefined {
  const [first = "", ...inner] = literals;
  const last = inner.pop();
  if (last === undefined) return text === first ? [] : undefined;
  if (text.length < first.length + last.length || !text.startsWith(first) || !text.endsWith(last))
    return undefined;
  const middle = text.slice(first.length, text.length - last.length);
  const values: string[] = [];
  const starts: number[] = [];
  let from = 0;
  for (const literal of inner) {
    const start = middle.indexOf(literal, from);
    if (start < 0) return undefined;
    values.push(middle.slice(from, start));
    starts.push(start);
    from = start + literal.length;
  }
  // The split is the only one if searching from the right finds the same places.
  let end = middle.length;
  for (const literal of inner.toReversed()) {
    end = middle.lastIndexOf(literal, end - literal.length);
    if (end !== starts.pop()) return undefined;
  }
  return [...values, middle.slice(from)];
}
