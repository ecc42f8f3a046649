// The plan as people read it.
import { count, someOf } from "../../platform/text.ts";
import type { PlannedChange, PropagationReport, TemplatePlan, VmGroup } from "../report.ts";
import { waitingSentence } from "./waiting.ts";

const MAX_SECTIONS = 25;
const NAMES_PER_LINE = 4;
const MORE = "set SHIFTYARD_REPORT_DIR, or use `shiftyard plan --format json`, to see all";

type Row = [field: string, values: string, comment: string];

interface Section {
  heading: string;
  rows: Row[];
  remarks: string[];
}

type Shown = Pick<
  TemplatePlan,
  "template" | "counts" | "groups" | "restarts" | "leftAwaitingRestart" | "waiting"
>;

/** `unnamed` are the VMs that would be restarted, had a saved plan named them. */
export function planText(plan: Shown, unnamed: readonly string[] = []): string {
  const { template, counts, groups, restarts, waiting } = plan;
  const adopted = groups.reduce((sum, { action, vms }) => sum + (action === "adopt" ? vms.length : 0), 0);
  const figures: [number, string][] = [
    [counts.toUpdate, "to update"],
    [adopted, "to adopt"],
    [counts.toRecord - adopted, "to record"],
    [restarts.length, "to restart"],
    [counts.awaitingRestart - counts.toResume, "awaiting restart"],
    [new Set(waiting && [...waiting.updates, ...waiting.restarts]).size, "waiting for the window"],
    [counts.conflict, "in conflict"],
    [counts.held, "held"],
  ];
  const summary = figures.flatMap(([n, what]) => (n > 0 ? [`${n} ${what}`] : [])).join(", ") || "all current";
  // What is blocked matters most, so it is never what gets cut.
  const ordered = groups.toSorted((a, b) => Math.sign(b.blockedBy.length) - Math.sign(a.blockedBy.length));
  const sections = [
    ...capped(ordered.flatMap(groupSection)),
    ...capped(heldSections(groups)),
    ...restartSections(plan, unnamed),
    ...(waiting
      ? [
          {
            heading: waitingSentence(waiting),
            rows: [],
            remarks: waiting.restarts.length > 0 ? [`to restart then: ${waiting.restarts.join(", ")}`] : [],
          },
        ]
      : []),
  ];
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

// Every restart is named, since that is what a reviewer agrees to.
function restartSections(
  { restarts, leftAwaitingRestart: left }: Shown,
  unnamed: readonly string[],
): Section[] {
  const lines = Array.from({ length: Math.ceil(restarts.length / NAMES_PER_LINE) }, (_, line) =>
    restarts.slice(line * NAMES_PER_LINE, (line + 1) * NAMES_PER_LINE).join(", "),
  );
  const sections: [vms: readonly string[], what: string, remarks: string[]][] = [
    [
      left,
      "left awaiting restart",
      [someOf(left, 10), "until they restart, they take no live updates of CPU, memory or placement"],
    ],
    [unnamed, "not restarted, since the saved plan does not name them", [someOf(unnamed, 10)]],
    [restarts, "to restart", lines],
  ];
  return sections.flatMap(([vms, what, remarks]) =>
    vms.length > 0 ? [{ heading: `${count(vms.length, "VM")} ${what}:`, rows: [], remarks }] : [],
  );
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
      const guests = running > 0 && !path.startsWith("metadata.") ? ` (${running} running)` : "";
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
