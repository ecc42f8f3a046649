// What a run means for each command.
import {
  doneBy,
  doneSentence,
  fleetText,
  type TemplatePlan,
} from "../../components/template-propagation/contract.ts";
import type { Run } from "../engine/run.ts";
import { describeStep } from "../engine/steps.ts";
import type { CommandName, Report, Result, StackReport } from "../report.ts";

const WORST_FIRST = ["failed", "blocked", "waiting", "changes", "applied"] as const;

type Outcome = Pick<Run, "steps" | "propagation" | "messages" | "errors"> &
  Partial<Pick<Run, "rollouts" | "unhealthy" | "awaitingRestart">>;

export function stackReport(command: CommandName, stack: string, run: Outcome): StackReport {
  const { propagation, rollouts = [] } = run;
  // Pulumi only warns of a broken Template on the cluster, so that it does all the other work.
  const errors = [...run.errors, ...propagation.flatMap((report) => report.errors ?? [])];
  // The per-VM plan reaches us twice: as data, and as the text that preview prints.
  const repeated = new Set(
    propagation.flatMap((report) => [
      fleetText(report),
      doneSentence(doneBy(report, rollouts)),
      ...report.notes,
    ]),
  );
  return {
    stack,
    result: resultOf(command, { ...run, errors }),
    steps: run.steps.map(({ fingerprint, ...step }) => step),
    propagation,
    ...(command === "apply" && { rollouts }),
    ...(command === "drift" && run.unhealthy?.length && { unhealthyMachines: run.unhealthy }),
    ...(command === "drift" && run.awaitingRestart?.length && { awaitingRestart: run.awaitingRestart }),
    messages: run.messages.filter(
      ({ text }) => !repeated.has(text) && !errors.some((error) => text.startsWith(error)),
    ),
    errors,
  };
}

export function failedStack(stack: string, ...errors: string[]): StackReport {
  return { stack, result: "failed", steps: [], propagation: [], messages: [], errors };
}

export function combineReports(command: CommandName, stacks: StackReport[]): Report {
  const result = WORST_FIRST.find((each) => stacks.some((stack) => stack.result === each)) ?? "unchanged";
  return { format: 1, command, result, stacks };
}

/** An error that lists the machines which the run would destroy, or none if it destroys none. */
export function deletionErrors({ steps }: Pick<Run, "steps">): string[] {
  const lines = steps.filter(({ destructive }) => destructive).map((step) => `  ${describeStep(step)}`);
  if (lines.length === 0) return [];
  const fix = "Review it with `shiftyard plan --out FILE` and pass `--plan FILE`, or pass --allow-delete.";
  return [["Nothing was changed, because this would destroy machines:", ...lines, fix].join("\n")];
}

/** The VMs that `apply --plan` skipped, because they need a change that the plan did not show. */
export function unreviewedVms(propagation: StackReport["propagation"]): string[] {
  return propagation.flatMap(({ leftAlone }) =>
    leftAlone.flatMap(({ kind, vms }) => (kind === "notReviewed" ? vms : [])),
  );
}

function resultOf(
  command: CommandName,
  { steps, propagation, errors, unhealthy = [], awaitingRestart = [] }: Outcome,
): Result {
  if (errors.length > 0) return "failed";
  if (unreviewedVms(propagation).length > 0) return "changes";
  if (command === "drift" && unhealthy.length + awaitingRestart.length > 0) return "changes";
  // A VM that only awaits its base annotation is work for `apply`, but it has not drifted.
  const isChange = ({ pending, counts }: TemplatePlan) =>
    command === "drift" ? counts.toUpdate + counts.toResume + (counts.reported ?? 0) > 0 : pending;
  if (steps.length === 0 && !propagation.some(({ templates }) => templates.some(isChange)))
    return "unchanged";
  return command === "apply" ? "applied" : "changes";
}
