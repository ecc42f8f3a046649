// What a run leaves undone in the pools, for a later stack that must not start before it is.
import { hasFailed, machinesOf } from "../../machine-api/objects.ts";
import { openingAt } from "../../platform/config/window.ts";
import { publishStanding, type Standing } from "../../platform/standing.ts";
import { managedPools, type Spec } from "../config/resolve.ts";
import type { CurrentState } from "../plan/current-state.ts";
import type { PoolStatuses } from "../plan/nodes.ts";
import type { Plan } from "../plan/plan.ts";

/** Later stacks go by this, also for a failure that this run excuses. A rollout that stops fails the run itself. */
export function publishPools(spec: Spec, current: CurrentState, plan: Plan, pools: PoolStatuses): void {
  const standing = standingOf(spec, current, plan, pools);
  if (standing.waiting.length + standing.failed.length > 0) publishStanding(standing);
}

/** `pools` are as the run has left them. */
export function standingOf(
  spec: Spec,
  { machines }: Pick<CurrentState, "machines">,
  { clones, updates }: Plan,
  pools: PoolStatuses,
): Omit<Standing, "changed"> {
  const waiting = managedPools(spec).flatMap(([name, { update }]) => {
    const opens = update.window ? openingAt(update.window, Date.now()).opens : 0;
    const until = opens > Date.now() ? new Date(opens).toISOString() : undefined;
    const outdated = update.strategy === "rolling" ? (pools[name]?.outdatedMachines ?? []) : [];
    return outdated.map((machine) => ({ machine: `Machine ${machine}`, until }));
  });
  const removed = updates
    .flatMap(({ replaced, surplus }) => [...replaced, ...surplus])
    .map(({ machine }) => machine);
  const failed = clones.flatMap(({ live, replicas }) => {
    if (!live) return [];
    const left = machinesOf(live, machines).filter((one) => hasFailed(one) && !removed.includes(one));
    // A lower count removes failed Machines first.
    return left.slice(Math.max(0, live.spec.replicas - replicas));
  });
  return {
    waiting,
    failed: failed.map(({ metadata }) => ({ machine: `Machine ${metadata.name}`, rolledBack: false })),
  };
}
