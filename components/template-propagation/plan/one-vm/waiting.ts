// The work that waits while `rollout.window` is closed.
import type { KubeObject } from "../../../platform/kube/objects.ts";
import type { Impact } from "../../decide/impact.ts";
import { isRunning } from "../../vm/status.ts";
import type { VmGroup } from "../types.ts";

/** Whether the write itself may disturb the guest, and so is made only in the window. */
export function actsOnGuest(vm: KubeObject, { patch, impact }: { patch?: object; impact: Impact }): boolean {
  return patch !== undefined && isRunning(vm) && (impact.mayAct || impact.restart === "urgent");
}

export function hasWaitingChange({ changes }: Pick<VmGroup, "changes">): boolean {
  return changes.some(({ outcome }) => outcome === "waiting");
}
