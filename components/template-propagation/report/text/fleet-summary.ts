// The plans of all Templates as one: each distinct change once, with the VMs that get it.
import { distinct, sum } from "../../../platform/collections.ts";
import { count, someOf } from "../../../platform/text.ts";
import type { PropagationReport, TemplatePlan, VmGroup } from "../../plan/types.ts";
import type { PlannedChange } from "../../vm/change.ts";
import { reasonNamesOf } from "../withheld.ts";
import { blockedTexts, countSources, differingText, type Row, rowOf, warningsOf } from "./rows.ts";
import { figuresOf, NOT_IN_SAVED_PLAN } from "./template-text.ts";
import { waitingSentence } from "./waiting.ts";

const MAX_ROWS = 25;
/** These only say which release of its Template a VM has. */
const BOOKKEEPING = /\bmetadata\.(?:labels|annotations)\.vm\.kubevirt\.io\/(template\.(?:version|revision))$/;

export interface SummaryRow {
  vms: string[];
  /** The columns of a change, or a remark that takes the whole line. */
  content: Row | string;
  needsRestart?: boolean;
  /** The remark is of little use without some of the VMs' names. */
  namesVms?: boolean;
}

export interface FleetSummary {
  headline: string;
  /** `namespace/name` of each VM that the plan may restart: those for now, and those for the window. */
  restarts: { heading: string; vms: string[] }[];
  /** The changes that are applied come first, and none of them is ever left out. */
  rows: SummaryRow[];
  /** The holds and conflicts that were there before: a row for each kind, with the command that lists its VMs. */
  earlier: SummaryRow[];
  /** How many rows about other things were left out. */
  omitted: number;
}

interface Occurrence {
  change: PlannedChange;
  group: VmGroup;
}

export function summarize({
  templates,
  stack,
}: Pick<PropagationReport, "templates" | "stack">): FleetSummary {
  const groups = templates.flatMap((plan) => plan.groups);
  const { earlier = [], fresh = [] } = Object.groupBy(
    templates.flatMap(({ groups, earlierHolds = [] }) =>
      groups.flatMap((group) => group.changes.map((change) => ({ change, group, earlierHolds }))),
    ),
    ({ change, earlierHolds }) =>
      ["held", "conflict"].includes(change.outcome) && earlierHolds.includes(change.id) ? "earlier" : "fresh",
  );
  const { applied = [], bookkeeping = [], held = [], kept = [] } = Object.groupBy(fresh, kindOf);
  const named = (rows: SummaryRow[]) => rows.map((row) => ({ ...row, namesVms: true }));
  const before = [remarks(templates, deferrals), waitingRow(templates)];
  const after = [
    remarks(templates, ({ leftAwaitingRestart: vms }) => [{ vms, text: "left awaiting restart" }]),
    named(remarks(templates, ({ notInSavedPlan: vms = [] }) => [{ vms, text: NOT_IN_SAVED_PLAN }])),
    named(remarks(groups, (group) => blockedTexts(group).map((text) => ({ vms: group.vms, text })))),
    changeRows(held),
    changeRows(kept),
    remarks(groups, ({ action, vms, differingFields }) =>
      action === "none" ? [] : differingText({ differingFields }).map((text) => ({ vms, text })),
    ),
    remarks(groups, (group) =>
      warningsOf(group).map((warning) => ({ vms: group.vms, text: `warning: ${warning}` })),
    ),
  ];
  const vms = new Set(groups.flatMap((group) => group.vms)).size;
  return {
    headline: `${count(vms, "VM")} of ${countSources(templates)}: ${figuresOf(templates)}`,
    restarts: restartLists(templates),
    rows: [
      ...before.flatMap((rows) => rows.slice(0, MAX_ROWS)),
      ...changeRows(applied).sort((a, b) => Number(b.needsRestart) - Number(a.needsRestart)),
      ...bookkeepingRow(bookkeeping, groups),
      ...after.flatMap((rows) => rows.slice(0, MAX_ROWS)),
    ],
    earlier: earlierRows(earlier, stack),
    omitted: sum([...before, ...after].map((rows) => Math.max(0, rows.length - MAX_ROWS))),
  };
}

function earlierRows(occurrences: Occurrence[], stack: string | undefined): SummaryRow[] {
  const named = occurrences.flatMap((each) => reasonNamesOf(each.change).map((name) => ({ ...each, name })));
  const rows = [...Map.groupBy(named, ({ name }) => name)].map(([name, same]): SummaryRow => {
    const sign = same[0]?.change.outcome === "held" ? "!" : "=";
    const paths = someOf(distinct(same.map(({ change }) => change.path)), 1);
    return {
      vms: distinct(same.flatMap(({ group }) => group.vms)),
      content: [`${sign} ${paths}`, "", `shiftyard status${stack ? ` -s ${stack}` : ""} --reason ${name}`],
    };
  });
  return largestFirst(rows);
}

// A saved plan also agrees to the restarts that wait, so those are named too.
function restartLists(templates: TemplatePlan[]): FleetSummary["restarts"] {
  const lists: [what: string, names: string[]][] = [
    ["to restart", templates.flatMap(({ restarts }) => restarts)],
    ["to restart in the window", templates.flatMap(({ waiting }) => waiting?.restarts ?? [])],
  ];
  return lists.flatMap(([what, names]) => {
    const vms = distinct(names).sort();
    return vms.length > 0 ? [{ heading: `${count(vms.length, "VM")} ${what}:`, vms }] : [];
  });
}

