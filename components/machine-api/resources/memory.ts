// What every component with clones keeps in its memory resource.
import type { KubeApi } from "../../platform/kube/api.ts";
import { type ClusterIdentity, identify, keepCluster } from "../../platform/kube/cluster-identity.ts";
import { readOwnedSets } from "../read.ts";

export interface CloneMemory {
  cluster: ClusterIdentity;
  /** The owner's name as it first was, so that a renamed stack still knows its clones. */
  stack: string;
  /** The clones that had the owner's label before this memory was made, until `reclaim` claims them. */
  inherited?: string[] | undefined;
}

export interface CloneOffer {
  cluster: ClusterIdentity;
  moveTo?: string | undefined;
  stack: string;
  /** The sets with the label of `stack`. */
  found?: string[];
  reclaim?: boolean;
}

export async function offerClones(
  api: KubeApi,
  owner: string,
  { cluster: { moveTo }, reclaim }: { cluster: { moveTo?: string | undefined }; reclaim: boolean },
): Promise<CloneOffer> {
  const [cluster, sets] = await Promise.all([identify(api), readOwnedSets(api, owner)]);
  return { cluster, moveTo, stack: owner, found: sets.map(({ metadata }) => metadata.name), reclaim };
}

export function keepClones(kept: CloneMemory | undefined, offered: CloneOffer): CloneMemory {
  const { found = [] } = offered;
  const stack = kept?.stack ?? offered.stack;
  // After a rename, `found` says nothing of the sets under the first name.
  const remaining = kept?.inherited?.filter((name) => stack !== offered.stack || found.includes(name)) ?? [];
  const inherited = kept ? remaining : found;
  return {
    cluster: keepCluster(kept?.cluster, offered.cluster, offered.moveTo),
    stack,
    inherited: inherited.length > 0 && !offered.reclaim ? inherited : undefined,
  };
}
