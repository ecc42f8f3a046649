// How many VMs a run leaves in each of the states of `shiftyard status`, told from its reports alone.
import type { RolloutReport } from "../plan/outcomes.ts";
import type { PropagationReport, VmGroup } from "../plan/types.ts";
import { vmsByDeed } from "./done.ts";
import { VM_STATES, type VmState } from "./inspect/types.ts";
import { coverageOf } from "./text/coverage.ts";

export function statesAfter(
  reports: readonly PropagationReport[],
  rollouts: readonly RolloutReport[],
): Record<VmState, number> {
  const done = vmsByDeed(rollouts);
  const written = new Set(done.written.map(({ vm }) => vm));
  // A request that failed leaves a VM behind. Only a guest that did not come back is `failed`.
  const lostGuests = done.failed.filter(({ steps }) =>
    steps.some(({ action }) => action === "rolledBack" || action === "notRolledBack"),
  );
  const failed = new Set(
    [...reports.flatMap(({ failures = [] }) => failures), ...lostGuests].map(({ vm }) => vm),
  );
  const totals = Object.fromEntries(VM_STATES.map((state) => [state, 0])) as Record<VmState, number>;
  for (const report of reports) {
    const { leftAlone, unlinked } = coverageOf(report);
    totals.leftAlone += leftAlone;
    totals.unlinked += unlinked;
    for (const group of report.templates.flatMap(({ groups }) => groups))
      for (const vm of group.vms) totals[failed.has(vm) ? "failed" : stateOf(group, written.has(vm))]++;
  }
  return totals;
}

function stateOf({ action, changes, blockedBy }: VmGroup, isWritten: boolean): VmState {
  const has = (outcome: string) => changes.some((change) => change.outcome === outcome);
  if ((action === "update" && !isWritten) || has("waiting") || has("reported")) return "behind";
  if (has("conflict")) return "conflict";
  return has("held") || blockedBy.length > 0 ? "held" : "current";
}
