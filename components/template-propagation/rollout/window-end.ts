// When a rollout must stop disturbing guests.
import type { VmPlan } from "../plan/one-vm/vm-plan.ts";

/** A write that could get the guest evicted unless a restart follows needs room for that restart. */
const URGENT_WRITE_MS = 60_000;
const URGENT_RESTART_MS = 30_000;

/** Keeps a request from being sent, or sent again. */
export class WindowClosed extends Error {}

export class WindowEnd {
  /** Its place in the config. */
  readonly name: string;
  readonly #closes: number;

  constructor(closes = Infinity, name = "") {
    this.name = name;
    this.#closes = closes;
  }

  get hasPassed(): boolean {
    return Date.now() >= this.#closes;
  }

  get isNear(): boolean {
    return Date.now() + URGENT_WRITE_MS >= this.#closes;
  }

  /** Whether it is too late to begin what this plan does to a running guest. */
  hasPassedFor({ impact }: VmPlan): boolean {
    return Date.now() + (impact.restart === "urgent" ? URGENT_WRITE_MS : 0) >= this.#closes;
  }

  /** Whether the restart that must follow this plan's write can wait no longer for KubeVirt. */
  mustRestartBeforeClose({ impact }: VmPlan): boolean {
    return impact.restart === "urgent" && Date.now() + URGENT_RESTART_MS >= this.#closes;
  }
}
