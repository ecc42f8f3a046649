// The work that waits for `rollout.window`, in words.
import { count } from "../../../platform/text.ts";
import { localTime } from "../../../platform/config/window.ts";
import type { WaitingWork } from "../../plan/types.ts";

/** "2 live updates and 1 restart wait for rollout.window, until Sat 2026-12-26 22:00 Europe/Riga". */
export function waitingSentence({
  updates,
  restarts,
  until,
  timeZone,
  window,
}: Omit<WaitingWork, "changeIds">): string {
  const work = [
    ...(updates.length > 0 ? [count(updates.length, "live update")] : []),
    ...(restarts.length > 0 ? [count(restarts.length, "restart")] : []),
  ];
  const verb = updates.length + restarts.length === 1 ? "waits" : "wait";
  return `${work.join(" and ")} ${verb} for ${windowText({ window, until, timeZone })}`;
}

export function windowText({
  window = "rollout.window",
  until,
  timeZone,
}: Pick<WaitingWork, "window" | "until" | "timeZone">): string {
  return `${window}, until ${localTime(Date.parse(until), timeZone)}`;
}
