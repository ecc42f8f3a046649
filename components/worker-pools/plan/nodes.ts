// What `up` waits for, and what it then tells of each pool.
import { hasFailed, machinesOf } from "../../machine-api/objects.ts";
import { type MachineGoal, progressOf, READY_NODE, type SetProgress } from "../../machine-api/progress.ts";
import { waitForMachines } from "../../machine-api/wait.ts";
import { managedPools, type Spec } from "../config/resolve.ts";
import type { WorkerPoolStatus } from "../outputs.ts";
import { judgeIn } from "../update/plan-update.ts";
import type { CurrentState } from "./current-state.ts";
import { type Plan, setsOf } from "./plan.ts";
import { isMadeFrom } from "./template.ts";

export type PoolStatuses = Record<string, WorkerPoolStatus>;

/** Waits until every Machine has a Ready Node. An autoscaled set needs only as many as its minimum. */
export async function waitForNodes(
  spec: Spec,
  current: CurrentState,
  plan: Plan,
  report: (line: string) => void,
): Promise<PoolStatuses> {
  const goal = goalOf(plan);
  const excused = excusedSets(current, plan);
  const options = {
    names: plan.clones.map(({ name }) => name).filter((name) => !excused.includes(name)),
    goal,
    timeoutMinutes: spec.timeouts.nodesMinutes,
    timeoutPath: "workerPools.timeouts.nodesMinutes",
  };
  const notAwaited = excused.map((name) => progressOf(name, current, goal));
  return statusesOf(spec, current, plan, [
    ...(await waitForMachines(current.api, options, report)),
    ...notAwaited,
  ]);
}

/** What a preview can say: the pools as they are, if `up` would leave their Machines so. */
export function unchangedPools(spec: Spec, current: CurrentState, plan: Plan): PoolStatuses | undefined {
  if (plan.clones.some(({ live, replicas }) => live?.spec.replicas !== replicas)) return undefined;
  if (plan.updates.some(({ replaced, surplus }) => replaced.length + surplus.length > 0)) return undefined;
  const goal = goalOf(plan);
  const progress = plan.clones.map(({ name }) => progressOf(name, current, goal));
  return progress.every(({ settled }) => settled) ? statusesOf(spec, current, plan, progress) : undefined;
}

/**
 * A pool's old failure does not fail a run that changes only other pools. It does where sets are deleted, as the
 * pool may be the one that was to take their load.
 */
function excusedSets({ machines }: CurrentState, plan: Plan): string[] {
  const unchanged = plan.updates.filter(
    ({ pool, order }) =>
      !order &&
      setsOf(plan, pool).every(
        ({ live, replicas, template }) =>
          live?.spec.replicas === replicas && isMadeFrom(template, live.spec.template?.metadata),
      ),
  );
  if (unchanged.length === plan.updates.length || plan.retired.length > 0) return [];
  return unchanged
    .map(({ pool }) => setsOf(plan, pool))
    .filter((sets) => sets.some(({ live }) => live && machinesOf(live, machines).some(hasFailed)))
    .flatMap((sets) => sets.map(({ name }) => name));
}

function goalOf({ clones }: Plan): MachineGoal {
  const minimums = new Map(clones.flatMap(({ name, limits }) => (limits ? [[name, limits.min]] : [])));
  return { ...READY_NODE, minimums };
}

function statusesOf(
  spec: Spec,
  current: CurrentState,
  plan: Plan,
  progress: readonly SetProgress[],
): PoolStatuses {
  const byName = new Map(progress.map((set) => [set.name, set]));
  const statusOf = (pool: string): WorkerPoolStatus => {
    const sets = setsOf(plan, pool).map((set) => ({ set, machines: byName.get(set.name)?.machines ?? [] }));
    return {
      machineSets: sets.map(({ set }) => set.name),
      nodes: sets.flatMap(({ machines }) => machines.flatMap(({ node }) => node?.name ?? [])),
      outdatedMachines: sets.flatMap(({ set, machines }) =>
        machines
          .filter((one) => judgeIn(set, one, current).reasons.length > 0)
          .map(({ metadata }) => metadata.name),
      ),
    };
  };
  return Object.fromEntries(managedPools(spec).map(([pool]) => [pool, statusOf(pool)]));
}
