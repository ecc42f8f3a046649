// What a run did, in words.
import { figures, someOf } from "../../../platform/text.ts";
import type { RolloutReport, VmOutcome } from "../../plan/outcomes.ts";
import type { PropagationReport } from "../../plan/types.ts";
import { sentenceOf } from "../../vm/reasons/reasons.ts";
import {
  countDone,
  type Deed,
  DEEDS,
  type DoneCounts,
  totalDone,
  vmsByDeed,
  waitingUnreported,
} from "../done.ts";
import { coverageSentence } from "./coverage.ts";
import { leftAloneText } from "./left-alone.ts";
import { waitingSentence } from "./waiting.ts";

const MAX_NAMES = 10;
const MAX_FAILURES = 50;

const WORDS: Record<Deed, string> = {
  written: "written",
  restarted: "restarted",
  rolledBack: "rolled back",
  failed: "failed",
  waiting: "still waiting",
  awaitingRestart: "awaiting restart",
};

/** "3 VMs written, 1 restarted, 2 bases recorded". Empty if all are zero. */
export function doneFigures(counts: DoneCounts): string {
  const deeds = DEEDS.map((deed): [number, string] => [counts[deed], WORDS[deed]]);
  return [...figures("VM", deeds), ...figures("base", [[counts.recorded, "recorded"]])].join(", ");
}

/** The line that `pulumi up` ends with. */
export function doneSentence(counts: DoneCounts): string {
  return `Done: ${doneFigures(counts) || "no VM was changed"}.`;
}

/** Of a stack's rollouts, those of one component count. */
export function doneBy(
  { name, templates }: PropagationReport,
  rollouts: readonly RolloutReport[],
): DoneCounts {
  return totalDone([countDone(rollouts.filter((each) => each.name === name))], templates);
}

/** What `shiftyard apply` prints in place of the plan. */
export function doneText(report: PropagationReport, all: readonly RolloutReport[]): string {
  const rollouts = all.filter(({ name }) => name === report.name);
  const done = vmsByDeed(rollouts);
  const unreported = waitingUnreported(report.templates);
  const namesIn = (outcomes: VmOutcome[]) => outcomes.map(({ vm }) => vm);
  const waiting = Map.groupBy(done.waiting, (outcome) => reasonIn(outcome, "waiting"));
  const silent = report.templates.flatMap(({ pending, template }) =>
    pending && !rollouts.some((each) => each.template === template) ? [template] : [],
  );
  const withheld = (["held", "conflict"] as const).filter((key) =>
    report.templates.some(({ counts }) => counts[key] > 0),
  );
  const skipped = report.leftAlone.filter(({ kind }) => kind === "notReviewed");
  return [
    coverageSentence(report),
    ...report.notes,
    ...(skipped.length > 0 ? [leftAloneText(skipped, Infinity)] : []),
    doneSentence(doneBy(report, all)),
    ...done.failed.slice(0, MAX_FAILURES).map(failureLine),
    ...namesLine(WORDS.written, namesIn(done.written)),
    ...namesLine(WORDS.restarted, namesIn(done.restarted)),
    ...[...waiting].flatMap(([reason, same]) => namesLine(`${WORDS.waiting} (${reason})`, namesIn(same))),
    ...report.templates.flatMap((plan) =>
      !plan.pending && plan.waiting ? [`  ${plan.template}: ${waitingSentence(plan.waiting)}`] : [],
    ),
    ...namesLine(WORDS.awaitingRestart, [...namesIn(done.awaitingRestart), ...unreported.awaitingRestart]),
    ...(silent.length > 0
      ? [`  The run ended with no report from ${someOf(silent)}, so more may have been done.`]
      : []),
    ...(withheld.length > 0
      ? [
          `  Some changes were not applied: shiftyard status${report.stack ? ` -s ${report.stack}` : ""} --state ${withheld.join()}`,
        ]
      : []),
  ].join("\n");
}

function namesLine(what: string, vms: string[]): string[] {
  return vms.length > 0 ? [`  ${what}: ${someOf(vms.toSorted(), MAX_NAMES)}`] : [];
}

function failureLine(outcome: VmOutcome): string {
  const after = outcome.steps.flatMap((step) => {
    if (step.action === "notRolledBack") return [step.reason];
    if (step.action !== "rolledBack") return [];
    return [sentenceOf({ kind: step.recovered ? "rolledBack" : "notRecovered" })];
  });
  return `  ! ${outcome.vm} failed: ${[reasonIn(outcome, "failed"), ...after].join("; ")}`;
}

function reasonIn({ steps }: VmOutcome, action: "failed" | "waiting"): string {
  return steps.flatMap((step) => (step.action === action ? [step.reason] : [])).at(-1) ?? "";
}
