// How far the Machines of a set have come.
import { sum } from "../platform/collections.ts";
import { oneLine } from "../platform/text.ts";
import { type Machine, machinesOf, NAMESPACE } from "./objects.ts";
import type { SetsAndMachines } from "./read.ts";

/** What a component waits for in each Machine. */
export interface MachineGoal {
  isMet(machine: Machine): boolean;
  /** Completes "2 of 3 Machines ...". */
  metText: string;
  /** Completes "<machine> is Provisioned, ...". */
  unmetText(machine: Machine): string;
  /** By name, the sets whose count is the autoscaler's, and how many of their Machines must meet the goal. */
  minimums?: ReadonlyMap<string, number>;
}

export const READY_NODE: MachineGoal = {
  isMet: ({ node }) => node?.ready === true,
  metText: "have a Ready Node",
  unmetText({ node, status }) {
    if (node?.ready === false) return `and its Node ${node.name} is not Ready`;
    if (node) return `and its Node ${node.name} may be the one that is not Ready`;
    if (status?.nodeRef)
      return `but its Node ${status.nodeRef.name} was deleted; delete the Machine to replace it`;
    return "with no Node; check `oc get csr` for pending requests, and the instance's console log";
  },
};

export interface SetProgress {
  name: string;
  wanted: number;
  /** By name. */
  machines: Machine[];
  /** Those that meet the goal. */
  ready: Machine[];
  /** Whether it has exactly its count and each Machine meets the goal, or else enough do for its minimum. */
  settled: boolean;
  /** What each other Machine is waiting for. */
  waiting: string[];
  /** Errors that waiting longer will not clear. */
  failures: string[];
}

/** Counts the Machines themselves, since `readyReplicas` stays unset for hosts that have yet to be joined. */
export function progressOf(name: string, current: SetsAndMachines, goal: MachineGoal): SetProgress {
  const set = current.sets.find(({ metadata }) => metadata.name === name);
  if (!set || set.metadata.deletionTimestamp) {
    return {
      name,
      wanted: 0,
      machines: [],
      ready: [],
      settled: false,
      waiting: [],
      failures: [setGoneError(name)],
    };
  }
  const minimum = goal.minimums?.get(name);
  const wanted = Math.min(set.spec.replicas, minimum ?? Infinity);
  const machines = machinesOf(set, current.machines).toSorted((a, b) =>
    a.metadata.name < b.metadata.name ? -1 : 1,
  );
  const ready = machines.filter((machine) => goal.isMet(machine));
  if (minimum !== undefined && ready.length >= wanted) {
    return { name, wanted, machines, ready, settled: true, waiting: [], failures: [] };
  }
  const waiting = machines
    .filter((machine) => !goal.isMet(machine))
    .map((machine) => whyWaiting(machine, goal));
  const surplus = machines.length - set.spec.replicas;
  if (surplus < 0) waiting.push(`the set has not made ${-surplus} of its Machines`);
  if (surplus > 0) waiting.push(`the set has not removed ${surplus} of its Machines`);
  // A set that shrinks removes its failed Machines first.
  const failures = surplus > 0 ? [] : machines.flatMap((machine) => failureOf(machine) ?? []);
  return { name, wanted, machines, ready, settled: waiting.length === 0, waiting, failures };
}

/** "3 of 5". */
export function readyCount(sets: readonly SetProgress[]): string {
  return `${sum(sets.map(({ ready, wanted }) => Math.min(ready.length, wanted)))} of ${sum(sets.map(({ wanted }) => wanted))}`;
}

export function setGoneError(name: string): string {
  return `MachineSet ${name} is gone from the cluster, or is being deleted. Once it is gone, \`pulumi up --refresh\` makes it again.`;
}

export function failureCause({ metadata: { name }, status }: Machine): string | undefined {
  if (status?.phase !== "Failed") return undefined;
  const cause = oneLine(status.errorMessage ?? status.errorReason ?? "it gives no reason", 600);
  return `Machine ${name} failed: ${cause.replace(/\.$/, "")}.`;
}

export function failureOf(machine: Machine): string | undefined {
  const cause = failureCause(machine);
  return (
    cause &&
    `${cause} Its set does not replace it: fix the cause and run \`pulumi up\`. If the Machine is still there, \`oc delete -n ${NAMESPACE} machine.machine.openshift.io ${machine.metadata.name}\`.`
  );
}

export function whyWaiting(machine: Machine, goal: MachineGoal): string {
  const {
    metadata: { name },
    status,
  } = machine;
  if (!status?.phase) return `${name} has no phase yet; check the machine controller and its AWS credentials`;
  if (status.phase !== "Provisioning")
    return `${name} is ${oneLine(status.phase)}, ${goal.unmetText(machine)}`;
  const causes = status.providerStatus.conditions.flatMap((condition) =>
    condition.status === "False" && condition.message ? [oneLine(condition.message)] : [],
  );
  return `${name} is Provisioning: ${causes.join("; ") || "AWS has reported no error; check that the user-data Secret exists"}`;
}
