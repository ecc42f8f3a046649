// One change as a row of three columns, and the layout of such rows.
import { count, someOf } from "../../../platform/text.ts";
import type { RolloutPlan, VmGroup } from "../../plan/types.ts";
import type { PlannedChange } from "../../vm/change.ts";

export const SEE_ALL = "set SHIFTYARD_REPORT_DIR, or use `shiftyard plan --format json`, to see all";
const MAX_SECTIONS = 25;

export type Row = [field: string, values: string, comment: string];

type Recipients = Pick<VmGroup, "running" | "blockedBy"> & { isOneVm?: true };

export interface Section {
  heading: string;
  rows: Row[];
  remarks: string[];
}

/** "2 Templates", or "2 sources" if any is of another kind. */
export function countSources(plans: readonly Pick<RolloutPlan, "sourceKind">[]): string {
  const noun = plans.every(({ sourceKind }) => sourceKind === "templates") ? "Template" : "source";
  return count(plans.length, noun);
}

export function namesOf(vms: readonly string[], limit?: number): string {
  return `${count(vms.length, "VM").padEnd(8)} ${someOf(vms, limit)}`;
}

export function transitionOf({
  from,
  to,
  movedFrom,
  difference,
}: Pick<PlannedChange, "from" | "to" | "movedFrom" | "difference">): string {
  if (movedFrom) return `${to}, moved from ${movedFrom}`;
  return (
    difference ?? (from !== undefined && to !== undefined ? `${from} -> ${to}` : (to ?? `${from} removed`))
  );
}

/** The comment of a change that is no Template's begins with its source. */
export function rowOf(change: PlannedChange, group: Recipients): Row {
  const [field, values, comment] = cellsOf(change, group);
  return [field, values, change.sourceName ? `${change.sourceName}: ${comment}` : comment];
}

function cellsOf(change: PlannedChange, { running, blockedBy, isOneVm }: Recipients): Row {
  const { from, to, reason, outcome, difference, allow, objects = [] } = change;
  const path = change.path.replace(/^spec\.(?=dataVolumeTemplates)/, "");
  const transition = transitionOf(change);
  switch (outcome) {
    case "apply": {
      const sign = from === undefined ? "+" : to === undefined ? "-" : "~";
      const guests = running > 0 && !isOneVm && !path.startsWith("metadata.") ? ` (${running} running)` : "";
      const why = running > 0 && change.effectReason ? `: ${change.effectReason}` : "";
      const comment = `${change.effect}${guests}${why}${change.overwrites ? "; replaces the owner's value" : ""}`;
      return blockedBy.length > 0
        ? [`! ${path}`, transition, "not applied"]
        : [`${sign} ${path}`, transition, comment];
    }
    case "waiting":
      return [`> ${path}`, transition, `${change.effect}; waits for the window`];
    case "held":
      return [
        `! ${path}`,
        transition,
        `${reason}${allow ? `; allow: [${allow.join(", ")}]` : ""}${objects[0] ? `: ${someOf(objects)}` : ""}`,
      ];
    case "reported":
      return [`? ${path}`, transition, "only reported"];
    case "newVmsOnly":
      return [`= ${path}`, transition, `new VMs only: ${reason}`];
    default:
      if (change.source) return [`= ${path}`, transition, `not applied, since ${reason}`];
      if (difference) return [`= ${path}`, "kept", `${reason}; in the template, ${difference}`];
      return [
        `= ${path}`,
        from === undefined ? "stays unset" : `${from} kept`,
        `${reason}; the template ${to === undefined ? "drops it" : `says ${to}`}`,
      ];
  }
}

/** A VM that was only linked to its Template may lack much of it, and still have nothing due. */
export function differingText({ differingFields: fields }: Pick<VmGroup, "differingFields">): string[] {
  if (!fields) return [];
  return [
    `differs from the Template in ${count(fields, "field")}, kept as the owner's; \`shiftyard explain\` lists them`,
  ];
}

/** Why none of a group's changes is made. */
export function blockedTexts({
  blockedBy,
  blockedKind,
}: Pick<VmGroup, "blockedBy" | "blockedKind">): string[] {
  return blockedBy.map(
    (text) => `! held, because ${blockedKind === "brokenRule" ? "this would break a rule: " : ""}${text}`,
  );
}

export function warningsOf({ warnings, notRestarted }: Pick<VmGroup, "warnings" | "notRestarted">): string[] {
  return notRestarted ? [...warnings, `not restarted: ${notRestarted.reason}`] : warnings;
}

/** The first sections, and any later one that `mustShow`. */
export function capped<T extends Section>(
  sections: T[],
  mustShow: (section: T) => boolean = () => false,
): Section[] {
  const shown = sections.filter((section, index) => mustShow(section) || index < MAX_SECTIONS);
  const rest = sections.length - shown.length;
  return rest > 0
    ? [...shown, { heading: `and ${count(rest, "more group")}; ${SEE_ALL}`, rows: [], remarks: [] }]
    : shown;
}

/** A function that gives each of these rows as a line, with the columns aligned. */
export function aligner(rows: readonly Row[]): (row: Row) => string {
  // One long cell must not push every other line to the right.
  const width = (column: 0 | 1, limit: number) =>
    rows.reduce((most, row) => (row[column].length > limit ? most : Math.max(most, row[column].length)), 0);
  const first = width(0, 52);
  const second = width(1, 28);
  return ([field, values, comment]) =>
    [field.padEnd(first), values.padEnd(second), comment].filter(Boolean).join("  ").trimEnd();
}

export function layOut(sections: Section[]): string[] {
  const line = aligner(sections.flatMap(({ rows }) => rows));
  return sections.flatMap(({ heading, rows, remarks }) => [
    `  ${heading}`,
    ...[...rows.map(line), ...remarks].map((text) => `    ${text}`),
  ]);
}
