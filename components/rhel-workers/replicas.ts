import type { Spec } from "./config/resolve.ts";

export interface Placed {
  source: string;
  zone: string;
}

/** The count that config gives each source's clone. A clone that it says nothing about is left out. */
export function configuredReplicas(
  clones: readonly Placed[],
  { perSet, total, bySource }: Spec["replicas"],
): Map<string, number> {
  const fixed = new Map(Object.entries(bySource));
  const free = clones
    .filter(({ source }) => !fixed.has(source))
    .toSorted((a, b) => (a.source < b.source ? -1 : 1));
  const start = total === undefined ? perSet : 0;
  if (start === undefined) return fixed;
  const counts = new Map([...fixed, ...free.map(({ source }) => [source, start] as const)]);
  if (total === undefined || free.length === 0) return counts;

  const countOf = ({ source }: Placed) => counts.get(source) ?? 0;
  const inZone = ({ zone }: Placed) => sum(clones.filter((clone) => clone.zone === zone).map(countOf));
  // Dealt one at a time, so a higher total never takes a Machine from any set.
  for (let dealt = sum(clones.map(countOf)); dealt < total; dealt++) {
    const next = free.reduce((best, clone) =>
      (inZone(clone) - inZone(best) || countOf(clone) - countOf(best)) < 0 ? clone : best,
    );
    counts.set(next.source, countOf(next) + 1);
  }
  return counts;
}

export function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
