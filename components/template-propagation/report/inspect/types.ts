// What `shiftyard status` and `explain` say about VMs. These types are public, and hold no secret.
import type { HoldKind, OnConflict } from "../../config/args.ts";
import type { RecordedChange, WaitingWork } from "../../plan/types.ts";
import type { OwnerChange, PlannedChange } from "../../vm/change.ts";
import type { ReasonKind } from "../../vm/reasons/reasons.ts";

export const VM_STATES = [
  "unlinked",
  "leftAlone",
  "failed",
  "behind",
  "conflict",
  "held",
  "current",
] as const;

/** A VM has the first of these that applies to it. */
export type VmState = (typeof VM_STATES)[number];

export interface VmStatus {
  /** `namespace/name`. */
  vm: string;
  /** What it comes from, such as a Template's `namespace/name`. Empty if it names nothing. */
  source: string;
  state: VmState;
  /** Why it is in that state. It may be empty for a VM that is current. */
  reason: string;
  /** That reason's kind, for a VM that is `unlinked`, `leftAlone` or `failed`. */
  kind?: ReasonKind;
  /** Whether its guest lacks a change of Shiftyard's until it restarts. */
  awaitingRestart: boolean;
  /** Present if KubeVirt says `RestartRequired`: whether a change of Shiftyard's is among the causes. */
  restartRequired?: "shiftyard" | "other";
  /** Why its changes are not applied: what `allow` must name for each, or else the kind of its reason. */
  withheld: string[];
  /** The later states that apply to it too, such as `held` for a VM that is `behind`. */
  also: VmState[];
}

export interface VmExplanation extends VmStatus {
  running: boolean;
  /** Whether `up` would restart it. */
  toRestart: boolean;
  /** What waits for `rollout.window`, and until when. */
  waiting?: WaitingWork | undefined;
  /** The version of its Template that it is compared with. */
  base?: {
    template: string;
    /** The base's `vm.kubevirt.io/template.version`. */
    release?: string | undefined;
    /** False until `up` has stored it on the VM. */
    recorded: boolean;
  };
  /** Where the VM differs from its base: what its owner chose at its creation, or changed since. */
  ownerChanges: OwnerChange[];
  /** What its source has changed, and the VM lacks. */
  changes: ExplainedChange[];
  /** Rules that the changes would break, or the server's refusal. If there are any, no change is made. */
  blockedBy: string[];
  blockedKind?: ReasonKind | undefined;
  warnings: string[];
  /** The entries of `policies` that match it, in their order. */
  policies: ExplainedPolicy[];
  /** What Shiftyard changed on it before, oldest first, as its annotation `shiftyard/changes` has it. */
  record: RecordedChange[];
  /** For a VM that is not followed, what would have it followed. For one that has failed, how to go on. */
  advice: string[];
}

export interface ExplainedChange extends PlannedChange {
  /** Each way to lift what keeps this change from the VM. Empty for a change that is due. */
  remedies: string[];
}

export interface ExplainedPolicy {
  /** Its place in `policies`, from 0. */
  index: number;
  allow: HoldKind[];
  ignore: string[];
  onConflict?: OnConflict | undefined;
  restart?: "never" | "ifRequired" | "anyRequired" | undefined;
}

/** VMs that are not followed for one reason, and what would reach the first of them. */
export interface UnfollowedVms {
  reason: string;
  vms: string[];
  advice: string[];
}

/**
 * Where a VM stands with one change. It is `running` with it, has it `staged` until its guest restarts, or has it
 * and is `stopped`. Or it lacks it: `waiting` for a run or a window, `held` for any other reason, or `failed`.
 */
export const CHANGE_STAGES = ["running", "staged", "stopped", "waiting", "held", "failed"] as const;
export type ChangeStage = (typeof CHANGE_STAGES)[number];

/** One field's new value, and the `namespace/name` of the VMs at each stage. */
export interface ChangeProgress extends Record<ChangeStage, string[]> {
  path: string;
  /** Absent where the field is removed. */
  to?: string | undefined;
}
