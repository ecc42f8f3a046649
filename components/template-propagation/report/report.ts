// The plan as a run tells it: as JSON, and as the notes that preview prints.
import { Finding } from "../../platform/findings.ts";
import type { Plan } from "../plan/plan.ts";
import type { PropagationReport } from "../plan/types.ts";
import { fleetText } from "./text/fleet-text.ts";
import { leftAloneText } from "./text/left-alone.ts";
import { planText } from "./text/template-text.ts";

export function reportOf({ report }: Plan): PropagationReport {
  return { ...report, templates: report.templates.map((plan) => ({ ...plan, text: planText(plan) })) };
}

export function planNotes(report: PropagationReport): Finding[] {
  // One message, since Pulumi prints those of different resources in any order.
  const texts = [fleetText(report), report.leftAlone.length > 0 ? leftAloneText(report.leftAlone) : ""];
  return [...texts.filter(Boolean), ...report.notes].map(Finding.note);
}
