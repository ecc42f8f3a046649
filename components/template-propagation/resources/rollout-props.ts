// What the program gives to a rollout resource, and what it makes of the outputs. None of it needs Pulumi.
import { Finding } from "../../platform/findings.ts";
import { digest } from "../../platform/json.ts";
import type { PlannedRollout } from "../plan/plan.ts";
import type { TemplatePlan, TemplateStatus } from "../report.ts";
import { pack } from "./packing.ts";
import type { RolloutOutputs, RolloutProps } from "./rollout-provider.ts";

const ADVICE =
  "Fix the cause, or revert the Template, and run `pulumi up` again: it goes on from here. To skip a VM, label it shiftyard/propagate=false.";

export function rolloutProps({ plan, spec }: PlannedRollout, runId: string): RolloutProps {
  return {
    template: plan.template,
    digest: digest([plan.version, plan.changeIds]),
    // A renewed token, or the look-ups for a new VM, leave a saved plan valid.
    orderId: digest({ ...spec, cluster: undefined, answers: undefined }),
    order: plan.pending ? pack(spec) : "",
    runId,
  };
}

/** A plan is printed unless all its VMs are current, and there is nothing to do or to wait for. */
export function isWorthPrinting({ pending, deferred, waiting, counts }: TemplatePlan): boolean {
  return (
    pending ||
    (deferred ?? waiting) !== undefined ||
    counts.current < counts.vms ||
    counts.awaitingRestart > 0
  );
}

/** A rollout that did not run, as under `--target`, still holds its last failure. Only this run's count. */
export function checkRollouts(failures: (RolloutOutputs["failure"] | undefined)[], runId: string): Finding[] {
  const errors = failures.flatMap((failure) => (failure?.runId === runId ? [failure.message] : []));
  return errors.length > 0 ? [...errors, ADVICE].map(Finding.error) : [];
}

/** `Count` is a number, or an Output of one. */
export function statusOf<Count>(
  { counts, pending, deferred }: TemplatePlan,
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
