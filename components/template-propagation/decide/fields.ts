// What becomes of each difference: made, kept for the owner, held, or left for new VMs.
import type { JsonObject } from "../../platform/json.ts";
import type { HoldKind, OnConflict } from "../config/args.ts";
import {
  whyNewVmsOnly,
  whyNeedsManualChange,
  switchesSizing,
} from "../sources/templates/merge/never-apply.ts";
import type { Comparison, AlignedVm } from "../sources/templates/merge/comparison.ts";
import type { Difference } from "../sources/templates/merge/differences.ts";
import type { Guest } from "./guest.ts";
import { HOLD_REASONS } from "./holds.ts";
import { deviceAt, put, shapeOf, SOURCE } from "../vm/model/model.ts";
import type { Path } from "../vm/model/tree.ts";

/** In rising order of precedence among the parts of one device. */
const OUTCOMES = ["apply", "held", "conflict", "pinned", "ignored", "newVmsOnly"] as const;
export type Outcome = (typeof OUTCOMES)[number];

export interface Decision extends Difference {
  outcome: Outcome;
  /** Why it is not applied. */
  reason: string;
  /** What `allow` lacks, if that is all that holds it. */
  needs: HoldKind[];
  /** Decisions with the same unit are all applied, or none is. */
  unit: string;
  /** The other objects that it is held for. */
  objects?: string[] | undefined;
}

export type ObjectHold = Pick<Decision, "reason" | "objects">;

/** Knows the objects beside the VM. `merged` is the VM with every wanted change in it. */
export interface ObjectCheck {
  holdOn(
    change: Pick<Difference, "path" | "wanted">,
    vm: AlignedVm,
    merged: JsonObject,
  ): ObjectHold | undefined;
}

export interface Policy {
  /** `namespace/name`. */
  template: string;
  onConflict: OnConflict;
  allow: readonly HoldKind[];
  guest: Guest;
  isPinned(path: Path): boolean;
  /** The entry of `policies` that ignores a path, if any. */
  ignoredBy(path: Path): string | undefined;
  /** Whether the VM was ever restored from a snapshot. */
  restored: boolean;
  objectCheck?: ObjectCheck | undefined;
}

export function decide(
  found: readonly Difference[],
  comparison: Comparison,
  aligned: AlignedVm,
  policy: Policy,
): Decision[] {
  const isSwitch = switchesSizing(found);
  const reshapes = found.some((each) => isTopology(each) && Number(each.wanted ?? 1) < Number(each.had ?? 1));
  const decided = found.map((difference): Decision => {
    const [outcome, reason] =
      isSwitch(difference) && !policy.ignoredBy(difference.path)
        ? (["held", "a switch to or from an instancetype is not carried over; make it by hand"] as const)
        : decideOne(difference, comparison, aligned, policy);
    // Sockets, cores and threads are one unit when any shrinks. Otherwise, going from 4 sockets x 1 core to
    // 1 x 4 would give 4 cores to each of the sockets that an owner keeps.
    return {
      ...difference,
      outcome,
      reason,
      needs: [],
      unit: reshapes && isTopology(difference) ? "topology" : unitOf(difference),
    };
  });
  return hold(decideByUnit(decided), aligned, policy);
}

/** Holds what `allow` lacks. The other changes may be unsafe without the held ones, so this repeats. */
function hold(decisions: Decision[], aligned: AlignedVm, policy: Policy): Decision[] {
  const { live } = aligned;
  const merged = applyTo(
    live,
    decisions.filter(({ outcome }) => outcome === "apply"),
  );
  const next = decisions.map((decision): Decision => {
    if (decision.outcome !== "apply") return decision;
    const objectHold = !decision.movedFrom && policy.objectCheck?.holdOn(decision, aligned, merged);
    if (objectHold) return { ...decision, outcome: "held", ...objectHold };
    const { needs: all, reason } = policy.guest.holdOn(decision, merged);
    if (reason && all.length === 0) return { ...decision, outcome: "held", reason };
    const assumed: HoldKind[] = decision.assumesDefault ? ["parameterDefault"] : [];
    const needs = [...all, ...assumed].filter((kind) => !policy.allow.includes(kind));
    return needs[0]
      ? { ...decision, outcome: "held", reason: reason ?? HOLD_REASONS[needs[0]], needs }
      : decision;
  });
  return next.every((decision, index) => decision === decisions[index])
    ? decisions
    : hold(decideByUnit(next), aligned, policy);
}

export function applyTo(live: JsonObject, changes: readonly Difference[]): JsonObject {
  return changes.reduce((model, { path, wanted, movedFrom }) => {
    const result = put(model, path, wanted);
    return movedFrom ? put(result, movedFrom, undefined) : result;
  }, live);
}

function decideOne(
  difference: Difference,
  comparison: Comparison,
  aligned: AlignedVm,
  policy: Policy,
): [Outcome, string] {
  const { path, edited, unknown, unclear } = difference;
  const never = whyNewVmsOnly(difference, comparison, aligned.live, policy.template);
  if (never) return ["newVmsOnly", never];
  const ignoredBy = policy.ignoredBy(path);
  if (ignoredBy) return ["ignored", `${ignoredBy} ignores it`];
  if (policy.isPinned(path)) return ["pinned", "the owner pinned it"];
  const who = policy.restored ? "a restore or the owner" : "the owner";
  if (edited && difference.live === undefined) return ["conflict", `${who} removed it`];
  if (edited && policy.onConflict !== "useTemplate") return ["conflict", `${who} changed it`];
  if (unknown.length > 0)
    return ["held", `this VM's value of ${unknown.join(", ")} is not known; give it a default`];
  if (unclear.length > 0)
    return [
      "held",
      `this VM's value of ${unclear.join(", ")} cannot be told from its text; make the change by hand`,
    ];
  const manual = whyNeedsManualChange(difference, comparison, aligned);
  return manual ? ["held", manual] : ["apply", ""];
}

function isTopology({ path }: Difference): boolean {
  return /^domain\.cpu\.(sockets|cores|threads)$/.test(shapeOf(path));
}

// A disk with no volume, or one half of a rename, is never valid.
function unitOf({ path }: Difference): string {
  const device = deviceAt(path);
  const below = device?.below.join();
  if (device && (below === "" || below === SOURCE)) return `${device.family.name} ${device.key}`;
  return device && below === "name" ? `${device.family.name} name ${device.key}` : path.join();
}

function decideByUnit(decisions: Decision[]): Decision[] {
  const units = Map.groupBy(decisions, ({ unit }) => unit);
  // Among holds, one that `allow` cannot lift goes first, and then the one that needs most.
  const rank = ({ outcome, needs }: Decision) => 10 * OUTCOMES.indexOf(outcome) + (needs.length || 9);
  return decisions.map((decision) => {
    const strictest = (units.get(decision.unit) ?? []).reduce(
      (a, b) => (rank(b) > rank(a) ? b : a),
      decision,
    );
    if (decision.movedFrom || strictest === decision) return decision;
    const { outcome, reason, needs, objects } = strictest;
    return {
      ...decision,
      outcome,
      needs,
      objects,
      reason: reason.replace(/(the owner \w+|ignores) it$/, "$1 what goes with it"),
    };
  });
}
