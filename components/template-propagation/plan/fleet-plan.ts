// From a finished survey to the report.
import { digest } from "../../platform/json.ts";
import { count, someOf } from "../../platform/text.ts";
import type { PropagationReport, TemplatePlan } from "../report.ts";
import { planText } from "./plan-text.ts";
import type { Survey, Surveyed } from "./scan.ts";

/** `settings` is whatever else decides what is done to VMs. */
export function templatePlan({ source, tally }: Surveyed, settings: unknown): TemplatePlan {
  const { counts, groups, changeIds } = tally;
  return {
    template: source.key,
    version: digest([source.blueprints, source.validations, settings]),
    changeIds,
    pending: counts.toUpdate + counts.toRecord + counts.toResume > 0,
    counts,
    groups,
    text: planText(source.key, counts, groups),
  };
}

export function leftAloneOf({ leftAlone }: Survey): PropagationReport["leftAlone"] {
  return [...leftAlone].map(([reason, vms]) => ({ reason, vms })).sort((a, b) => b.vms.length - a.vms.length);
}

/** The faults that `onConflict: fail` finds in a plan. */
export function conflictsIn({ template, groups }: TemplatePlan): string[] {
  return groups.flatMap(({ vms, changes }) => {
    const paths = changes.filter(({ outcome }) => outcome === "conflict").map(({ path }) => path);
    if (paths.length === 0) return [];
    return [
      `templatePropagation.onConflict is fail, and both ${template} and the owners of ${count(vms.length, "VM")} (${someOf(vms, 10)}) have changed ${paths.join(", ")}. Make them agree, pin it with shiftyard/keep, or choose keepVm or useTemplate.`,
    ];
  });
}
