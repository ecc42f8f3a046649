// What is wrong with the Machines of a set, as data for `shiftyard status` and `drift`.
import { oneLine } from "../platform/text.ts";
import { hasFailed, type Machine } from "./objects.ts";

export interface MachineProblem {
  machine: string;
  kind: "failed" | "notReady" | "nodeDeleted" | "outdated";
  /** For people. */
  reason: string;
}

/** A Machine that has yet to join has none. */
export function healthProblemOf(machine: Machine): MachineProblem | undefined {
  const { metadata, status, node } = machine;
  const problem = (kind: MachineProblem["kind"], reason: string) => ({
    machine: metadata.name,
    kind,
    reason,
  });
  if (hasFailed(machine))
    return problem("failed", oneLine(status?.errorMessage ?? status?.errorReason ?? "it gives no reason"));
  if (node?.ready === false) return problem("notReady", `its Node ${node.name} is not Ready`);
  if (!node && status?.nodeRef) return problem("nodeDeleted", `its Node ${status.nodeRef.name} was deleted`);
  return undefined;
}
