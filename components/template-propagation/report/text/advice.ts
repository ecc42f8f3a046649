// Remedies, laid out for a terminal.
import { fold } from "./fold.ts";

/** The first follows an arrow, and the others an "or". One that has lines of its own is pasted, and so not folded. */
export function adviceLines(remedies: readonly string[], indent = 0): string[] {
  const under = " ".repeat(indent + 3);
  return remedies.flatMap((remedy, index) => {
    const [first = "", ...rest] = `${" ".repeat(indent)}${index === 0 ? "->" : "or"} ${remedy}`.split("\n");
    return rest.length > 0 ? [first, ...rest.map((line) => under + line)] : fold(first, under.length);
  });
}
