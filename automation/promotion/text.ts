// What a report says about the order of its stacks.
import { count } from "../../components/platform/text.ts";
import { printable } from "../markdown.ts";
import type { Report, StackReport } from "../report.ts";

const list = (names: readonly string[]) => new Intl.ListFormat("en-GB").format(names);

/** One line for each stack that follows another. */
export function orderLines({ command, stacks }: Report): string[] {
  const isSaid = ({ promotion }: StackReport) =>
    promotion && (command === "plan" || promotion.without.length > 0);
  return stacks.filter(isSaid).flatMap(({ stack, promotion }) => {
    const { after = [], without = [], soakMinutes = 0 } = promotion ?? {};
    const soak = soakMinutes > 0 ? `, and a soak of ${count(soakMinutes, "minute")}` : "";
    const absent = `it follows ${list(without)}, which this run leaves out`;
    if (after.length === 0) return `${stack} runs alone: ${absent}`;
    return `${stack} comes after ${list(after)}${soak}${without.length > 0 ? `; ${absent}` : ""}`;
  });
}

/** The result of a stack that was skipped, for the summary. */
export function skipSummary({ result, promotion }: StackReport): string | undefined {
  const reasons = promotion?.skipped.map(({ text }) => text).join("; ");
  return reasons
    ? printable(`${result === "waiting" ? "skipped for now" : "skipped"}: ${reasons}`)
    : undefined;
}

export function notCreatedLines({ notCreated = [] }: Report): string[] {
  return notCreated.map(
    ({ stack, command }) => `${stack} has a file, and was left out. To create it: ${command}`,
  );
}
