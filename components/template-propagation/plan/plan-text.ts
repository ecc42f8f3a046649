// The plan as people read it.
import { count, someOf } from "../../platform/text.ts";
import type { PlanCounts, PlannedChange, PropagationReport, VmGroup } from "../report.ts";

const MAX_SECTIONS = 25;
const MORE = "set SHIFTYARD_REPORT_DIR, or use `shiftyard plan --format json`, to see all";

type Row = [field: string, values: string, comment: string];

interface Section {
  heading: string;
  rows: Row[];
  remarks: string[];
}

export function planText(template: string, counts: PlanCounts, groups: readonly VmGroup[]): string {
  const adopted = groups.reduce((sum, { action, vms }) => sum + (action === "adopt" ? vms.length : 0), 0);
  const figures: [number, string][] = [
    [counts.toUpdate, "to update"],
    [adopted, "to adopt"],
    [counts.toRecord - adopted, "to record"],
    [counts.toResume, "to restart"],
    [counts.awaitingRestart - counts.toResume, "awaiting restart"],
    [counts.conflict, "in conflict"],
    [counts.held, "held"],
  ];
  const summary = figures.flatMap(([n, what]) => (n > 0 ? [`${n} ${what}`] : [])).join(", ") || "all current";
  // What is blocked matters most, so it is never what gets cut.
  const ordered = groups.toSorted((a, b) => Math.sign(b.blockedBy.length) - Math.sign(a.blockedBy.length));
  const sections = [...capped(ordered.flatMap(groupSection)), ...capped(heldSections(groups))];
  return [`${template}: ${count(counts.vms, "VM")}, ${summary}`, ...layOut(sections)].join("\n");
}

export function leftAloneText(leftAlone: PropagationReport["leftAlone"]): string {
  const total = leftAlone.reduce((sum, { vms }) => sum + vms.length, 0);
  const sections = leftAlone.map(({ reason, vms }) => ({
    heading: namesOf(vms),
    rows: [],
    remarks: [reason],
  }));
  return [`${count(total, "VM")} left alone`, ...layOut(capped(sections))].join("\n");
}

function namesOf(vms: readonly string[], limit?: number): string {
  return `${count(vms.length, "VM").padEnd(8)} ${someOf(vms, limit)}`;
}

function groupSection(group: VmGroup): Section[] {
  const blocked = group.blockedBy.length > 0;
  const rows = group.changes
    .filter(({ outcome }) => outcome !== "held")
    .map((change) => rowOf(change, group));
  const onlyBase = {
    adopt: "adopted: only the base annotation is written",
    record: "only the base annotation is written",
  };
  const remarks = [
    ...group.blockedBy.map(
      (rule) => `! held, because ${rule.startsWith("the server") ? "" : "this would break a rule: "}${rule}`,
    ),
    ...group.warnings.map((warning) => `warning: ${warning}`),
    ...(group.action === "adopt" || group.action === "record" ? [onlyBase[group.action]] : []),
  ];
  return rows.length + remarks.length > 0
    ? [{ heading: namesOf(group.vms, blocked ? 10 : 3), rows, remarks }]
    : [];
}

// A held change is mostly the same for every group, so it is shown once, with the VMs that share it.
function heldSections(groups: readonly VmGroup[]): Section[] {
  const held = groups.flatMap((group) =>
    group.changes
      .filter(({ outcome }) => outcome === "held")
      .map((change) => ({ row: rowOf(change, group), group, objects: change.objects ?? [] })),
  );
  const lines = [...Map.groupBy(held, ({ row }) => row.join()).values()].map((same) => ({
    rows: same.slice(0, 1).map(({ row }) => row),
    vms: same.flatMap(({ group }) => group.vms),
    objects: [...new Set(same.flatMap(({ objects }) => objects))],
  }));
  return [...Map.groupBy(lines, ({ vms }) => vms.join()).values()].map((same) => {
    const vms = same[0]?.vms ?? [];
    return {
      heading: `held for ${count(vms.length, "VM")}: ${someOf(vms)}`,
      rows: same.flatMap(({ rows, objects }) =>
        rows.map(([field, values, why]): Row => [
          field,
          values,
          objects[0] ? `${why}: ${someOf(objects)}` : why,
        ]),
      ),
      remarks: [],
    };
  });
}

function rowOf(change: PlannedChange, { running, blockedBy }: VmGroup): Row {
  const { from, to, reason, outcome } = change;
  const path = change.path.replace(/^spec\.(?=dataVolumeTemplates)/, "");
  const transition = change.movedFrom
    ? `${to}, moved from ${change.movedFrom}`
    : from !== undefined && to !== undefined
      ? `${from} -> ${to}`
      : (to ?? `${from} removed`);
  switch (outcome) {
    case "apply": {
      const sign = from === undefined ? "+" : to === undefined ? "-" : "~";
      const guests =
        running > 0 && !/^(spec\.template\.)?metadata\./.test(path) ? ` (${running} running)` : "";
      const comment = `${change.effect}${guests}${change.overwrites ? "; replaces the owner's value" : ""}`;
      return blockedBy.length > 0
        ? [`! ${path}`, transition, "not applied"]
        : [`${sign} ${path}`, transition, comment];
    }
    case "held":
      return [
        `! ${path}`,
        transition,
        `${reason}${change.allow ? `; allow: [${change.allow.join(", ")}]` : ""}`,
      ];
    case "newVmsOnly":
      return [`= ${path}`, transition, `new VMs only: ${reason}`];
    default:
      return [
        `= ${path}`,
        from === undefined ? "stays unset" : `${from} kept`,
        `${reason}; the template ${to === undefined ? "drops it" : `says ${to}`}`,
      ];
  }
}

function capped(sections: Section[]): Section[] {
  const rest = sections.length - MAX_SECTIONS;
  const more =
    rest > 0 ? [{ heading: `and ${count(rest, "more group")}; ${MORE}`, rows: [], remarks: [] }] : [];
  return [...sections.slice(0, MAX_SECTIONS), ...more];
}

function layOut(sections: Section[]): string[] {
  const rows = sections.flatMap((section) => section.rows);
  // One long cell must not push every other line to the right.
  const width = (column: 0 | 1, limit: number) =>
    Math.max(0, ...rows.map((row) => row[column].length).filter((n) => n <= limit));
  const [first, second] = [width(0, 52), width(1, 28)];
  return sections.flatMap(({ heading, rows, remarks }) => [
    `  ${heading}`,
    ...rows.map(
      ([field, values, comment]) => `    ${field.padEnd(first)}  ${values.padEnd(second)}  ${comment}`,
    ),
    ...remarks.map((remark) => `    ${remark}`),
  ]);
}