function kindOf({ change, group }: Occurrence): "applied" | "bookkeeping" | "held" | "kept" | "ignored" {
  if (change.outcome === "waiting") return "applied";
  // The config has settled these, and they would be listed for ever.
  if (change.outcome === "ignored") return "ignored";
  if (change.outcome !== "apply") return change.outcome === "held" ? "held" : "kept";
  if (group.blockedBy.length > 0) return "held";
  return BOOKKEEPING.test(change.path) ? "bookkeeping" : "applied";
}

function deferrals({ deferred, groups }: TemplatePlan): { vms: string[]; text: string }[] {
  if (!deferred) return [];
  const vms = groups.flatMap((group) => (group.action === "update" ? group.vms : []));
  return [{ vms, text: `nothing is changed: ${deferred}` }];
}

function waitingRow(templates: TemplatePlan[]): SummaryRow[] {
  const all = templates.flatMap(({ waiting }) => waiting ?? []);
  const updates = all.flatMap((each) => each.updates);
  const restarts = all.flatMap((each) => each.restarts);
  const vms = distinct([...updates, ...restarts]);
  return all.slice(0, 1).map((first) => ({ vms, content: waitingSentence({ ...first, updates, restarts }) }));
}

function remarks<T>(items: T[], remarksOn: (item: T) => { vms: string[]; text: string }[]): SummaryRow[] {
  const byText = Map.groupBy(items.flatMap(remarksOn), ({ text }) => text);
  const rows = [...byText].map(([content, same]) => ({
    content,
    vms: distinct(same.flatMap(({ vms }) => vms)),
  }));
  return largestFirst(rows.filter(({ vms }) => vms.length > 0));
}

function changeRows(occurrences: Occurrence[]): SummaryRow[] {
  const alike = Map.groupBy(occurrences, ({ change, group }) => {
    const { outcome, path, from, to, movedFrom, difference, reason, allow, overwrites } = change;
    // What owners have set differs from VM to VM, and does not make another change.
    const isOwners = overwrites ?? ["conflict", "pinned"].includes(outcome);
    const values = difference ?? [isOwners ? from === undefined : from, to];
    return JSON.stringify([
      outcome,
      // An upgrade makes the same change to dozens of instancetypes.
      change.source?.split("/")[0],
      path,
      values,
      movedFrom,
      reason,
      allow,
      group.blockedBy.length > 0,
    ]);
  });
  return largestFirst([...alike.values()].map(changeRow));
}

/** The same change may be live for some VMs, and need a restart for others. */
function changeRow(occurrences: Occurrence[]): SummaryRow {
  const froms = distinct(occurrences.flatMap(({ change }) => change.from ?? []));
  const objects = distinct(occurrences.flatMap(({ change }) => change.objects ?? []));
  const from = froms.length > 0 ? someOf(froms) : undefined;
  const [first, ...others] = distinct(occurrences.flatMap(({ change }) => change.sourceName ?? [])).sort();
  const sourceName = others.length > 0 ? `${first} and ${others.length} more` : first;
  const anyRuns = occurrences.some(({ group }) => group.running > 0);
  const byEffect = Map.groupBy(
    occurrences.filter(({ group }) => group.running > 0 || !anyRuns),
    ({ change }) => [change.effect, change.effectReason].join(),
  );
  const rows = [...byEffect.values()].flatMap((same) => {
    const running = sum(same.map(({ group }) => group.running));
    return same
      .slice(0, 1)
      .map(({ change, group }) => rowOf({ ...change, from, objects, sourceName }, { ...group, running }));
  });
  const [field = "", values = ""] = rows[0] ?? [];
  return {
    vms: distinct(occurrences.flatMap(({ group }) => group.vms)),
    content: [field, values, distinct(rows.map(([, , comment]) => comment)).join("; ")],
    needsRestart: [...byEffect.values()].flat().some(({ change }) => change.effect === "needs restart"),
  };
}

function bookkeepingRow(occurrences: Occurrence[], groups: VmGroup[]): SummaryRow[] {
  const onlyBase = groups.filter(({ action }) => action === "adopt" || action === "record");
  const vmsOf = (some: VmGroup[]) => distinct(some.flatMap((group) => group.vms));
  const vms = vmsOf([...occurrences.map(({ group }) => group), ...onlyBase]);
  const share = (some: VmGroup[]) => {
    const { length } = vmsOf(some);
    return length < vms.length ? ` (${count(length, "VM")})` : "";
  };
  const byField = Map.groupBy(occurrences, ({ change }) => BOOKKEEPING.exec(change.path)?.[1]);
  const fields = [...byField].map(([field, same]) => {
    const values = (side: "from" | "to") =>
      someOf(distinct(same.map(({ change }) => change[side] ?? "none")));
    return `${field} ${values("from")} -> ${values("to")}${share(same.map(({ group }) => group))}`;
  });
  const records = onlyBase.every(({ action }) => action === "adopt")
    ? "the base annotation"
    : "Shiftyard's own records";
  const what = [...fields, ...(onlyBase.length > 0 ? [`${records}${share(onlyBase)}`] : [])];
  return vms.length > 0 ? [{ vms, content: `bookkeeping: ${what.join("; ")}` }] : [];
}

function largestFirst(rows: SummaryRow[]): SummaryRow[] {
  return rows.sort((a, b) => b.vms.length - a.vms.length);
}
