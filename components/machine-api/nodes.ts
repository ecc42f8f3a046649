// What has become of each Machine's Node. `nodeRef` alone says only that one registered once, Ready or not.
import { z } from "zod";
import type { KubeObject } from "../platform/kube/objects.ts";
import { oneLine } from "../platform/text.ts";
import { type Machine, machinesOf, type MachineSet, NAMESPACE, type Node, ownedMachines } from "./objects.ts";

const nodeSchema = z.object({
  status: z.object({ conditions: z.array(z.object({ type: z.string(), status: z.string() })) }),
});

export function parseNode(object: KubeObject): Node {
  const conditions = nodeSchema.safeParse(object).data?.status.conditions ?? [];
  const ready = conditions.some(({ type, status }) => type === "Ready" && status === "True");
  return { name: object.metadata.name, ready };
}

/** The Machines, each with its Node as it is now. `nodes` is undefined if the login may not read them. */
export function withNodes(
  machines: readonly Machine[],
  sets: readonly MachineSet[],
  nodes: readonly Node[] | undefined,
): Machine[] {
  const byName = new Map((nodes ?? inferNodes(machines, sets)).map((node) => [node.name, node]));
  return machines.map((machine) => ({ ...machine, node: machine.node && byName.get(machine.node.name) }));
}

/** A set counts its Ready Nodes, which tells of each one only if that is all or none of them. */
function inferNodes(machines: readonly Machine[], sets: readonly MachineSet[]): Node[] {
  return sets.flatMap((set) => {
    const nodes = machinesOf(set, machines).flatMap(({ node }) => node ?? []);
    const { readyReplicas = 0, replicas = 0 } = set.status;
    // The count may still include Machines that are being deleted.
    const surelyReady = readyReplicas - Math.max(0, replicas - machinesOf(set, machines).length);
    const ready = surelyReady >= nodes.length || (readyReplicas === 0 ? false : undefined);
    const leaving = ownedMachines(set, machines).filter(({ metadata }) => metadata.deletionTimestamp);
    return [...nodes.map(({ name }) => ({ name, ready })), ...leaving.flatMap(({ node }) => node ?? [])];
  });
}

/** A line for each of a set's Machines whose Node was deleted, or is not Ready. */
export function nodeProblems(set: MachineSet, machines: readonly Machine[]): string[] {
  return machinesOf(set, machines).flatMap(({ metadata, status, node }) => {
    if (node?.ready === false) return `Node ${node.name} of Machine ${metadata.name} is not Ready.`;
    if (node || !status?.nodeRef) return [];
    return `Node ${status.nodeRef.name} was deleted, so Machine ${metadata.name} does not count as joined.`;
  });
}

/** A line for each of a set's Machines that waits for its Node to be drained. The Machine API never gives up on one. */
export function pendingDrains(set: MachineSet, machines: readonly Machine[]): string[] {
  return ownedMachines(set, machines).flatMap(({ metadata: { name, deletionTimestamp }, spec, node }) => {
    if (!deletionTimestamp || !node) return [];
    const hooks = spec?.lifecycleHooks?.preDrain?.map((hook) => oneLine(hook.name)) ?? [];
    const cause =
      hooks.length > 0
        ? `Its preDrain hook ${hooks.join(", ")} blocks that.`
        : `If that lasts, a PodDisruptionBudget may block it: see \`oc describe -n ${NAMESPACE} machine.machine.openshift.io ${name}\`.`;
    return `Machine ${name} has been Deleting since ${deletionTimestamp}, and stays until Node ${node.name} is drained. ${cause}`;
  });
}
