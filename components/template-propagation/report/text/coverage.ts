// How much of the fleet a stack follows.
import { sum } from "../../../platform/collections.ts";
import { count } from "../../../platform/text.ts";
import type { PropagationReport } from "../../plan/types.ts";

type Fleet = Pick<PropagationReport, "vms" | "templates" | "leftAlone">;

export function coverageOf({
  vms,
  templates,
  leftAlone,
}: Fleet): Record<"followed" | "leftAlone" | "unlinked", number> {
  const followed = sum(templates.map(({ counts }) => counts.vms));
  const alone = sum(leftAlone.map((each) => each.vms.length));
  return { followed, leftAlone: alone, unlinked: vms - followed - alone };
}

/** "Following 112 of 264 VMs: 12 are left alone, and 140 are unlinked." */
export function coverageSentence(report: Fleet & Pick<PropagationReport, "isNarrowed">): string {
  const { followed, leftAlone, unlinked } = coverageOf(report);
  const some = (n: number, state: string) => (n > 0 ? [`${n} ${n === 1 ? "is" : "are"} ${state}`] : []);
  const others = [...some(leftAlone, "left alone"), ...some(unlinked, "unlinked")].join(", and ");
  const scope = report.isNarrowed ? " in this stack's scope" : "";
  return `Following ${followed} of ${count(report.vms, "VM")}${scope}${others && `: ${others}`}.`;
}
