import { count, someOf } from "../../components/platform/text.ts";
import { CHANGE_STAGES } from "../../components/template-propagation/contract.ts";
import type { ChangeProgress, VmState, VmStatus } from "../report.ts";

/** The VMs in these states. A VM has only its first state, so `note` tells of those that a later one would match. */
export function inStates(all: VmStatus[], states: readonly VmState[]): { vms: VmStatus[]; note?: string } {
  if (states.length === 0) return { vms: all };
  const { vms = [], rest = [] } = Object.groupBy(all, ({ state }) =>
    states.includes(state) ? "vms" : "rest",
  );
  const missed = rest.filter(({ also }) => also.some((state) => states.includes(state)));
  if (missed.length === 0) return { vms };
  const later = states.filter((state) => missed.some(({ also }) => also.includes(state)));
  const first = [...new Set(missed.map(({ state }) => state))];
  const names = someOf(missed.map(({ vm }) => vm));
  return {
    vms,
    note: `Not shown: ${count(missed.length, "VM")} (${names}) for which ${later.join(" or ")} applies too, but not first. Add --state ${first.join()}.`,
  };
}

/** The VMs that are not followed, or lack a change, for any of these reasons. */
export function forReasons(all: VmStatus[], reasons: readonly string[]): VmStatus[] {
  if (reasons.length === 0) return all;
  return all.filter(({ kind, withheld }) => reasons.some((name) => name === kind || withheld.includes(name)));
}

/** The changes as these VMs alone stand with them. */
export function changesAmong(changes: ChangeProgress[], vms: VmStatus[]): ChangeProgress[] {
  const names = new Set(vms.map(({ vm }) => vm));
  return changes
    .map((change) => {
      const narrowed = { ...change };
      for (const stage of CHANGE_STAGES) narrowed[stage] = change[stage].filter((vm) => names.has(vm));
      return narrowed;
    })
    .filter((change) => CHANGE_STAGES.some((stage) => change[stage].length > 0));
}
