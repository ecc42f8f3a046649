/** "1 VM", "2 VMs". */
export function count(n: number, noun: string): string {
  return `${n} ${noun}${n === 1 ? "" : "s"}`;
}

/** "3 VMs written", "1 restarted": only the first has the noun, and counts of zero are left out. */
export function figures(noun: string, counts: readonly [n: number, what: string][]): string[] {
  return counts
    .filter(([n]) => n > 0)
    .map(([n, what], index) => `${index === 0 ? count(n, noun) : n} ${what}`);
}

/** The first few names, and an ellipsis if there are more. */
export function someOf(names: readonly string[], limit = 3): string {
  return [...names.slice(0, limit), ...(names.length > limit ? ["..."] : [])].join(", ");
}

/** Makes outside text safe for one line of a terminal: no control codes, and a bounded length. */
export function oneLine(text: string, limit = 300): string {
  const flat = text.slice(0, limit * 4).replace(/[\p{Cc}\p{Cf}\s]+/gu, " ");
  // Pulumi reads <{% ... %}> in a message as a colour directive.
  const plain = flat.replaceAll("<{%", "<{ %").trim();
  return plain.length > limit ? `${plain.slice(0, limit - 3)}...` : plain;
}

/** "1.5 GiB". */
export function gib(bytes: number): string {
  return `${Number((bytes / 2 ** 30).toFixed(2))} GiB`;
}
