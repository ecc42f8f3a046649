// What preview tells of the Machines that a run changes or replaces, in words and as data.
import { describeBudget, blockingBudgets } from "../../machine-api/rollout/budgets.ts";
import { hasTaint, isSameTaint, type NodeChange } from "../../machine-api/rollout/in-place.ts";
import { hasFailed } from "../../machine-api/objects.ts";
import { localTime } from "../../platform/config/window.ts";
import { Finding } from "../../platform/findings.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { Deletion } from "../../platform/run-report.ts";
import { count, oneLine } from "../../platform/text.ts";
import { describeReason } from "./outdated.ts";
import type { PoolUpdate } from "./plan-update.ts";

export function replacementLines({ replaced, surplus }: PoolUpdate): string[] {
  return [
    ...replaced.map(({ set, machine, reasons }) => {
      const why = [...(hasFailed(machine) ? ["it failed"] : []), ...reasons.map(describeReason)].join("; ");
      const what = machine.node
        ? `Node ${machine.node.name}: drained and`
        : `Machine ${machine.metadata.name}:`;
      return `  - ${what} replaced (${why}),\n      in ${set}`;
    }),
    ...surplus.map(
      ({ set, machine: { node, metadata } }) =>
        `  - ${node ? `Node ${node.name}: drained and` : `Machine ${metadata.name}:`} deleted, from ${set} (left by a rollout)`,
    ),
  ];
}

export function updateLines({ pool, order, waiting }: PoolUpdate): string[] {
  const lines = (order?.changes ?? []).map(
    (change) =>
      `  ~ ${pool}: ${count(change.machines.length, "Machine")} changed in place (${keysOf(change)})`,
  );
  if (waiting) {
    lines.push(
      `    ${pool}: ${count(waiting.machines.length, "outdated Machine")} left for the window, which opens ${localTime(waiting.opens, waiting.timeZone)}`,
    );
  }
  return lines;
}

/** Only the keys, since a value may be a secret. */
function keysOf({ from, to }: NodeChange): string {
  const labels = Object.keys({ ...from.labels, ...to.labels })
    .filter((key) => from.labels[key] !== to.labels[key])
    .map((key) => `${key in to.labels ? "" : "no "}label ${key}`);
  const taints = [
    ...to.taints.filter((taint) => !hasTaint(from.taints, taint)).map(({ key }) => `taint ${key}`),
    ...from.taints
      .filter((old) => !to.taints.some((one) => isSameTaint(one, old)))
      .map(({ key }) => `no taint ${key}`),
  ];
  return oneLine([...labels, ...taints].join(", ")) || "the pool's labels and taints are put back";
}

export function drainedNodes(updates: readonly PoolUpdate[]): Deletion[] {
  const of = (action: Deletion["action"], machines: PoolUpdate["surplus"]) =>
    machines.flatMap(({ set, machine: { node } }): Deletion[] =>
      node ? [{ action, kind: "Node", name: node.name, from: set }] : [],
    );
  return updates.flatMap(({ replaced, surplus }) => [...of("replace", replaced), ...of("delete", surplus)]);
}

export async function checkBudgets(api: KubeApi, updates: readonly PoolUpdate[]): Promise<Finding[]> {
  const budgets = await blockingBudgets(
    api,
    drainedNodes(updates).map(({ name }) => name),
  );
  return budgets
    ? budgets.map(describeBudget).map(Finding.warning)
    : [
        Finding.note(
          "PodDisruptionBudgets or pods cannot be listed, so a drain may be blocked without warning.",
        ),
      ];
}
