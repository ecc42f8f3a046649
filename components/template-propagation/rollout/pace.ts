// How many writes are under way at a time. A distant server needs many to keep it busy, and a busy one needs few.
import pLimit, { type LimitFunction } from "p-limit";
import { sum } from "../../platform/collections.ts";
import type { KubeApi } from "../../platform/kube/api.ts";

/** About this many writes may be waiting in the server. */
const WAITING = 8;

export class Pace {
  readonly limit: LimitFunction;
  readonly #ceiling: number;
  readonly #api: Pick<KubeApi, "throttled">;
  #throttled = 0;
  #fastestMs = Infinity;
  #round: number[] = [];

  constructor(ceiling: number, api: Pick<KubeApi, "throttled">) {
    this.#api = api;
    this.#ceiling = ceiling;
    this.limit = pLimit(Math.min(WAITING, ceiling));
  }

  /**
   * Takes the time of a write. What it took beyond the fastest one was spent waiting in the server's queues. So
   * the limit rises while the server keeps up, and falls back when it does not, or answers any request with 429.
   */
  observe(ms: number): void {
    this.#fastestMs = Math.min(this.#fastestMs, ms);
    if (this.#round.push(ms) < this.limit.concurrency) return;
    const meanMs = sum(this.#round) / this.#round.length;
    const moving = Math.floor((this.limit.concurrency * this.#fastestMs) / meanMs);
    const wasThrottled = this.#api.throttled > this.#throttled;
    this.limit.concurrency = Math.min(WAITING + (wasThrottled ? 0 : moving), this.#ceiling);
    this.#throttled = this.#api.throttled;
    this.#round = [];
  }
}
