// What a run does to the Machines that each pool already has.
import { hasStaleCapacity } from "../../machine-api/clones/capacity.ts";
import { declaredClones } from "../../machine-api/guard/inherited.ts";
import { goesFirst, shrinkOf } from "../../machine-api/guard/shrink.ts";
import { hasFailed, type Machine, machinesOf, ownedMachines } from "../../machine-api/objects.ts";
import type { NodeChange } from "../../machine-api/rollout/in-place.ts";
import type { PoolOrder } from "../../machine-api/rollout/order.ts";
import { isIdle, isReady, ownMarksOn } from "../../machine-api/rollout/step.ts";
import { addedMachines, surgeOn } from "../../machine-api/rollout/surge.ts";
import { openingAt } from "../../platform/config/window.ts";
import { canonical } from "../../platform/json.ts";
import { poolPath } from "../config/path.ts";
import { managedPools, type PoolSpec, type Spec } from "../config/resolve.ts";
import type { CurrentState } from "../plan/current-state.ts";
import type { PoolSet } from "../plan/pool-set.ts";
import { digestOf, TEMPLATE_ANNOTATION } from "../plan/template.ts";
import { healthCheckName } from "./health-check.ts";
import { judge, type OutdatedReason, type Verdict } from "./outdated.ts";

type Cluster = Omit<CurrentState, "api">;

export interface OutdatedMachine {
  set: string;
  machine: Machine;
  /** Empty for a failed Machine that goes only because others of its set do. */
  reasons: OutdatedReason[];
}

export interface PoolUpdate {
  pool: string;
  outdated: OutdatedMachine[];
  /** Those that this run replaces, in order. */
  replaced: OutdatedMachine[];
  /** Machines that a killed rollout added, and that have none left to replace. */
  surplus: Omit<OutdatedMachine, "reasons">[];
  /** Those that wait for the window, and when that opens. */
  waiting?: { machines: OutdatedMachine[]; opens: number; timeZone: string } | undefined;
  /** Unset if there is nothing to do. */
  order?: PoolOrder | undefined;
}

export function planUpdates(
  spec: Spec,
  current: Cluster,
  clones: readonly PoolSet[],
  now: number,
): PoolUpdate[] {
  return managedPools(spec).map(([name, pool]) => {
    const { strategy, window, ...pace } = pool.update;
    const opens = window && openingAt(window, now).opens;
    const isOpen = opens === undefined || opens <= now;
    const sets = declaredClones(clones, current)
      .filter((set) => set.pool === name)
      .map((set) => planSet(set, pool, current, isOpen));
    const outdated = sets.flatMap((set) => set.outdated);
    const replaced = sets.flatMap((set) => set.replaced);
    const healthCheck = pool.autoRepair ? healthCheckName(name, current.owner) : undefined;
    const order: PoolOrder = {
      ...pace,
      path: poolPath(name),
      sets: sets.map(({ set, replaced }) => ({
        name: set.name,
        templateAnnotations: { [TEMPLATE_ANNOTATION]: digestOf(set.asked) },
        minimum: set.limits?.min ?? 0,
        replace: replaced.map(({ machine }) => ({
          machine: machine.metadata.name,
          node: machine.node?.name,
        })),
      })),
      changes: grouped(sets.flatMap((set) => set.judged)),
      staleCapacity: sets.flatMap(({ set }) => (hasStaleCapacity(set) ? set.name : [])),
      healthCheck,
      window,
      nodesMinutes: spec.timeouts.nodesMinutes,
    };
    const hasWork =
      replaced.length + order.changes.length + order.staleCapacity.length > 0 ||
      sets.some(({ isUnfinished }) => isUnfinished) ||
      current.pausedHealthChecks?.some((paused) => paused === healthCheck);
    const left = without(outdated, replaced);
    return {
      pool: name,
      outdated,
      // Idle Machines go first in every set, and then one set follows another.
      replaced: replaced.toSorted((a, b) => Number(isIdle(b.machine)) - Number(isIdle(a.machine))),
      surplus: sets.flatMap((set) => set.surplus),
      waiting:
        window && !isOpen && left.length > 0
          ? { machines: left, opens, timeZone: window.timeZone }
          : undefined,
      order: hasWork ? order : undefined,
    };
  });
}

export function ordersOf(updates: readonly PoolUpdate[]): PoolOrder[] {
  return updates.flatMap(({ order }) => order ?? []);
}

export function judgeIn(
  { template, asked, adopted, live }: PoolSet,
  machine: Machine,
  { mayPatch = false }: Pick<Cluster, "mayPatch">,
): Verdict {
  return judge(machine, { template, asked, adopted, before: live?.spec.template }, mayPatch);
}

function planSet(set: PoolSet, { update }: PoolSpec, current: Cluster, isOpen: boolean) {
  const { name, live, replicas, surge } = set;
  // A lower count has named the Machines that it removes.
  const removed = live && replicas < live.spec.replicas ? shrinkOf(live, replicas, current).removed : [];
  const machines = live ? without(machinesOf(live, current.machines), removed) : [];
  const judged = inOrder(machines, current.version).map((machine) => ({
    set: name,
    machine,
    ...judgeIn(set, machine, current),
  }));
  const outdated = judged.filter(({ reasons }) => reasons.length > 0);

  const idle = outdated.filter(({ machine }) =>
    (update.strategy === "rolling" ? isIdle : hasFailed)(machine),
  );
  const working = update.strategy === "rolling" ? without(outdated, idle) : [];
  // Outside the window, only a replacement that is under way is finished.
  const due = new Set([...idle, ...(isOpen ? working : working.slice(0, Math.max(0, surge)))]);
  // A lower count removes any failed Machine before a marked one.
  const replaced = judged.filter((one) => due.has(one) || (due.size > 0 && hasFailed(one.machine)));
  const kept = without(
    machines,
    replaced.map(({ machine }) => machine),
  );
  const record = surgeOn(live);
  const surplus = addedMachines(kept, record?.before ?? []).slice(0, Math.max(0, surge - replaced.length));
  const isDraining = (machine: Machine) =>
    machine.metadata.deletionTimestamp && ownMarksOn(machine).length > 0;
  return {
    set,
    judged,
    outdated,
    replaced,
    surplus: surplus.map((machine) => ({ set: name, machine })),
    isUnfinished: record !== undefined || (live && ownedMachines(live, current.machines).some(isDraining)),
  };
}

/** Failed and marked Machines, then those without a Ready Node, and then the oldest. */
function inOrder(machines: readonly Machine[], version: string | undefined): Machine[] {
  const keyOf = (machine: Machine) => {
    const { creationTimestamp, name } = machine.metadata;
    return [!isIdle(machine), !goesFirst(machine, version), isReady(machine), creationTimestamp, name].join();
  };
  return machines.toSorted((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

function grouped(judged: readonly (Verdict & { machine: Machine })[]): NodeChange[] {
  return [...Map.groupBy(judged, ({ change }) => canonical(change)).values()].flatMap((group) => {
    const change = group[0]?.change;
    return change ? { ...change, machines: group.map(({ machine }) => machine.metadata.name).sort() } : [];
  });
}

function without<T>(all: readonly T[], some: readonly T[]): T[] {
  const excluded = new Set(some);
  return all.filter((one) => !excluded.has(one));
}
