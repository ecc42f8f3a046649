// A cordon of Shiftyard's is marked on the Node in the same write, so any run can lift one that a killed run has
// left, and none lifts somebody else's.
import { z } from "zod";
import { type KubeObject, pathOf } from "../../platform/kube/objects.ts";
import { type ClusterApi, NODES } from "../api/cluster-api.ts";
import { pollUntilDone, timedOut } from "./poll.ts";

/** A stored name. */
export const CORDONED = "shiftyard/cordoned";

const UNCORDON_SECONDS = 60;

const unschedulable = z.object({ spec: z.object({ unschedulable: z.literal(true) }) });

export function hasOurCordon({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[CORDONED] !== undefined;
}

/** Gives the Node, or undefined if there is none. */
export async function cordon(api: ClusterApi, name: string): Promise<KubeObject | undefined> {
  const node = await readNode(api, name);
  if (node && !unschedulable.safeParse(node).success) await setCordoned(api, node, true);
  return node;
}

/** Lifts Shiftyard's own cordon from those of the Nodes that have one. */
export async function uncordon(api: ClusterApi, names: readonly string[]): Promise<void> {
  const left = await pollUntilDone(UNCORDON_SECONDS, async () => {
    for (const name of names) {
      const node = await readNode(api, name);
      if (node && hasOurCordon(node)) await setCordoned(api, node, false);
    }
    return [];
  });
  if (left.length > 0)
    throw timedOut(`${names.join(", ")} may still be cordoned:`, left, "The next `pulumi up` lifts that.");
}

async function readNode(api: ClusterApi, name: string): Promise<KubeObject | undefined> {
  return (await api.get(pathOf(NODES, { name }))) as KubeObject | undefined;
}

async function setCordoned(api: ClusterApi, { metadata }: KubeObject, isCordoned: boolean): Promise<void> {
  await api.send({
    method: "PATCH",
    path: pathOf(NODES, metadata),
    action: "patch nodes",
    headers: { "Content-Type": "application/merge-patch+json" },
    body: {
      metadata: {
        // So that a cordon which someone has made meanwhile is not marked as ours.
        resourceVersion: isCordoned ? metadata.resourceVersion : undefined,
        annotations: { [CORDONED]: isCordoned ? "true" : null },
      },
      spec: { unschedulable: isCordoned || null },
    },
  });
}
