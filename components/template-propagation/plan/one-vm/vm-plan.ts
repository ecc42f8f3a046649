// The plan for one VM, and what is left of it when its changes are not made.
import type { JsonObject } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import type { Decided } from "../../decide/decide.ts";
import { type Impact, NO_IMPACT } from "../../decide/impact.ts";
import { outcomeOf, type Reason, told } from "../../vm/reasons/reasons.ts";
import { isRunning } from "../../vm/status.ts";
import type { FailedGuest, Undo } from "../failures/undo.ts";
import type { TriedChange } from "../outcomes.ts";
import type { VmGroup } from "../types.ts";
import { NO_RESTART, type RestartPlan } from "./restarts.ts";

export interface VmPlan extends Pick<
  VmGroup,
  "action" | "changes" | "warnings" | "policies" | "differingFields"
> {
  /** The merge patch that makes the changes, with what the VM must remember. */
  patch?: JsonObject;
  /** The ControllerRevisions that the patch names, and that must be made first. */
  revisions?: KubeObject[];
  standIns?: Decided["standIns"];
  /** Why none of the changes is made. */
  blockedBy: Reason[];
  /** Whether it has a conflict under `onConflict: fail`. */
  failsOnConflict?: boolean;
  /** What the write does to a guest, if one runs. */
  impact: Impact;
  restart: RestartPlan;
  /** The write if the VM takes none of its changes. */
  withoutChanges(): Write;
  /** What an error about this VM must not quote. */
  secrets(): string[];
  /** The plan in `rollout.window`, if some of it waits for that. */
  whenOpen?: VmPlan;
  /** The changes that reach its guest in this run, and that a canary must have survived. */
  tried?: TriedChange[];
  /** What takes back the writes that its guest has yet to survive. */
  undo?: Undo | undefined;
  /** A failure that an earlier run did not see to its end. Nothing else is done to the VM until it is. */
  unsettled?: FailedGuest;
}

export type Write = Pick<VmPlan, "action" | "patch" | "warnings">;

/** Whether the write itself may disturb the guest, and so is made only in the window. */
export function actsOnGuest(vm: KubeObject, { patch, impact }: VmPlan): boolean {
  return patch !== undefined && isRunning(vm) && (impact.mayAct || impact.restart === "urgent");
}

/** The plan without any write or restart. */
export function withoutWrite({ patch, revisions, ...plan }: VmPlan): VmPlan {
  const { awaited } = plan.restart;
  return { ...plan, action: "none", impact: NO_IMPACT, restart: { ...NO_RESTART, awaited, due: awaited } };
}

/** The plan that only writes what the VM must remember. `reason` goes to each change that it would have made. */
export function withheld(plan: VmPlan, reason?: Reason): VmPlan {
  const why = reason && { outcome: outcomeOf(reason), ...told(reason) };
  const changes = plan.changes.map((change) => (change.outcome === "apply" ? { ...change, ...why } : change));
  return { ...withoutWrite(plan), ...plan.withoutChanges(), changes };
}
