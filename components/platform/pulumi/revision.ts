/**
 * The counter by which a resource asks the engine for an update. `check` raises it in each run that has work to
 * do, and `diff` compares it in place of that work.
 *
 * Comparing the work itself, or a hash of it, would cause one more update once it is done, and would miss the
 * same drift returning. A refresh also passes the last run's inputs again, so finished work would look pending.
 */
export function nextRevision(last: number | undefined, hasWork: boolean): number {
  return (last ?? 0) + (hasWork ? 1 : 0);
}
