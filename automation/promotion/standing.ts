import type { Standing } from "../../components/platform/standing.ts";
import type { VmStep } from "../../components/template-propagation/contract.ts";
import { unreviewedVms } from "../ci/result.ts";
import type { Run } from "../engine/run.ts";

/** How a stack's machines stand after its `up`: what its rollouts did, and what its components have published. */
export function standingOf(run: Pick<Run, "propagation" | "rollouts" | "standings">): Standing {
  const outcomes = run.rollouts.flatMap(({ vms }) =>
    vms.map(({ vm, steps }) => ({
      machine: `VM ${vm}`,
      actions: steps.map(({ action }) => action),
      waits: isLeftToLaterRun(steps.at(-1)),
      changedAt: steps.findLast(({ action }) => action === "written" || action === "restarted")?.time,
    })),
  );
  const forWindow = run.propagation
    .flatMap(({ templates }) => templates.flatMap(({ waiting }) => waiting ?? []))
    .flatMap(({ updates, restarts, until }) =>
      [...updates, ...restarts].map((vm) => ({ machine: `VM ${vm}`, until })),
    );
  // A later run does not try a failed change again, and so may succeed without having survived it.
  const earlier = run.propagation.flatMap(({ failures = [] }) => failures).filter(({ excused }) => !excused);
  return {
    failed: [
      ...earlier.map(({ vm, rollback }) => ({
        machine: `VM ${vm}`,
        rolledBack: rollback.kind === "rolledBack",
      })),
      ...outcomes
        .filter(({ actions }) => actions.includes("failed"))
        .map(({ machine, actions }) => ({ machine, rolledBack: actions.includes("rolledBack") })),
      ...run.standings.flatMap(({ failed = [] }) => failed),
    ],
    waiting: [
      ...forWindow,
      ...passedOver(run.propagation).map((vm) => ({ machine: `VM ${vm}` })),
      ...outcomes.filter(({ waits }) => waits).map(({ machine }) => ({ machine })),
      ...run.standings.flatMap(({ waiting = [] }) => waiting),
    ],
    changed: [
      // These count even if a VM has been deleted since, or has no room for its change record.
      ...outcomes.flatMap(({ machine, changedAt }) => (changedAt ? { machine, changedAt } : [])),
      ...run.standings.flatMap(({ changed = [] }) => changed),
    ],
    readAt: run.standings.flatMap(({ readAt }) => readAt ?? []).sort()[0],
  };
}

/** The VMs that only a later run changes or restarts. They may be the very ones to put the change to the test. */
function passedOver(propagation: Run["propagation"]): string[] {
  return [
    ...unreviewedVms(propagation),
    ...propagation.flatMap(({ templates, leftAlone }) => [
      ...templates.flatMap(({ notInSavedPlan = [] }) => notInSavedPlan),
      ...leftAlone.flatMap(({ kind, vms }) => (kind === "snapshotUnderWay" ? vms : [])),
    ]),
  ];
}

/** A restart that is left to the VM's owner, as under `restart: never`, is one that no later run would make. */
function isLeftToLaterRun(step: VmStep | undefined): boolean {
  return step?.action === "waiting" && step.kind !== "awaitsRestart";
}
