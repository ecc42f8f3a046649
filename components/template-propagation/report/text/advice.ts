// Remedies, laid out for a terminal.
import { fold, WIDTH } from "./fold.ts";

/** Where the command or the config that a remedy ends with begins. */
const PASTED = /(?<=^|: )(?:oc |\{ )/;

/** The first remedy follows an arrow, and the others an "or". What is to be pasted stays fit for it. */
export function adviceLines(remedies: readonly string[], indent = 0): string[] {
  const under = " ".repeat(indent + 3);
  return remedies.flatMap((remedy, index) => {
    const lead = `${" ".repeat(indent)}${index === 0 ? "->" : "or"} `;
    const start = remedy.search(PASTED);
    if (start < 0 || lead.length + remedy.length <= WIDTH) return fold(lead + remedy, under.length);
    if (start === 0) return pastedLines(lead, remedy);
    const words = fold(lead + remedy.slice(0, start).trimEnd(), under.length);
    return [...words, ...pastedLines(under, remedy.slice(start))];
  });
}

/** A long command goes on after a backslash. Config stays whole, since YAML minds how a next line is indented. */
function pastedLines(lead: string, pasted: string): string[] {
  if (!pasted.startsWith("oc ")) return [lead + pasted];
  return fold(lead + pasted, lead.length + 2).map((line, index, { length }) =>
    index < length - 1 ? `${line} \\` : line,
  );
}
