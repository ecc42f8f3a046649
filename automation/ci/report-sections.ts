// A report as titled sections, which text and Markdown lay out in their own ways.
import { count } from "../../components/platform/text.ts";
import {
  countSources,
  fleetText,
  leftAloneText,
  notableTemplates,
  type PlanCounts,
  type PropagationReport,
} from "../../components/template-propagation/contract.ts";
import { describeStep } from "../engine/steps.ts";
import { printable } from "../markdown.ts";
import type { CommandName, Message, Report, StackReport, Step } from "../report.ts";

export interface Section {
  title: string;
  lines: string[];
  propagation: PropagationReport[];
}

export interface ReportSections {
  /** Replacements and deletions, of all stacks together. */
  removals: Section[];
  stacks: Section[];
  summary: { stack: string; result: string }[];
}

const SIGNS = { delete: "-", replace: "+-", create: "+", update: "~", import: "=", forget: "/" };

export function sectionsOf({ command, stacks }: Report): ReportSections {
  const removals = stacks
    .flatMap(({ stack, steps }) => steps.filter(isRemoval).map((step) => ({ stack, step })))
    .sort((a, b) => Number(b.step.destructive) - Number(a.step.destructive))
    .map(({ stack, step }) => stepLine(step, `${stack}: `));
  const sections = stacks.map((report) => ({
    title: `Stack ${report.stack}`,
    lines: stackLines(report),
    propagation: report.propagation,
  }));
  return {
    removals:
      removals.length > 0 ? [{ title: "Replacements and deletions", lines: removals, propagation: [] }] : [],
    stacks: sections.filter(({ lines, propagation }) => lines.length + propagation.length > 0),
    summary: stacks.map((report) => ({ stack: report.stack, result: summaryOf(command, report) })),
  };
}

function isRemoval({ action }: Step): boolean {
  return action === "delete" || action === "replace";
}

function stepLine(step: Step, prefix = ""): string {
  const paths = step.paths.length > 0 ? ` (${step.paths.join(", ")})` : "";
  return `${SIGNS[step.action].padEnd(2)} ${prefix}${describeStep(step)}${paths}`;
}

function stackLines({ errors, steps, messages }: StackReport): string[] {
  return linesOf([
    ...errors.map((error) => `error: ${error}`),
    ...steps.filter((step) => !isRemoval(step)).map((step) => stepLine(step)),
    ...messages.map(messageText),
  ]);
}

function linesOf(texts: string[]): string[] {
  return texts.flatMap((text) => text.split(/\r?\n/)).map(printable);
}

function messageText({ severity, resource, text }: Message): string {
  return `${severity === "warning" ? "warning: " : ""}${resource ? `${resource}: ` : ""}${text}`;
}

export function propagationLines(report: PropagationReport): string[] {
  const { templates, leftAlone, notes } = report;
  const notable = new Set(notableTemplates(templates));
  const quiet = templates.filter((plan) => !notable.has(plan));
  const current = quiet.reduce((sum, { counts }) => sum + counts.vms, 0);
  return linesOf([
    ...(notable.size > 0 ? [fleetText(report)] : []),
    ...(quiet.length > 0 ? [`${count(current, "VM")} of ${countSources(quiet)}: all current`] : []),
    ...(leftAlone.length > 0 ? [leftAloneText(leftAlone)] : []),
    ...notes,
  ]);
}

function summaryOf(command: CommandName, { result, steps, propagation }: StackReport): string {
  if (result === "failed") return "failed";
  if (result === "unchanged") return command === "drift" ? "no drift" : "no changes";
  const templates = propagation.flatMap((report) => report.templates);
  const vms = (key: keyof PlanCounts) => templates.reduce((sum, { counts }) => sum + (counts[key] ?? 0), 0);
  const work: [n: number, noun: string, verb: string][] = [
    ...[...Map.groupBy(steps, ({ action }) => action)].map(([action, same]): [number, string, string] => [
      same.length,
      "resource",
      action,
    ]),
    [vms("toUpdate"), "VM", "update"],
    [templates.flatMap(({ restarts }) => restarts).length, "VM", "restart"],
    [command === "drift" ? 0 : vms("toRecord"), "VM", "record"],
  ];
  const parts = work
    .filter(([n]) => n > 0)
    .map(([n, noun, verb]) => `${count(n, noun)} ${command === "apply" ? pastOf(verb) : `to ${verb}`}`);
  if (vms("reported") > 0) parts.push(`${count(vms("reported"), "VM")} reported by rules`);
  return `${command === "drift" ? "drift: " : ""}${parts.join(", ")}`;
}

function pastOf(verb: string): string {
  return verb === "forget" ? "forgotten" : verb.replace(/e?$/, "ed");
}
