// When to run although nothing has happened.

export const PERIOD_ANNOTATION = "ansible.operator-sdk/reconcile-period";

/** Whoever may edit a Template must not be able to keep the watcher running without pause. */
const MIN_SECONDS = 5;
const UNITS: Record<string, number> = { h: 3600, m: 60, s: 1, ms: 1e-3, us: 1e-6, µs: 1e-6, ns: 1e-9 };
const DURATION_PART = /(\d+(?:\.\d*)?|\.\d+)(h|ms|m|s|us|µs|ns)/gy;

/** The seconds of a Go duration, such as `1h30m`. Undefined if the text is not a duration. */
export function parseDuration(text: string): number | undefined {
  if (text === "0") return 0;
  const parts = [...text.matchAll(DURATION_PART)];
  if (parts.length === 0 || parts.map(([part]) => part).join("") !== text) return undefined;
  return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNITS[unit] ?? 0), 0);
}

/**
 * A run covers every Template, so the shortest period wins. `periods` has each Template's own, or undefined
 * where it has none, and 0 asks for no resync.
 */
export function resyncSeconds(periods: readonly (number | undefined)[], fallback: number): number {
  const wanted = periods.length > 0 ? periods.map((period) => period ?? fallback) : [fallback];
  return Math.max(MIN_SECONDS, Math.min(...wanted.filter((seconds) => seconds > 0)));
}
