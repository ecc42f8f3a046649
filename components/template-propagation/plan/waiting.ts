// The work that waits while `rollout.window` is closed.
import { count } from "../../platform/text.ts";
import { localTime } from "../config/window.ts";
import type { VmGroup, WaitingWork } from "../report.ts";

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
  return `${work.join(" and ")} ${verb} for rollout.window, until ${localTime(Date.parse(until), timeZone)}`;
}
