// What becomes of one change, and the rulings that every change meets, whatever its source.
import type { JsonObject } from "../../platform/json.ts";
import type { PolicySettings } from "../config/policies.ts";
import type { ProposedChange, View } from "../sources/source.ts";
import type { PlannedChange, ShownChange } from "../vm/change.ts";
import { deviceAt, pathLabel, SOURCE } from "../vm/model/model.ts";
import { type Outcome, outcomeOf, type Reason, told } from "../vm/reasons/reasons.ts";
import type { Exemptions } from "./exemptions.ts";
import type { Guest } from "./guest.ts";
import type { Effect } from "./impact.ts";
import { whyHarmful } from "./outlook.ts";
import type { ReferenceCheck } from "./references/reference-check.ts";

export interface Decision {
  change: ProposedChange;
  /** Why it is not made. */
  reason?: Reason | undefined;
}

/** What a ruling goes by, besides the change. */
export interface Circumstances extends Pick<PolicySettings, "allow" | "onConflict"> {
  view: View;
  guest: Guest;
  exemptions: Exemptions;
  references: ReferenceCheck | undefined;
  /** Whether the run may restart the VM. */
  restartable: boolean;
  /** Whether the VM was ever restored from a snapshot. */
  restored: boolean;
}

export function having(outcome: Outcome, decisions: readonly Decision[]): ProposedChange[] {
  return decisions.flatMap(({ change, reason }) => (outcomeOf(reason) === outcome ? [change] : []));
}

/** What withholds a change, whatever becomes of the others. */
export function whyWithheld(
  { path, live, edited, veto, hold }: ProposedChange,
  { exemptions, onConflict, restored }: Circumstances,
): Reason | undefined {
  const first = veto ?? exemptions.of(path);
  if (first) return first;
  if (edited && live === undefined) return { kind: "removedByOwner", restored };
  return edited && onConflict !== "useTemplate" ? { kind: "changedByOwner", restored } : hold;
}

/** What holds a change, if anything. `merged` is the VM's model with every desired change in it. */
export function whyHeld(
  change: ProposedChange,
  merged: JsonObject,
  { guest, references, allow, restartable }: Circumstances,
): Reason | undefined {
  const allowed = [...allow, ...(change.allow ?? [])];
  const reason =
    (change.movedFrom ? undefined : references?.holdOn(change, merged)) ??
    whyHarmful(change, merged, guest, allowed) ??
    guest.holdOn(change, merged, restartable);
  if (!("allow" in reason)) return reason;
  if (guest.recovers(change, merged)) return undefined;
  const lacking = [...reason.allow, ...(change.hazards ?? [])].filter((kind) => !allowed.includes(kind));
  return lacking.length > 0 ? { ...reason, allow: lacking } : undefined;
}

/** Changes with the same unit are all made, or none is. A disk with no volume, or half a rename, is never valid. */
export function unitOf({ path, unit }: ProposedChange): string {
  if (unit) return unit;
  const device = deviceAt(path);
  const below = device?.below.join();
  if (device && (below === "" || below === SOURCE)) return `${device.family.name} ${device.key}`;
  return device && below === "name" ? `${device.family.name} name ${device.key}` : path.join();
}

/** A decision as the plan has it. */
export function planned(
  { change, reason }: Decision,
  { inTemplate, ...shown }: ShownChange,
  effect: Effect | undefined,
): PlannedChange {
  const always = { ...shown, ...(change.movedFrom && { movedFrom: pathLabel(change.movedFrom) }) };
  if (!reason) {
    const overwrites = change.edited && { overwrites: true };
    return { ...always, outcome: "apply", ...(inTemplate && { inTemplate }), ...effect, ...overwrites };
  }
  return {
    ...always,
    outcome: outcomeOf(reason),
    ...told(reason),
    ...("cause" in reason && reason.cause && { causedBy: reason.cause.path }),
    ...("allow" in reason && { allow: reason.allow }),
    ...("objects" in reason && { objects: reason.objects }),
  };
}
