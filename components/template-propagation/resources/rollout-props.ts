// What the program gives to a rollout resource, and what it makes of the outputs. None of it needs Pulumi.
import { Finding } from "../../platform/findings.ts";
import { digest } from "../../platform/json.ts";
import type { PlannedRollout } from "../plan/plan.ts";
import type { RolloutPlan, TemplateStatus } from "../plan/types.ts";
import { totalDone } from "../report/done.ts";
import { doneSentence } from "../report/text/done-text.ts";
import { transitionOf } from "../report/text/rows.ts";
import { pack } from "../plan/packing.ts";
import type { RolloutOutputs, RolloutProps } from "./rollout-provider.ts";

const ADVICE = [
  "Fix the cause, or revert the change at its source. The next run goes on from here.",
  "  A change that a guest did not come back from is not tried again until its source changes.",
  "  `shiftyard explain` on that VM gives the other ways to go on.",
].join("\n");

export function rolloutProps({ plan, spec }: PlannedRollout, runId: string): RolloutProps {
  return {
    template: plan.template,
    digest: digest([plan.version, plan.changeIds]),
    // A renewed token, or the look-ups for a new VM, leave a saved plan valid.
    orderId: digest({ ...spec, cluster: undefined, answers: undefined, vms: undefined, undoKey: undefined }),
    order: plan.pending ? pack(spec) : "",
    runId,
    changes: changeLines(plan),
  };
}

/**
 * One masked line for each change. These are the Template's own values, and name no VM, so that a saved plan stays
 * valid while VMs come and go.
 */
function changeLines({ groups, changeIds }: RolloutPlan): string[] {
  const planned = new Set(changeIds);
  const lines = groups
    .flatMap(({ changes }) => changes.filter(({ id, outcome }) => outcome === "apply" && planned.has(id)))
    .map(
      ({ path, from, to, inTemplate = { from, to }, movedFrom, difference }) =>
        `${path}: ${transitionOf({ ...inTemplate, movedFrom, difference })}`,
    );
  return [...new Set(lines)].sort();
}

/** A rollout that did not run, as under `--target`, still holds its last failure. Only this run's count. */
export function checkRollouts(failures: (RolloutOutputs["failure"] | undefined)[], runId: string): Finding[] {
  const errors = failures.flatMap((failure) => (failure?.runId === runId ? [failure.message] : []));
  return errors.length > 0 ? [...errors, ADVICE].map(Finding.error) : [];
}

/** What this run did, if any rollout ran in it. */
export function doneNotes(
  done: RolloutOutputs["done"][],
  plans: readonly RolloutPlan[],
  runId: string,
): Finding[] {
  const ran = done.flatMap((counts) => (counts?.runId === runId ? [counts] : []));
  return ran.length > 0 ? [Finding.note(doneSentence(totalDone(ran, plans)))] : [];
}

/** `Count` is a number, or an Output of one. */
export function statusOf<Count>(
  { counts, pending, deferred }: RolloutPlan,
  outputs: { updated: Count; awaitingRestart: Count },
): Record<keyof TemplateStatus, number | Count> {
  return {
    vms: counts.vms,
    current: deferred ? Math.max(0, counts.current - counts.toUpdate) : counts.current,
    updated: outputs.updated,
    conflict: counts.conflict,
    held: counts.held,
    awaitingRestart: pending ? outputs.awaitingRestart : counts.awaitingRestart,
  };
}
