import {
  adviceLines,
  aligner,
  blockedTexts,
  flowList,
  fold,
  type PlannedChange,
  type Row,
  rowOf,
  transitionOf,
  waitingSentence,
} from "../../components/template-propagation/contract.ts";
import { printable } from "../markdown.ts";
import type { ExplainedPolicy, ExplainReport, OwnerChange, RecordedChange } from "../report.ts";

const TITLES: Record<PlannedChange["outcome"], string> = {
  apply: "Due",
  waiting: "Waiting for the window",
  held: "Held",
  conflict: "In conflict",
  pinned: "Pinned by its owner",
  ignored: "Ignored",
  reported: "Only reported",
  newVmsOnly: "For new VMs only",
};

export function explanationText(report: ExplainReport): string {
  const { vm, state, reason, blockedBy, warnings, advice } = report;
  const isFollowed = state !== "unlinked" && state !== "leftAlone";
  const sections: [title: string, lines: string[]][] = [
    [`${vm}: ${state}`, facts(report)],
    ["Not followed", isFollowed ? [] : [reason, ...adviceLines(advice)]],
    ["Failed", state === "failed" ? [...fold(reason, 0), ...adviceLines(advice)] : []],
    ["Where it differs from its base", ownerLines(report.ownerChanges)],
    ["Nothing is changed", blockedTexts(report)],
    ...Object.entries(TITLES).map(([outcome, title]): [string, string[]] => [
      outcome === "apply" && blockedBy.length > 0 ? "Not applied" : title,
      changeLines(report, outcome),
    ]),
    ["Window", report.waiting ? [waitingSentence(report.waiting)] : []],
    ["Warnings", warnings],
    ["Policies that match", report.policies.map(policyLine)],
    ["Changed by Shiftyard before", recordLines(report.record)],
  ];
  return sections
    .filter(([, lines]) => lines.length > 0)
    .map(([title, lines]) => `${[title, ...lines.map((line) => `  ${line}`)].map(printable).join("\n")}\n`)
    .join("\n");
}

function facts({ stack, source, base, running, awaitingRestart, toRestart }: ExplainReport): string[] {
  const guest = [
    running ? "running" : "not running",
    awaitingRestart && "awaits a restart",
    toRestart && "`up` would restart it",
  ];
  const release = base?.release ? ` at ${base.release}` : "";
  const recorded = base?.recorded ? "" : " (the best fit; `up` stores it on the VM)";
  return [
    `Stack   ${stack || "none"}`,
    `Source  ${source || "none"}`,
    `Base    ${base ? `${base.template}${release}${recorded}` : "none"}`,
    `Guest   ${guest.filter(Boolean).join("; ")}`,
  ];
}

function ownerLines(changes: OwnerChange[]): string[] {
  const rows = changes.map(plainRow);
  return rows.map(aligner(rows));
}

function plainRow(change: OwnerChange): Row {
  const sign = change.from === undefined ? "+" : change.to === undefined ? "-" : "~";
  return [`${sign} ${change.path}`, transitionOf(change), ""];
}

function recordLines(record: RecordedChange[]): string[] {
  const line = aligner(record.map(plainRow));
  return [
    ...Map.groupBy(
      record,
      ({ time, stack, message }) => `${time}, by ${stack}${message ? `: ${message}` : ""}`,
    ),
  ].flatMap(([write, changes]) => [
    write,
    ...changes.map((change) =>
      change.action === "restart"
        ? "  restarted"
        : `  ${line(plainRow(change))}${change.action ? "  (rolled back)" : ""}`,
    ),
  ]);
}

function policyLine({ index, allow, ignore, onConflict, restart }: ExplainedPolicy): string {
  const settings = [
    allow.length > 0 && `allow: [${allow.join(", ")}]`,
    ignore.length > 0 && `ignore: ${flowList(ignore)}`,
    onConflict && `onConflict: ${onConflict}`,
    restart && `restart: ${restart}`,
  ];
  return `policies[${index}]  ${settings.filter(Boolean).join(", ")}`;
}

function changeLines(
  { changes, running, blockedBy, state, advice }: ExplainReport,
  outcome: string,
): string[] {
  const shown = changes
    .filter((change) => change.outcome === outcome)
    .map((change) => ({
      ...change,
      row: rowOf(change, { running: Number(running), blockedBy, isOneVm: true }),
    }));
  const line = aligner(shown.map(({ row }) => row));
  const isNew = (remedy: string) => state !== "failed" || !advice.includes(remedy);
  return shown.flatMap(({ row, remedies }) => [line(row), ...adviceLines(remedies.filter(isNew), 4)]);
}
