// `--timeout`. Callers of the functions pass `AbortSignal.timeout()` as their signal.
import { InvalidArgumentError } from "commander";

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000 };
const WEEK_MS = 7 * 24 * 3_600_000;

export function milliseconds(value: string): number {
  const [, amount, unit = ""] = /^(\d+)([smh])$/.exec(value) ?? [];
  const ms = Number(amount) * (UNIT_MS[unit] ?? NaN);
  if (ms > 0 && ms <= WEEK_MS) return ms;
  throw new InvalidArgumentError("Give a time with its unit, such as 90s, 45m or 2h, of at most a week.");
}

export function withTimeout(signal: AbortSignal, ms: number | undefined): AbortSignal {
  if (ms === undefined) return signal;
  const timeout = new AbortController();
  const stop = () => {
    process.stderr.write("Stopping, because the time of --timeout is up.\n");
    timeout.abort();
  };
  setTimeout(stop, ms).unref();
  return AbortSignal.any([signal, timeout.signal]);
}
