// A rollout's next step. It follows from the cluster alone, so any run can go on where another was killed.
import { sum } from "../../platform/collections.ts";
import { hasFailed, type Machine, type MachineSet, machinesOf, ownedMachines } from "../objects.ts";
import type { Pace, SetOrder } from "./order.ts";
import { addedMachines, type Surge, surgeOn } from "./surge.ts";

/** The value of the annotations that a rollout sets, which tells them from other people's. */
export const OWN_MARK = "shiftyard";

export interface SetState {
  set: MachineSet;
  surge: number;
  /** Whether someone has taken a surge Machine away, and lowered the count with it. */
  hasLostSurge: boolean;
  machines: Machine[];
  /** Those that are still to be replaced, in order. */
  old: Machine[];
  added: Machine[];
  /** Those that have come with the surge, and have not yet taken an old one's place. */
  spare: Machine[];
  draining: Machine[];
  /** False for a set that only counts towards the pool's Ready Nodes. */
  isInvolved: boolean;
}

export type Step =
  | { kind: "add" | "dropSurge"; state: SetState }
  // Takes back a Machine that the set has not made.
  | { kind: "cancel"; state: SetState }
  | { kind: "remove"; state: SetState; machine: Machine }
  | { kind: "wait" }
  | { kind: "giveUp" }
  | { kind: "done" };

export const isReady = ({ node }: Machine): boolean => node?.ready === true;
/** Whether it can go with no loss of capacity. */
export const isIdle = (machine: Machine): boolean => !machine.node || hasFailed(machine);

export function ownMarksOn({ metadata }: Machine): string[] {
  return Object.entries(metadata.annotations ?? {}).flatMap(([key, value]) =>
    key.endsWith("delete-machine") && value === OWN_MARK ? key : [],
  );
}

export function stateOf(
  order: SetOrder,
  set: MachineSet,
  all: readonly Machine[],
  before: string[],
): SetState {
  const machines = machinesOf(set, all);
  // A Machine whose Node has joined since the plan stays, as nobody has seen that Node named.
  const old = order.replace.flatMap(({ machine, node }) =>
    machines.filter((one) => one.metadata.name === machine && (!one.node || one.node.name === node)),
  );
  const isOrdered = ({ metadata }: Machine) => order.replace.some(({ machine }) => machine === metadata.name);
  const draining = ownedMachines(set, all).filter(
    (one) => one.metadata.deletionTimestamp && (isOrdered(one) || ownMarksOn(one).length > 0),
  );
  const record = surgeOn(set);
  const recorded = record?.count ?? 0;
  const spare = record ? addedMachines(machines, record.before) : [];
  const held = spare.length + Math.max(0, set.spec.replicas - machines.length);
  return {
    set,
    // No old Machine goes for one that the autoscaler has taken away, and the set must not end below its minimum.
    surge: Math.min(recorded, held, Math.max(0, set.spec.replicas - order.minimum)),
    hasLostSurge: held < recorded,
    spare,
    machines,
    old,
    added: addedMachines(machines, before).filter((one) => !isOrdered(one)),
    draining,
    isInvolved: order.replace.length > 0 || recorded !== 0 || draining.length > 0,
  };
}

/** What the set records once its count has changed `by` one, or with 0, once its surge has been dropped. */
export function surgeAfter({ surge, machines, spare }: SetState, by: number, removed?: Machine): Surge {
  const successor = removed && !spare.includes(removed) ? spare.at(-1) : undefined;
  const before = machines.filter((one) => surge <= 0 || one === successor || !spare.includes(one));
  return { count: by === 0 ? 0 : surge + by, before: before.map(({ metadata }) => metadata.name) };
}

/** Without `mayStart`, it only finishes the replacements that are under way. */
export function nextStep(pool: readonly SetState[], pace: Pace, mayStart: boolean): Step {
  const states = pool.filter(({ isInvolved }) => isInvolved);
  if (states.some(({ set, machines }) => machines.length !== set.spec.replicas)) return { kind: "wait" };
  if (states.some(({ added }) => added.some(hasFailed))) return { kind: "giveUp" };
  const step = states.map(finishingStep).find(Boolean);
  if (step) return step;

  const next = mayStart ? states.find(({ old, surge }) => old.length > surge) : undefined;
  if (next) return startingStep(pool, next, pace);
  return { kind: states.some(({ surge, draining }) => surge > 0 || draining.length > 0) ? "wait" : "done" };
}

function finishingStep(state: SetState): Step | undefined {
  const { set, surge, old, added, spare } = state;
  const remove = (machine: Machine | undefined): Step =>
    machine ? { kind: "remove", state, machine } : { kind: "dropSurge", state };
  // A set ranks failed Machines with marked ones, so they go before any is marked.
  if (old.some(isIdle)) return remove(old.find(hasFailed) ?? old.find(isIdle));
  if (surge < 0) return { kind: "add", state };
  if (surge > old.length) return remove(added.find((one) => spare.includes(one)));
  if (surge > 0 && added.every(isReady)) return remove(old[0]);
  return surge === 0 && surgeOn(set) ? { kind: "dropSurge", state } : undefined;
}

function startingStep(pool: readonly SetState[], state: SetState, { maxSurge, maxUnavailable }: Pace): Step {
  const total = (countOf: (one: SetState) => number) => sum(pool.map(countOf));
  const added = pool.flatMap((one) => (one.isInvolved ? one.added : []));
  // The first new Machine goes alone, since its template may not boot.
  const isProven = added.some(isReady);
  if (!isProven && added.length > 0) return { kind: "wait" };
  const underWay = total(({ surge, draining }) => surge + draining.length);
  if (underWay < maxSurge) return { kind: "add", state };

  const [machine] = state.old;
  if (!machine || underWay >= maxSurge + maxUnavailable || !(isProven || maxSurge === 0))
    return { kind: "wait" };
  const readyAfter = total(
    ({ machines }) => machines.filter((one) => one !== machine && isReady(one)).length,
  );
  const wanted = total(({ set, surge }) => set.spec.replicas - surge);
  return !isReady(machine) || readyAfter >= wanted - maxUnavailable
    ? { kind: "remove", state, machine }
    : { kind: "wait" };
}
