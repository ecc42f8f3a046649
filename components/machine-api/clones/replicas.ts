import { sum } from "../../platform/collections.ts";
import { someOf } from "../../platform/text.ts";
import type { Clone } from "./clone.ts";

/** A component's `replicas` section. */
export interface ReplicaSettings {
  perSet?: number | undefined;
  total?: number | undefined;
  bySource: Record<string, number>;
}

export interface PlacedClone {
  source: string;
  zone: string;
}

/** The count that config gives each source's clone. A clone that it says nothing about is left out. */
export function configuredReplicas(
  clones: readonly PlacedClone[],
  { perSet, total, bySource }: ReplicaSettings,
): Map<string, number> {
  const fixed = new Map(Object.entries(bySource));
  const free = clones
    .filter(({ source }) => !fixed.has(source))
    .toSorted((a, b) => (a.source < b.source ? -1 : 1));
  const start = total === undefined ? perSet : 0;
  if (start === undefined) return fixed;
  const counts = new Map([...fixed, ...free.map(({ source }) => [source, start] as const)]);
  if (total === undefined || free.length === 0) return counts;

  const countOf = ({ source }: PlacedClone) => counts.get(source) ?? 0;
  const inZone = ({ zone }: PlacedClone) => sum(clones.filter((clone) => clone.zone === zone).map(countOf));
  // Each Machine in turn goes to the emptiest zone, so raising the total never shrinks a set.
  for (let assigned = sum(clones.map(countOf)); assigned < total; assigned++) {
    const next = free.reduce((best, clone) =>
      (inZone(clone) - inZone(best) || countOf(clone) - countOf(best)) < 0 ? clone : best,
    );
    counts.set(next.source, countOf(next) + 1);
  }
  return counts;
}

/** Why the `replicas` section at `path` does not fit the clones that it was applied to. */
export function countErrors(
  clones: readonly Clone[],
  { total, bySource }: ReplicaSettings,
  path: string,
): string[] {
  const cloned = clones.map(({ record }) => record.source);
  const unknown = Object.keys(bySource).filter((name) => !cloned.includes(name));
  const planned = sum(clones.map(({ replicas }) => replicas));
  if (unknown.length === 0 && clones.length > 0 && total !== undefined && planned !== total) {
    return [`${path}.total: ${total} cannot be met, as bySource adds up to ${planned}. Change one of them.`];
  }
  return unknown.map(
    (name) =>
      `${path}.bySource: ${name} is not the source of a clone. Use one of: ${someOf(cloned, 12) || "none"}.`,
  );
}
