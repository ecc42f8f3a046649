// The order in which guests are disturbed: canaries one by one, and then batches. The plan and the rollout both
// take it from here.
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";
import { isObservable, isRunning } from "../../vm/status.ts";
import { hasUnfinishedChange, restartMark, shouldWaitForReady } from "../one-vm/restarts.ts";
import type { VmPlan } from "../one-vm/vm-plan.ts";
import type { Peers } from "./peers.ts";

/** The VMs that go first come first. One that did not come back last time keeps a rerun from breaking others. */
const STANDINGS = ["unfinished", "observable", "ready", "notReady"] as const;

/** One VM's restart or live update. */
export interface Turn {
  vm: string;
  /** The changes that it puts to the test. */
  ids: string[];
  standing: (typeof STANDINGS)[number];
  restarts: boolean;
  /** It has neither a guest agent nor a readiness probe. */
  isBlind: boolean;
}

export interface Batch<T> {
  turns: T[];
  isCanary: boolean;
}

/** Undefined if the plan disturbs no guest. */
export function turnOf(vm: KubeObject, plan: VmPlan, restarts: boolean): Turn | undefined {
  const isUnfinished = plan.unsettled !== undefined || hasUnfinishedChange(vm);
  const resumes = restartMark(vm)?.state === "stuck" || (plan.restart.resumes && isUnfinished);
  if (!resumes && !restarts && !(isRunning(vm) && plan.impact.mayAct)) return undefined;
  const isBlind = !isObservable(vm) && !plan.undo?.signs.agent;
  const health = !shouldWaitForReady(vm) ? "notReady" : isBlind ? "ready" : "observable";
  const standing = isUnfinished || plan.undo?.failed ? "unfinished" : health;
  return { vm: keyOf(vm.metadata), ids: plan.tried?.map(({ id }) => id) ?? [], standing, restarts, isBlind };
}

export class Batches<T extends Turn> {
  /** The turns that are still to come. */
  queue: T[] = [];
  readonly #settings: { canary: number; batchSize: number };
  readonly #survivors = new Map<string, number>();

  constructor(settings: { canary: number; batchSize: number }) {
    this.#settings = settings;
  }

  add(turns: readonly T[]): void {
    this.queue = [...this.queue, ...turns].sort((a, b) => rankOf(a) - rankOf(b) || (a.vm < b.vm ? -1 : 1));
  }

  remove(turns: readonly T[]): void {
    const gone = new Set(turns);
    this.queue = this.queue.filter((turn) => !gone.has(turn));
  }

  /** Notes that a guest is healthy with these changes. */
  survived(ids: readonly string[]): void {
    for (const id of ids) this.#survivors.set(id, (this.#survivors.get(id) ?? 0) + 1);
  }

  /** Those of the changes that still need a canary. */
  untested(ids: readonly string[]): string[] {
    return ids.filter((id) => (this.#survivors.get(id) ?? 0) < this.#settings.canary);
  }

  needsCanary(turn: Turn): boolean {
    return turn.standing === "unfinished" || this.untested(turn.ids).length > 0;
  }

  /** Undefined if every turn that is left has to wait. */
  next(peers: Peers): Batch<T> | undefined {
    const canary = this.#nextCanary(peers);
    if (canary) return { turns: [canary], isCanary: true };
    const turns: T[] = [];
    for (const turn of this.queue) {
      if (turns.length === this.#settings.batchSize) break;
      if (!this.needsCanary(turn) && !whyWaiting(turn, peers, turns)) turns.push(turn);
    }
    return turns.length > 0 ? { turns, isCanary: false } : undefined;
  }

  /** Among the VMs of the best standing, the one that tests the most changes. */
  #nextCanary(peers: Peers): T | undefined {
    let best: T | undefined;
    for (const turn of this.queue) {
      if (best && rankOf(turn) > rankOf(best)) break;
      const isBetter = best
        ? this.untested(turn.ids).length > this.untested(best.ids).length
        : this.needsCanary(turn);
      if (isBetter && !whyWaiting(turn, peers)) best = turn;
    }
    return best;
  }
}

/** Why a turn cannot be taken now, together with these others. A live update takes no guest down. */
export function whyWaiting(turn: Turn, peers: Peers, others: readonly Turn[] = []): Reason | undefined {
  return turn.restarts ? peers.whyNotDown(turn.vm, restartedIn(others)) : undefined;
}

export function restartedIn(turns: readonly Turn[]): string[] {
  return turns.flatMap(({ vm, restarts }) => (restarts ? [vm] : []));
}

function rankOf({ standing }: Turn): number {
  return STANDINGS.indexOf(standing);
}
