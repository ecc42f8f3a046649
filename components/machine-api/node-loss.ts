// The ways in which a run would lose joined Nodes that nobody meant to give up. `deleteJoined` allows each.
import { count, someOf } from "../platform/text.ts";
import { type Clone, type ClonePlan, grows } from "./clone.ts";
import { type Machine, type MachineSet, machinesOf, NAMESPACE, nodesOf } from "./objects.ts";
import type { ReplicaSettings } from "./replicas.ts";

const DELETE_FIRST = "machine.openshift.io/delete-machine";

export function nodeLossErrors(
  { clones, retired }: ClonePlan,
  machines: readonly Machine[],
  replicas: ReplicaSettings,
  configPath: string,
): string[] {
  return [
    ...retired.flatMap((set) => joinedNodeErrors(set, machines, configPath)),
    ...respreadErrors(clones, machines, replicas, configPath),
    ...clones.flatMap((clone) => earlyShrinkErrors(clone, machines, configPath)),
  ];
}

/** The refusal to delete a set, if it has Nodes. */
export function joinedNodeErrors(
  set: MachineSet,
  machines: readonly Machine[],
  configPath: string,
): string[] {
  const nodes = nodesOf(set, machines);
  if (nodes.length === 0) return [];
  return [
    `MachineSet ${set.metadata.name} would be deleted with ${count(nodes.length, "joined Node")} (${someOf(nodes)}). If you mean that, set ${configPath}.deleteJoined to true and run \`pulumi up\`.`,
  ];
}

/** A total is spread again when a source appears, which would trade Nodes for hosts that have not joined. */
function respreadErrors(
  clones: readonly Clone[],
  machines: readonly Machine[],
  { total, bySource }: ReplicaSettings,
  configPath: string,
): string[] {
  const growing = clones.filter(grows).map(({ name }) => name);
  if (total === undefined || growing.length === 0) return [];
  return clones.flatMap(({ name, replicas, live, record: { source } }) => {
    if (!live || replicas >= live.spec.replicas || Object.hasOwn(bySource, source)) return [];
    if (nodesOf(live, machines).length === 0) return [];
    return `${configPath}.replicas.total: spreading ${total} would shrink ${name} from ${live.spec.replicas} to ${replicas}, removing joined Nodes, while ${someOf(growing)} would get hosts that have not joined. Raise the total, leave the new source out, or give ${source} its count in replicas.bySource.`;
  });
}

/** A clone removes its oldest Machines, so shrinking it too soon takes Nodes and keeps hosts that do no work. */
function earlyShrinkErrors(
  { name, replicas, live }: Clone,
  all: readonly Machine[],
  configPath: string,
): string[] {
  if (!live || replicas >= live.spec.replicas) return [];
  const goesFirst = ({ metadata, status }: Machine) =>
    status?.phase === "Failed" || metadata.annotations?.[DELETE_FIRST] !== undefined;
  const createdAt = ({ metadata }: Machine) => metadata.creationTimestamp ?? "";
  // Of Machines made in the same second, any may go.
  const newestFirst = machinesOf(live, all)
    .filter((machine) => !goesFirst(machine))
    .sort((a, b) => createdAt(b).localeCompare(createdAt(a)) || Number(isNode(a)) - Number(isNode(b)));
  const idle = newestFirst.slice(0, replicas).filter((machine) => !isNode(machine));
  const lost = newestFirst.slice(replicas).flatMap(({ status }) => status?.nodeRef?.name ?? []);
  if (idle.length === 0 || lost.length === 0) return [];
  return [
    `${configPath}.replicas: shrinking ${name} to ${replicas} would remove ${count(lost.length, "joined Node")} (${someOf(lost)}) and keep ${count(idle.length, "host")} that did not join. Join the new hosts first. To give them up instead, run \`oc annotate -n ${NAMESPACE} machine.machine.openshift.io ${idle.map(({ metadata }) => metadata.name).join(" ")} ${DELETE_FIRST}=true\`.`,
  ];
}

function isNode({ status }: Machine): boolean {
  return status?.nodeRef !== undefined;
}
