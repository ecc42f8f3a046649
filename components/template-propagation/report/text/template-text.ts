// One Template's plan as people read it.
import { sum } from "../../../platform/collections.ts";
import { count, someOf } from "../../../platform/text.ts";
import type { PlanCounts, RolloutPlan, VmGroup } from "../../plan/types.ts";
import {
  blockedTexts,
  capped,
  differingText,
  layOut,
  namesOf,
  rowOf,
  type Section,
  warningsOf,
} from "./rows.ts";
import { waitingSentence } from "./waiting.ts";

const NAMES_PER_LINE = 4;
export const NOT_IN_SAVED_PLAN = "not restarted, since the saved plan does not name them";

export function planText(plan: RolloutPlan): string {
  const { template, counts, groups, deferred } = plan;
  const sections = [
    ...vmsSection(plan.restarts, "to restart", restartLines(plan.restarts)),
    ...groupSections(groups),
    ...waitingSections(plan),
    ...notRestartedSections(plan),
    ...capped(heldSections(groups)),
    ...(deferred ? [{ heading: `Nothing is changed: ${deferred}`, rows: [], remarks: [] }] : []),
  ];
  return [`${template}: ${count(counts.vms, "VM")}, ${figuresOf([plan])}`, ...layOut(sections)].join("\n");
}

/** Such as "5 to update, 2 held". */
export function figuresOf(plans: readonly RolloutPlan[]): string {
  const total = (key: keyof PlanCounts) => sum(plans.map(({ counts }) => counts[key] ?? 0));
  const groups = plans.flatMap((plan) => plan.groups);
  const adopted = sum(groups.map(({ action, vms }) => (action === "adopt" ? vms.length : 0)));
  const figures: [number, string][] = [
    [total("toUpdate"), "to update"],
    [adopted, "to adopt"],
    [total("toRecord") - adopted, "to record"],
    [sum(plans.map(({ restarts }) => restarts.length)), "to restart"],
    [total("awaitingRestart") - total("toResume"), "awaiting restart"],
    [
      new Set(plans.flatMap(({ waiting }) => (waiting ? [...waiting.updates, ...waiting.restarts] : [])))
        .size,
      "waiting for the window",
    ],
    [total("conflict"), "in conflict"],
    [total("held"), "held"],
    [total("reported"), "reported"],
  ];
  return figures.flatMap(([n, what]) => (n > 0 ? [`${n} ${what}`] : [])).join(", ") || "all current";
}

// What is blocked comes first, and then what is changed. No group is cut that alone shows an applied change.
function groupSections(groups: readonly VmGroup[]): Section[] {
  const rank = ({ blockedBy, action }: VmGroup) => (blockedBy.length > 0 ? 0 : action === "update" ? 1 : 2);
  const sections = groups
    .toSorted((a, b) => rank(a) - rank(b))
    .flatMap((group) => groupSection(group).map((section) => ({ ...section, group })));
  const shown = new Set<string>();
  return capped(sections, ({ group: { action, changes } }) => {
    const before = shown.size;
    for (const { outcome, id, to } of changes)
      if (action === "update" && outcome === "apply") shown.add(`${id} ${to}`);
    return shown.size > before;
  });
}

function groupSection(group: VmGroup): Section[] {
  const blocked = group.blockedBy.length > 0;
  const rows = group.changes
    .filter(({ outcome }) => outcome !== "held")
    .map((change) => rowOf(change, group));
  const onlyBase = {
    adopt: "adopted: only the base annotation is written",
    record: "only Shiftyard's own records are written",
  };
  const remarks = [
    ...blockedTexts(group),
    ...warningsOf(group).map((warning) => `warning: ${warning}`),
    ...(group.action === "adopt" || group.action === "record" ? [onlyBase[group.action]] : []),
    ...(group.action === "none" ? [] : differingText(group)),
  ];
  return rows.length + remarks.length > 0
    ? [{ heading: namesOf(group.vms, blocked ? 10 : 3), rows, remarks }]
    : [];
}

// A held change is mostly the same for every group, so it is shown once, with the VMs that share it.
function heldSections(groups: readonly VmGroup[]): Section[] {
  const held = groups.flatMap((group) =>
    group.changes.filter(({ outcome }) => outcome === "held").map((change) => ({ change, group })),
  );
  const alike = Map.groupBy(held, ({ change, group }) => rowOf({ ...change, objects: [] }, group).join());
  const lines = [...alike.values()].map((same) => {
    const objects = [...new Set(same.flatMap(({ change }) => change.objects ?? []))];
    return {
      rows: same.slice(0, 1).map(({ change, group }) => rowOf({ ...change, objects }, group)),
      vms: same.flatMap(({ group }) => group.vms),
    };
  });
  return [...Map.groupBy(lines, ({ vms }) => vms.join()).values()].map((same) => {
    const vms = same[0]?.vms ?? [];
    return {
      heading: `held for ${count(vms.length, "VM")}: ${someOf(vms)}`,
      rows: same.flatMap(({ rows }) => rows),
      remarks: [],
    };
  });
}

/** Every restart is named, since that is what a reviewer agrees to. */
export function restartLines(restarts: readonly string[]): string[] {
  return Array.from({ length: Math.ceil(restarts.length / NAMES_PER_LINE) }, (_, line) =>
    restarts.slice(line * NAMES_PER_LINE, (line + 1) * NAMES_PER_LINE).join(", "),
  );
}

function notRestartedSections({
  leftAwaitingRestart: left,
  notInSavedPlan: unnamed = [],
}: RolloutPlan): Section[] {
  return [
    ...vmsSection(left, "left awaiting restart", [
      someOf(left, 10),
      "until they restart, they take no live updates of CPU, memory or placement",
    ]),
    ...vmsSection(unnamed, NOT_IN_SAVED_PLAN, [someOf(unnamed, 10)]),
  ];
}

function vmsSection(vms: readonly string[], what: string, remarks: string[]): Section[] {
  return vms.length > 0 ? [{ heading: `${count(vms.length, "VM")} ${what}:`, rows: [], remarks }] : [];
}

function waitingSections({ waiting }: RolloutPlan): Section[] {
  if (!waiting) return [];
  const remarks = waiting.restarts.length > 0 ? [`to restart then: ${waiting.restarts.join(", ")}`] : [];
  return [{ heading: waitingSentence(waiting), rows: [], remarks }];
}
