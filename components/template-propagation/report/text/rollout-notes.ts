// What a plan says about the rollout as a whole: earlier failures, and the order of the restarts.
import { Finding } from "../../../platform/findings.ts";
import { count, someOf } from "../../../platform/text.ts";
import type { Failure } from "../../plan/outcomes.ts";
import type { PropagationReport, RestartOrder } from "../../plan/types.ts";
import { remediesFor } from "../../vm/reasons/reasons.ts";
import { adviceLines } from "./advice.ts";

const MAX_LINES = 20;

export function rolloutNotes({ failures = [], order }: PropagationReport): Finding[] {
  const failed = [
    `${count(failures.length, "VM")} failed in an earlier run:`,
    ...firstLines(failures.map((failure) => `${failure.vm}: ${failureText(failure)}`)),
    ...adviceLines(remediesFor("changeFailed", {}), 2),
  ];
  return [
    ...(failures.length > 0 ? [Finding.warning(failed.join("\n"))] : []),
    ...(order ? orderNotes(order).map(Finding.note) : []),
  ];
}

/** "after domain.firmware.bootloader, its guest agent did not connect within 600 s; it was rolled back". */
export function failureText({ changes, reason, rollback }: Failure): string {
  const paths = changes.flatMap(({ path }) => path || []);
  return `${paths.length > 0 ? `after the change of ${someOf(paths, 5)}, ` : ""}${reason}; ${rollback.reason}`;
}

function orderNotes({ batches, waiting, unobservable, budgetsUnreadIn }: RestartOrder): string[] {
  let number = 0;
  const steps = batches.map(
    ({ canary, vms }) => `${canary ? "canary" : `batch ${++number}`}: ${vms.join(", ")}`,
  );
  const waits = waiting.map(({ vm, reason }) => `${vm}: ${reason}`);
  return [
    steps.length > 1 && ["The order of restarts and live updates:", ...firstLines(steps)].join("\n"),
    waits.length > 0 &&
      [`${count(waits.length, "VM")} will wait, unless this changes:`, ...firstLines(waits)].join("\n"),
    unobservable.length > 0 &&
      `Shiftyard cannot tell whether the guest boots on ${count(unobservable.length, "VM")} to restart, with neither a guest agent nor a readiness probe: ${someOf(unobservable, 5)}`,
    budgetsUnreadIn.length > 0 &&
      `This login may not list PodDisruptionBudgets in ${someOf(budgetsUnreadIn, 5)}, so restarts there do not keep to them. Grant it list on poddisruptionbudgets.policy.`,
  ].filter((note) => note !== false);
}

function firstLines(lines: readonly string[]): string[] {
  const more =
    lines.length > MAX_LINES ? [`and ${lines.length - MAX_LINES} more, which the JSON plan has`] : [];
  return [...lines.slice(0, MAX_LINES), ...more].map((line) => `  ${line}`);
}
