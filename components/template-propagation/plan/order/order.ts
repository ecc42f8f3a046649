// The order of a run's restarts and live updates as the plan foretells it, should every guest come back.
import pLimit from "p-limit";
import type { KubeApi } from "../../../platform/kube/api.ts";
import type { RolloutSettings } from "../../config/resolve.ts";
import { told } from "../../vm/reasons/reasons.ts";
import type { UndoStore } from "../failures/undo.ts";
import type { RestartOrder } from "../types.ts";
import { Batches, restartedIn, type Turn, whyWaiting } from "./batches.ts";
import { Peers } from "./peers.ts";

/** Undefined if nothing is restarted. */
export async function planOrder(
  api: KubeApi,
  rollout: RolloutSettings,
  turns: readonly Turn[],
  store: UndoStore,
): Promise<RestartOrder | undefined> {
  const restarted = restartedIn(turns);
  if (restarted.length === 0) return undefined;
  const peers = new Peers(api, rollout.separateBy, store);
  for (let unread; (unread = peers.unread(restarted)).length > 0;)
    await pLimit(rollout.concurrency).map(unread, (namespace) => peers.read(namespace));

  const batches = new Batches<Turn>(rollout);
  batches.add(turns);
  const steps: RestartOrder["batches"] = [];
  for (let batch; (batch = batches.next(peers));) {
    batches.remove(batch.turns);
    for (const { ids, standing } of batch.turns) if (standing !== "notReady") batches.survived(ids);
    steps.push({ canary: batch.isCanary, vms: batch.turns.map(({ vm }) => vm) });
  }
  return {
    batches: steps,
    waiting: batches.queue.map((turn) => ({
      vm: turn.vm,
      ...told(whyWaiting(turn, peers) ?? { kind: "noCanary" }),
    })),
    unobservable: restartedIn(turns.filter(({ isBlind }) => isBlind)).sort(),
    budgetsUnreadIn: [...peers.withoutBudgets].sort(),
  };
}
