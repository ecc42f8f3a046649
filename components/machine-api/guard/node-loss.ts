// The ways in which a run would lose joined Nodes that nobody meant to give up. `deleteJoined` allows each.
import { count, someOf } from "../../platform/text.ts";
import { type Clone, grows } from "../clones/clone.ts";
import { type Machine, type MachineSet, NAMESPACE, nodesOf } from "../objects.ts";
import type { ReplicaSettings } from "../clones/replicas.ts";
import { type ClusterMachines, deleteMarkOf, goesFirst, shrinkOf } from "./shrink.ts";

/** The refusal to delete a set, if it has Nodes. */
export function joinedNodeErrors(
  set: MachineSet,
  machines: readonly Machine[],
  configPath: string,
): string[] {
  const nodes = nodesOf(set, machines);
  if (nodes.length === 0) return [];
  return [
    `MachineSet ${set.metadata.name} would be deleted with ${count(nodes.length, "joined Node")} (${someOf(nodes)}). If you mean that, set ${configPath}.deleteJoined to true and run \`pulumi up\`. That stores it for \`destroy\`.`,
  ];
}

/** `clones` are those that one `replicas` section, at `replicasPath`, gives their counts. */
export function shrinkErrors(
  clones: readonly Clone[],
  current: ClusterMachines,
  replicas: ReplicaSettings,
  replicasPath: string,
): string[] {
  return [
    ...respreadErrors(clones, current.machines, replicas, replicasPath),
    ...clones.flatMap((clone) => earlyShrinkErrors(clone, current, replicasPath)),
  ];
}

/** A total is spread again when a source appears, which would trade Nodes for hosts that have not joined. */
function respreadErrors(
  clones: readonly Clone[],
  machines: readonly Machine[],
  { total, bySource }: ReplicaSettings,
  replicasPath: string,
): string[] {
  const growing = clones.filter(grows).map(({ name }) => name);
  if (total === undefined || growing.length === 0) return [];
  return clones.flatMap(({ name, replicas, live, record: { source } }) => {
    if (!live || replicas >= live.spec.replicas || Object.hasOwn(bySource, source)) return [];
    if (nodesOf(live, machines).length === 0) return [];
    return `${replicasPath}.total: spreading ${total} would shrink ${name} from ${live.spec.replicas} to ${replicas}, removing joined Nodes, while ${someOf(growing)} would get hosts that have not joined. Raise the total, leave the new source out, or give ${source} its count in replicas.bySource.`;
  });
}

/** A clone removes its oldest Machines, so shrinking it too soon takes working Nodes and keeps hosts that do no work. */
function earlyShrinkErrors(
  { name, replicas, live }: Clone,
  current: ClusterMachines,
  path: string,
): string[] {
  if (!live || replicas >= live.spec.replicas) return [];
  const { removed, tied, kept } = shrinkOf(live, replicas, current);
  const lost = [...removed, ...tied]
    .filter((machine) => !goesFirst(machine, current.version))
    .flatMap(({ node }) => (node && node.ready !== false ? node.name : []));
  const idle = [...tied, ...kept].filter(({ node }) => !node?.ready);
  if (idle.length === 0 || lost.length === 0) return [];

  const start = `${path}: shrinking ${name} to ${replicas} ${tied.length > 0 ? "could" : "would"} remove ${count(lost.length, "joined Node")} (${someOf(lost)})`;
  const unmarked = idle.filter((machine) => !goesFirst(machine, current.version));
  const idleText = `and keep ${count(idle.length, "host")} without a Ready Node`;
  if (idle.some(({ node }) => node && node.ready === undefined)) {
    return [
      `${start}, while only ${live.status.readyReplicas} of its Nodes are Ready. Wait until all are, or let this login list nodes, so that Shiftyard can tell which.`,
    ];
  }
  if (unmarked.length === 0) {
    return [
      `${start} ${idleText}: up to OpenShift 4.13, a Machine that is a year old ranks with failed and marked ones. Wait for the new Nodes first.`,
    ];
  }
  return [
    `${start} ${idleText}. Wait until the new hosts have joined and are Ready. To give them up instead, run \`oc annotate --overwrite -n ${NAMESPACE} machine.machine.openshift.io ${unmarked.map(({ metadata }) => metadata.name).join(" ")} ${deleteMarkOf(current.version)}=true\`.`,
  ];
}
