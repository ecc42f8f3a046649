// The states of `shiftyard status`, told from a plan.
import { someOf } from "../../platform/text.ts";
import type { RolloutReport } from "../plan/outcomes.ts";
import type { PropagationReport, VmGroup } from "../plan/types.ts";
import type { Outcome } from "../vm/reasons/reasons.ts";
import { vmsByDeed } from "./done.ts";
import { VM_STATES, type VmState } from "./inspect/types.ts";
import { coverageOf } from "./text/coverage.ts";
import { differingText } from "./text/rows.ts";
import { windowText } from "./text/waiting.ts";

/** How many VMs a run leaves in each state. */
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
    for (const { groups, waiting } of report.templates) {
      for (const group of groups) {
        const stateUnder = (action: VmGroup["action"]) =>
          standingsOf({ ...group, action }, waiting)[0]?.state ?? "current";
        const states = { written: stateUnder("none"), unwritten: stateUnder(group.action) };
        for (const vm of group.vms)
          totals[failed.has(vm) ? "failed" : states[written.has(vm) ? "written" : "unwritten"]]++;
      }
    }
  }
  return totals;
}

/** What there is to say of a group's VMs, in the order of `VM_STATES`. */
export function standingsOf(
  { action, changes, blockedBy, differingFields }: VmGroup,
  window: VmGroup["waitsFor"],
): { state: VmState; reason: string }[] {
  const paths = (label: string, outcome: Outcome) => {
    const found = changes.filter((change) => change.outcome === outcome);
    const texts = found.map(({ path, allow }) => (allow ? `${path} (allow: [${allow.join(", ")}])` : path));
    return texts.length > 0 && `${label}: ${someOf(texts, 5)}`;
  };
  const reasons: [VmState, string | false][] = [
    ["behind", action === "update" && paths("due", "apply")],
    ["behind", window !== undefined && paths(`waits for ${windowText(window)}`, "waiting")],
    ["behind", paths("reported", "reported")],
    ["conflict", paths("in conflict", "conflict")],
    ["held", blockedBy.length > 0 && `held: ${blockedBy.join("; ")}`],
    ["held", paths("held", "held")],
    ["current", paths("pinned", "pinned")],
    ["current", paths("ignored", "ignored")],
    ["current", action === "adopt" && "no base recorded yet"],
    ["current", differingText({ differingFields }).join()],
  ];
  return reasons.flatMap(([state, reason]) => (reason ? [{ state, reason }] : []));
}
