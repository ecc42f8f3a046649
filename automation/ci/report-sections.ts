// A report as titled sections, which text and Markdown lay out in their own ways.
import {
  coverageSentence,
  doneText,
  fleetText,
  fold,
  type PropagationReport,
} from "../../components/template-propagation/contract.ts";
import { describeStep } from "../engine/steps.ts";
import { printable } from "../markdown.ts";
import { notCreatedLines, orderLines, skipSummary } from "../promotion/text.ts";
import type { Message, Report, StackReport, Step } from "../report.ts";
import { sharedBlocks } from "./shared-blocks.ts";
import { summaryOf } from "./summary.ts";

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

export function sectionsOf(whole: Report): ReportSections {
  const { command, stacks } = whole;
  const removals = stacks
    .flatMap(({ stack, steps }) => steps.filter(isRemoval).map((step) => ({ stack, step })))
    .sort((a, b) => Number(b.step.destructive) - Number(a.step.destructive))
    .map(({ stack, step }) => stepLine(step, `${stack}: `));
  const sections = sharedBlocks(stacks).map(({ stacks: names, report }) => ({
    title: `${names.length > 1 ? "Stacks" : "Stack"} ${names.join(", ")}`,
    lines: [...stackLines(report), ...(command === "apply" ? doneLines(report) : [])],
    propagation: command === "apply" ? [] : report.propagation,
  }));
  sections.push(
    { title: "Order", lines: linesOf(orderLines(whole)), propagation: [] },
    { title: "Not in the backend", lines: linesOf(notCreatedLines(whole)), propagation: [] },
  );
  return {
    removals:
      removals.length > 0 ? [{ title: "Replacements and deletions", lines: removals, propagation: [] }] : [],
    stacks: sections.filter(({ lines, propagation }) => lines.length + propagation.length > 0),
    summary: stacks.map((report) => ({
      stack: report.stack,
      result: skipSummary(report) ?? summaryOf(command, report),
    })),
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
    ...steps.filter((step) => !isRemoval(step)).flatMap((step) => fold(stepLine(step), 5)),
    ...messages.map(messageText),
  ]);
}

function doneLines({ propagation, rollouts = [] }: StackReport): string[] {
  return linesOf(propagation.map((report) => doneText(report, rollouts))).flatMap((line) => fold(line));
}

function linesOf(texts: string[]): string[] {
  return texts.flatMap((text) => text.split(/\r?\n/)).map(printable);
}

function messageText({ severity, resource, text }: Message): string {
  return `${severity === "warning" ? "warning: " : ""}${resource ? `${resource}: ` : ""}${text}`;
}

export function propagationLines(report: PropagationReport): string[] {
  const text = fleetText(report) || `${coverageSentence(report)} All are current.`;
  return linesOf([text, ...report.notes]).flatMap((line) => fold(line));
}
