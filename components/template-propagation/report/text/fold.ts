/** Pulumi indents a message by four, which makes 100 columns. */
export const WIDTH = 96;

/** Breaks a long line between words. What follows is indented, and a word that is too long stays whole. */
export function fold(line: string, indent = line.search(/\S|$/) + 4): string[] {
  const lines: string[] = [];
  let rest = line;
  while (rest.length > WIDTH) {
    const last = rest.lastIndexOf(" ", WIDTH);
    const cut = last > indent ? last : rest.indexOf(" ", WIDTH);
    if (cut < 0) break;
    lines.push(rest.slice(0, cut).trimEnd());
    rest = " ".repeat(indent) + rest.slice(cut).trimStart();
  }
  return [...lines, rest];
}
