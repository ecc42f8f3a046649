// When the next run is due. Times are milliseconds on a clock that the caller reads.
import { backoffMs } from "../../components/platform/backoff.ts";
import type { Trigger } from "./event-filter.ts";

/** A burst is over after this much quiet, or when it has lasted this long. */
const QUIET_MS = 750;
const MAX_BURST_MS = 10_000;
const BACKOFF = { firstMs: 2000, maxMs: 300_000 };

export class Schedule {
  readonly #waiting = new Map<string, Trigger>();
  #burst = { began: 0, latest: 0 };
  #lastRunEnded = 0;
  #failures = 0;

  /** Failed runs since the last good one. */
  get failures(): number {
    return this.#failures;
  }

  get backoffMs(): number {
    return backoffMs(this.#failures, BACKOFF);
  }

  add(trigger: Trigger, now: number): void {
    this.#burst = { began: this.#waiting.size > 0 ? this.#burst.began : now, latest: now };
    this.#waiting.set(trigger.reason, trigger);
  }

  /** When to `begin` the checks before a run, and when its burst of events has `settled`, so that it can update. */
  next(resyncMs: number): { begin: number; settled: number } {
    const { began, latest } = this.#burst;
    const timer = this.#lastRunEnded + (this.#failures > 0 ? this.backoffMs : resyncMs);
    // An edit of a Template may fix a failing run, so it cuts the backoff short, and so does the window's opening.
    // A new VM does not.
    const urgent = [...this.#waiting.values()].some(
      ({ cause }) => this.#failures === 0 || cause === "template" || cause === "window",
    );
    if (!urgent) return { begin: timer, settled: timer };
    return { begin: began, settled: Math.min(latest + QUIET_MS, began + MAX_BURST_MS) };
  }

  /** What the run that starts now is for. Whatever is added later gets a run of its own. */
  take(): Trigger[] {
    const triggers = [...this.#waiting.values()];
    this.#waiting.clear();
    const cause = this.#failures > 0 ? "retry" : "resync";
    return triggers.length > 0 ? triggers : [{ cause, reason: cause }];
  }

  ended(succeeded: boolean, now: number): void {
    this.#failures = succeeded ? 0 : this.#failures + 1;
    this.#lastRunEnded = now;
  }
}
