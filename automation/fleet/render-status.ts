import { stringify } from "csv-stringify/sync";
import { CHANGE_STAGES, fold, VM_STATES } from "../../components/template-propagation/contract.ts";
import { bytes, code, escaped, inline, MARKDOWN_BYTES, printable, table } from "../markdown.ts";
import { nodeTables } from "../nodes/status-text.ts";
import { workerTables } from "../pools/status-text.ts";
import type { ChangeProgress, StackStatus, StatusReport, VmStatus } from "../report.ts";
import { suggestionBlocks } from "./suggestion.ts";

const COLUMNS = ["vm", "source", "state", "reason", "awaitingRestart"] as const;
const TOTALS = ["vms", ...VM_STATES, "awaitingRestart", "restartRequired"] as const;
/** The reason is long, so people get it last. */
const VM_HEAD = ["VM", "Source", "State", "Restart", "Reason"];
const TOTALS_HEAD = [
  "Namespace",
  "VMs",
  "Unlinked",
  "Left alone",
  "Failed",
  "Behind",
  "Conflict",
  "Held",
  "Current",
  "Awaiting restart",
  "Restart required",
];
const CHANGE_HEAD = ["Running", "Staged", "Stopped", "Waiting", "Held", "Failed", "Change"];
const MAX_COLUMN = 64;

export function renderStatus({ stacks }: StatusReport, format: "text" | "markdown" | "csv"): string {
  if (format === "csv") return stacks.some(({ changes }) => changes) ? changesCsv(stacks) : csv(stacks);
  if (format === "text") return stacks.map(text).join("\n");
  const heading = "## Shiftyard status\n";
  const share = (MARKDOWN_BYTES - bytes(heading)) / stacks.length;
  return heading + stacks.map((stack) => markdown(stack, share)).join("");
}

function text(status: StackStatus): string {
  const { server, vms, changes, suggestion } = status;
  const tables = changes
    ? [tableLines(CHANGE_HEAD, changes.map(changeCells))]
    : [vmLines(vms), tableLines(...withoutZeros(TOTALS_HEAD, totalsCells(status)))];
  const blocks = [
    [`${titleOf(status)}${server ? `, on ${server}` : ""}`],
    ...(vms.length > 0 ? tables.filter((lines) => lines.length > 1) : []),
    ...machineTables(status).map(([head, rows]) => tableLines(head, rows)),
    remarksOn(status),
    ...(suggestion ? suggestionBlocks(suggestion) : []),
  ];
  return blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => `${lines.map(printable).join("\n")}\n`)
    .join("\n");
}

function tableLines(head: string[], rows: string[][]): string[] {
  return aligned([head.map((each) => each.toUpperCase()), ...rows]);
}

/** A VM has one line, for `grep`. Only the account of a failure is too long for that, and goes under its row. */
function vmLines(vms: VmStatus[]): string[] {
  const rows = vms.map((vm) => vmCells(vm.state === "failed" ? { ...vm, reason: "" } : vm));
  return tableLines(VM_HEAD, rows).flatMap((line, index) => {
    const vm = vms[index - 1];
    return vm?.state === "failed" ? [line, ...fold(`    ${vm.reason}`, 4)] : [line];
  });
}

function markdown(status: StackStatus, limit: number): string {
  const cells = (rows: string[][]) => rows.map((row) => row.map(inline));
  const heading = `\n### ${escaped(titleOf(status))}\n`;
  if (status.changes) {
    const start = heading + code(remarksOn(status), limit / 4);
    return start + table(CHANGE_HEAD, cells(status.changes.map(changeCells)), limit - bytes(start));
  }
  const top =
    heading + code(remarksOn(status), limit / 4) + table(TOTALS_HEAD, cells(totalsCells(status)), limit / 4);
  const machines = machineTables(status).map(([head, rows]) => table(head, cells(rows), limit / 8));
  const above = top + machines.join("");
  return above + table(VM_HEAD, cells(status.vms.map(vmCells)), limit - bytes(above));
}

function machineTables(status: StackStatus): [head: string[], rows: string[][]][] {
  return [...workerTables(status), ...nodeTables(status)];
}

function titleOf({ stack, component }: StackStatus): string {
  return stack ? `Stack ${stack}${component ? `, ${component}` : ""}` : "No stack";
}

export function remarksOn({ vms, changes, workers, nodes, notes, errors }: StackStatus): string[] {
  const noChange = changes?.length === 0 ? ["No change is recorded or due."] : [];
  const none = vms.length + errors.length === 0 && !workers && !nodes ? ["No VM matches."] : noChange;
  return [...errors.map((error) => `error: ${error}`), ...none, ...notes].flatMap((each) => each.split("\n"));
}

function vmCells({ vm, source, state, reason, awaitingRestart, restartRequired }: VmStatus): string[] {
  return [vm, source, state, awaitingRestart ? "shiftyard" : (restartRequired ?? ""), reason];
}

function changeCells(change: ChangeProgress): string[] {
  const { path, to } = change;
  return [
    ...CHANGE_STAGES.map((stage) => String(change[stage].length)),
    `${path}${to === undefined ? " removed" : ` -> ${to}`}`,
  ];
}

function totalsCells({ namespaces }: StackStatus): string[][] {
  const sums = TOTALS.map((key) => namespaces.reduce((sum, totals) => sum + totals[key], 0));
  return [
    ...namespaces.map((totals) => [totals.namespace, ...TOTALS.map((key) => String(totals[key]))]),
    ...(namespaces.length > 1 ? [["(all)", ...sums.map(String)]] : []),
  ];
}

/** With every column, the totals would not fit a terminal. */
function withoutZeros(head: string[], rows: string[][]): [head: string[], rows: string[][]] {
  const isShown = (_: string, column: number) => rows.some((row) => row[column] !== "0");
  return [head.filter(isShown), rows.map((row) => row.filter(isShown))];
}

/** An empty cell shows as a dash, except at the end of its line, so that `awk` finds each column. */
function aligned(rows: string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, Math.min(row[column]?.length ?? 0, MAX_COLUMN)), 0),
  );
  return rows.map((row) =>
    row
      .map((cell, column) => (column === row.length - 1 ? cell : (cell || "-").padEnd(widths[column] ?? 0)))
      .join("  ")
      .trimEnd(),
  );
}

function csv(stacks: StackStatus[]): string {
  const rows = stacks.flatMap(({ stack, vms }) =>
    vms.map((vm) => [...COLUMNS.map((key) => String(vm[key])), stack, vm.restartRequired ?? ""]),
  );
  return csvOf([[...COLUMNS, "stack", "restartRequired"], ...rows]);
}

function changesCsv(stacks: StackStatus[]): string {
  const rows = stacks.flatMap(({ stack, changes = [] }) =>
    changes.map((change) => [
      change.path,
      change.to ?? "",
      ...CHANGE_STAGES.map((stage) => String(change[stage].length)),
      stack,
    ]),
  );
  return csvOf([["path", "to", ...CHANGE_STAGES, "stack"], ...rows]);
}

function csvOf(rows: string[][]): string {
  return stringify(rows, { cast: { string: defuse }, quoted_match: ";" });
}

// A spreadsheet runs a cell that begins like a formula. Where the list separator is a semicolon, it begins a new
// cell after each one, even inside quotes.
function defuse(value: string): string {
  return printable(value).replace(/(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g, "$1'");
}
