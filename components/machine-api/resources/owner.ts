import { type ClusterIdentity, isSameCluster } from "../../platform/kube/cluster-identity.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";

/** What the cleanup, the guard and the removal each need in order to act on a component's clones. */
export interface CloneOwner {
  cluster: ClusterRef;
  identity: ClusterIdentity;
  /** The owner's name. */
  stack: string;
  deleteJoined: boolean;
}

export function isSameOwner(a: CloneOwner, b: CloneOwner): boolean {
  return a.stack === b.stack && isSameCluster(a.identity, b.identity);
}
