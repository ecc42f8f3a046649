// Which Machines a set removes when its count is lowered, under the `Oldest` policy that every clone has.
import type { Clone, RemovedNode } from "../clones/clone.ts";
import { type Machine, type MachineSet, machinesOf, nodesOf } from "../objects.ts";

const DELETE_MARK = "machine.openshift.io/delete-machine";
const OLD_DELETE_MARK = "machine.openshift.io/cluster-api-delete-machine";

/** Up to 4.13, the priority that age gives a Machine reaches that of a marked one after about a year. */
const TOP_PRIORITY_AGE_MS = 360 * 86_400_000;

/** One release for each way in which the controller has ranked Machines. */
const RULE_RELEASES = ["4.11", "4.12", "4.14"];

/** `version` is the cluster's release. Where it is not known, the oldest release's rules are assumed. */
export interface ClusterMachines {
  machines: readonly Machine[];
  version?: string | undefined;
}

export interface Shrink {
  /** The Machines that are certain to go. */
  removed: Machine[];
  /** Machines of the same priority, such as those made in one second. Any `removedOfTied` of them go. */
  tied: Machine[];
  removedOfTied: number;
  kept: Machine[];
}

export function shrinkOf(set: MachineSet, replicas: number, { machines, version }: ClusterMachines): Shrink {
  const now = Date.now();
  const rank = (machine: Machine) => {
    const created = Date.parse(machine.metadata.creationTimestamp ?? "");
    const isAncient = !isAtLeast(version, 14) && now - created > TOP_PRIORITY_AGE_MS;
    return isAncient || goesFirst(machine, version) ? 0 : created;
  };
  const ranked = machinesOf(set, machines).toSorted((a, b) => rank(a) - rank(b));
  const surplus = Math.max(0, ranked.length - replicas);
  const last = ranked[surplus - 1];
  const next = ranked[surplus];
  const tied =
    last && next && rank(last) === rank(next) ? ranked.filter((one) => rank(one) === rank(last)) : [];
  const removed = ranked.slice(0, surplus).filter((machine) => !tied.includes(machine));
  const kept = ranked.slice(surplus).filter((machine) => !tied.includes(machine));
  return { removed, tied, removedOfTied: surplus - removed.length, kept };
}

/** Whether the Machine has failed, or has a mark that this release's controller obeys. */
export function goesFirst({ metadata, status }: Machine, version: string | undefined): boolean {
  const marks = [deleteMarkOf(version), OLD_DELETE_MARK];
  return status?.phase === "Failed" || marks.some((key) => metadata.annotations?.[key]);
}

/** Every release obeys the old annotation, and those from 4.12 on the new one too. */
export function deleteMarkOf(version: string | undefined): string {
  return isAtLeast(version, 12) ? DELETE_MARK : OLD_DELETE_MARK;
}

export function removedNodes(
  clones: readonly Clone[],
  retired: readonly MachineSet[],
  current: ClusterMachines,
): RemovedNode[] {
  const nodeNames = (machines: Machine[]) => machines.flatMap(({ node }) => node?.name ?? []).sort();
  const shrunk = clones.flatMap(({ name: set, live, replicas }) => {
    if (!live || replicas >= live.spec.replicas) return [];
    const { removed, tied, removedOfTied } = possibleShrink(live, replicas, current);
    const candidates = nodeNames(tied);
    const some = `${candidates.length < tied.length ? "up to " : ""}${Math.min(removedOfTied, candidates.length)}`;
    const undecided = candidates.length > 0 ? [`${some} of ${candidates.join(", ")}`] : [];
    return [...nodeNames(removed), ...undecided].map((name) => ({ name, set }));
  });
  const deleted = retired.flatMap((set) =>
    nodesOf(set, current.machines).map((name) => ({ name, set: set.metadata.name })),
  );
  return [...deleted, ...shrunk];
}

/** Where the release is not known, only a Machine that goes under the rules of each is certain to. */
function possibleShrink(set: MachineSet, replicas: number, current: ClusterMachines): Omit<Shrink, "kept"> {
  if (current.version) return shrinkOf(set, replicas, current);
  const outcomes = RULE_RELEASES.map((version) => shrinkOf(set, replicas, { ...current, version }));
  const machines = machinesOf(set, current.machines);
  const removed = machines.filter((one) => outcomes.every((outcome) => outcome.removed.includes(one)));
  const tied = machines.filter(
    (one) => !removed.includes(one) && outcomes.some(({ kept }) => !kept.includes(one)),
  );
  return { removed, tied, removedOfTied: Math.max(0, machines.length - replicas) - removed.length };
}

function isAtLeast(version: string | undefined, minorOf4: number): boolean {
  const [major = 0, minor = 0] = (version ?? "").split(".").map(Number);
  return major > 4 || (major === 4 && minor >= minorOf4);
}
