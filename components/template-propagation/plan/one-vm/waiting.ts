// The work that waits while `rollout.window` is closed.
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { count } from "../../../platform/text.ts";
import { localTime } from "../../config/window.ts";
import { isRunning } from "../../vm/status.ts";
import type { Impact } from "../../decide/impact.ts";
import type { VmGroup, WaitingWork } from "../types.ts";

/** Whether the write itself may disturb the guest, and so is made only in the window. */
export function actsOnGuest(vm: KubeObject, { patch, impact }: { patch?: object; impact: Impact }): boolean {
  return patch !== undefined && isRunning(vm) && (impact.mayAct || impact.restart === "urgent");
}

export function hasWaitingChange({ changes }: Pick<VmGroup, "changes">): boolean {
  return changes.some(({ outcome }) => outcome === "waiting");
}

/** "2 live updates and 1 restart wait for rollout.window, until Sat 2026-12-26 22:00 Europe/Riga". */
export function waitingSentence({
  updates,
  restarts,
  until,
  timeZone,
}: Omit<WaitingWork, "changeIds">): string {
  const work = [
    ...(updates.length > 0 ? [count(updates.length, "live update")] : []),
    ...(restarts.length > 0 ? [count(restarts.length, "restart")] : []),
  ];
  const verb = updates.length + restarts.length === 1 ? "waits" : "wait";
  return `${work.join(" and ")} ${verb} for ${windowText({ until, timeZone })}`;
}

export function windowText({ until, timeZone }: Pick<WaitingWork, "until" | "timeZone">): string {
  return `rollout.window, until ${localTime(Date.parse(until), timeZone)}`;
}
