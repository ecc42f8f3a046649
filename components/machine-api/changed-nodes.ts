// The Nodes of a stack's sets, for a later stack that waits until they have stayed healthy.
import { z } from "zod";
import type { KubeApi } from "../platform/kube/api.ts";
import type { KubeObject } from "../platform/kube/objects.ts";
import { type ChangedMachine, publishChanged } from "../platform/standing.ts";
import type { Clone } from "./clones/clone.ts";
import { parseNode, withNodes } from "./nodes.ts";
import { type Machine, machinesOf, NODES } from "./objects.ts";
import { ifAllowed, readSetsAndMachines } from "./read.ts";

const conditionsSchema = z.object({
  conditions: z.array(z.object({ type: z.string(), lastTransitionTime: z.string().nullish() })),
});

type Sets = readonly Pick<Clone, "name" | "limits">[];

export function publishChangedNodes(api: KubeApi, clones: Sets): Promise<void> {
  return publishChanged(() => readChangedNodes(api, clones));
}

/** A Node counts as changed when its Machine was made. */
export async function readChangedNodes(api: KubeApi, clones: Sets): Promise<ChangedMachine[]> {
  const { sets, machines: listed } = await readSetsAndMachines(api, "This stack");
  const nodes = await ifAllowed(api.list(NODES));
  const machines = withNodes(listed, sets, nodes?.map(parseNode));
  const since = new Map(nodes?.map((node) => [node.metadata.name, readySince(node)]));
  return clones.flatMap(({ name, limits }) => {
    const set = sets.find(({ metadata }) => metadata.name === name);
    const own = (set ? machinesOf(set, machines) : []).toSorted((a, b) => madeAt(a).localeCompare(madeAt(b)));
    // An autoscaler adds Machines all day, and none of those is a change.
    return (limits ? own.slice(0, 1) : own).map((machine) => {
      const { node, metadata } = machine;
      const changedAt = madeAt(machine);
      if (!node) return { machine: `Machine ${metadata.name}`, changedAt, problem: "has no Node" };
      const problem = node.ready ? undefined : node.ready === false ? "is not Ready" : "may not be Ready";
      return { machine: `Node ${node.name}`, changedAt, problem, healthySince: since.get(node.name) };
    });
  });
}

function madeAt({ metadata }: Machine): string {
  return metadata.creationTimestamp ?? "";
}

function readySince({ status }: KubeObject): string | undefined {
  const conditions = conditionsSchema.safeParse(status).data?.conditions;
  return conditions?.find(({ type }) => type === "Ready")?.lastTransitionTime ?? undefined;
}
