// A change to a VM: as the code handles it, and as a plan shows it.
import type { Json, JsonObject } from "../../platform/json.ts";
import { put } from "./model/model.ts";
import { type Path, placeBefore } from "./model/tree.ts";
import type { HoldKind } from "./reasons/hazards.ts";
import type { Outcome, ReasonKind } from "./reasons/reasons.ts";

/** One field of a VM's model. */
export interface Change {
  path: Path;
  live: Json | undefined;
  /** Undefined removes the field. */
  desired: Json | undefined;
  /** If set, the value stays as it is and only moves here from that path. */
  movedFrom?: Path;
  /** For an entry of a list, the keys of the entries that come after it. By default a new one goes last. */
  followers?: readonly string[];
}

/** A field that a source has moved elsewhere. */
export interface Move {
  from: Path;
  to: Path;
}

export function applyTo(live: JsonObject, changes: readonly Change[]): JsonObject {
  return changes.reduce((model, { path, desired, movedFrom, followers = [] }) => {
    const result = placeBefore(put(model, path, desired), path, followers);
    return movedFrom ? put(result, movedFrom, undefined) : result;
  }, live);
}

/** What a source says of one of its changes. */
export interface ShownChange {
  /** The same for every VM that gets this change. */
  id: string;
  path: string;
  /** What it comes from, such as an instancetype as `Kind/name`. Absent for a Template's change. */
  source?: string;
  /** That source for people, such as `preference windows.11`. */
  sourceName?: string;
  /** The VM's value and the source's, as text. One is absent where a field is added or removed. */
  from?: string | undefined;
  to?: string | undefined;
  /** What the source changes inside a value that is too long to show whole, such as a rule of `validations`. */
  difference?: string;
  /** The source's own values, which depend on no VM, where they are not `from` and `to`. Only for what is applied. */
  inTemplate?: { from?: string | undefined; to?: string | undefined };
}

export interface PlannedChange extends ShownChange {
  /** `waiting` is made once `rollout.window` opens. `ignored` is left out by one of `policies`. */
  outcome: Outcome;
  /** The value moves here from that path. */
  movedFrom?: string;
  effect?: "live" | "needs restart" | "first boot only";
  /** Why it has that effect on these VMs, where the field alone does not say. */
  effectReason?: string;
  /** It replaces the owner's value, under `onConflict: useTemplate`. */
  overwrites?: boolean;
  /** Why it is not applied, for programs and for people. */
  kind?: ReasonKind;
  reason?: string;
  /** The other field that it is pinned, ignored or in conflict with. */
  causedBy?: string;
  /** What `allow` must name to let it through. */
  allow?: HoldKind[];
  /** What it is held for, as `Kind namespace/name`: missing objects, or those that would stop selecting the VMs. */
  objects?: string[];
}

/** `from` is the base's value and `to` the VM's, as text. One is absent where a field is added or removed. */
export interface OwnerChange {
  path: string;
  from?: string | undefined;
  to?: string | undefined;
}

/** Whether a change is to a label or annotation, of the VM or of its instance. */
export function isMetadata({ path }: Pick<ShownChange, "path">): boolean {
  return /^(spec\.template\.)?metadata\./.test(path);
}

export function isApplied({ outcome }: PlannedChange): boolean {
  return outcome === "apply";
}
