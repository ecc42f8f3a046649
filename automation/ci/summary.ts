// One stack's result in a line.
import { count } from "../../components/platform/text.ts";
import { doneBy, doneFigures, type PlanCounts } from "../../components/template-propagation/contract.ts";
import type { CommandName, StackReport } from "../report.ts";
import { unreviewedVms } from "./result.ts";

type Work = [n: number, noun: string, verb: string];

export function summaryOf(command: CommandName, report: StackReport): string {
  const { result, errors, propagation } = report;
  const templateErrors = propagation.flatMap((each) => each.errors ?? []).length;
  if (errors.length > templateErrors) {
    const done = command === "apply" && vmsDoneIn(report);
    return done ? `failed: ${done}` : "failed";
  }
  const work = command === "apply" ? doneIn(report) : result === "unchanged" ? "" : dueIn(command, report);
  const waiting = command === "apply" ? "" : waitingIn(report);
  const skipped = unreviewedVms(propagation).length;
  const nothing = command === "drift" ? "no drift" : waiting ? "nothing for now" : "no changes";
  return joined(
    [
      work ? `${command === "drift" ? "drift: " : ""}${work}` : nothing,
      waiting,
      skipped > 0 && `${count(skipped, "VM")} skipped, for changes that the plan did not show`,
      templateErrors > 0 && `failed for ${count(templateErrors, "error")} in the cluster's Templates`,
    ],
    "; ",
  );
}

function dueIn(command: CommandName, report: StackReport): string {
  const templates = report.propagation.flatMap((each) => each.templates);
  const vms = (key: keyof PlanCounts) => templates.reduce((sum, { counts }) => sum + (counts[key] ?? 0), 0);
  const work: Work[] = [
    ...stepsIn(report),
    [vms("toUpdate"), "VM", "update"],
    [templates.flatMap(({ restarts }) => restarts).length, "VM", "restart"],
    [command === "drift" ? 0 : vms("toRecord"), "VM", "record"],
  ];
  const reported = vms("reported") > 0 && `${count(vms("reported"), "VM")} reported by rules`;
  const unhealthy = report.unhealthyMachines
    ? count(report.unhealthyMachines.length, "unhealthy Machine")
    : "";
  const awaiting = report.awaitingRestart
    ? `${count(report.awaitingRestart.length, "node")} awaiting a restart`
    : "";
  return joined([listed(work, (verb) => `to ${verb}`), reported, unhealthy, awaiting]);
}

function doneIn(report: StackReport): string {
  return joined([listed(stepsIn(report), pastOf), vmsDoneIn(report)]);
}

function vmsDoneIn({ propagation, rollouts = [] }: StackReport): string {
  return joined(propagation.map((report) => doneFigures(doneBy(report, rollouts))));
}

function stepsIn({ steps }: StackReport): Work[] {
  return [...Map.groupBy(steps, ({ action }) => action)].map(([action, same]) => [
    same.length,
    "resource",
    action,
  ]);
}

/** A saved plan agrees to this work too, so it must not read as "no changes". */
function waitingIn({ propagation }: StackReport): string {
  const waiting = propagation.flatMap(({ templates }) => templates.flatMap((plan) => plan.waiting ?? []));
  const work: Work[] = [
    [waiting.flatMap(({ updates }) => updates).length, "VM", "update"],
    [waiting.flatMap(({ restarts }) => restarts).length, "VM", "restart"],
  ];
  const text = listed(work, (verb) => `to ${verb}`);
  return text && `${text} in the window`;
}

function listed(work: Work[], tense: (verb: string) => string): string {
  return work.flatMap(([n, noun, verb]) => (n > 0 ? [`${count(n, noun)} ${tense(verb)}`] : [])).join(", ");
}

function pastOf(verb: string): string {
  return verb === "forget" ? "forgotten" : verb.replace(/e?$/, "ed");
}

function joined(parts: (string | false)[], separator = ", "): string {
  return parts.filter(Boolean).join(separator);
}
