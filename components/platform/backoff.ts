/** The pause before another attempt, which doubles with each failure in a row. The first failure is 1. */
export function backoffMs(failures: number, { firstMs = 100, maxMs = 5000 } = {}): number {
  return Math.min(maxMs, firstMs * 2 ** (failures - 1));
}
