// The plan as a run tells it: as JSON, and as the notes that preview prints.
import { Finding } from "../../platform/findings.ts";
import type { Plan } from "../plan/plan.ts";
import type { PropagationReport } from "../plan/types.ts";
import { fleetText } from "./text/fleet-text.ts";
import { rolloutNotes } from "./text/rollout-notes.ts";
import { planText } from "./text/template-text.ts";

export function reportOf({ report }: Plan, stack?: string): PropagationReport {
  const templates = report.templates.map((plan) => ({ ...plan, text: planText(plan) }));
  return { ...report, ...(stack && { stack }), templates };
}

export function planNotes(report: PropagationReport): Finding[] {
  // One message, since Pulumi prints those of different resources in any order.
  const plan = [fleetText(report)].filter(Boolean).map(Finding.note);
  return [...plan, ...rolloutNotes(report), ...report.notes.map(Finding.note)];
}
