import { ShiftyardError } from "../errors.ts";
import { KubeApi } from "./api.ts";
import { NAMESPACES } from "./objects.ts";
import { ifStatus } from "./transport.ts";
import type { ClusterRef } from "./kubeconfig.ts";

/** Which cluster this is: the UID of `kube-system`, or only the address where that may not be read. */
export interface ClusterIdentity {
  server: string;
  uid?: string;
}

export async function identify(api: KubeApi): Promise<ClusterIdentity> {
  const system = await api.get(NAMESPACES, { name: "kube-system" }).catch(ifStatus([403], undefined));
  return { server: api.server, ...(system && { uid: system.metadata.uid }) };
}

export function isSameCluster(a: ClusterIdentity, b: ClusterIdentity): boolean {
  return a.uid && b.uid ? a.uid === b.uid : a.server === b.server;
}

/** The identity to remember from now on. Refuses another cluster, unless `moveTo` names it. */
export function keepCluster(
  remembered: ClusterIdentity | undefined,
  found: ClusterIdentity,
  moveTo?: string,
): ClusterIdentity {
  if (!remembered) return found;
  // Logins differ in what they may read and in the address that they use. Neither is a change.
  if (isSameCluster(remembered, found)) return remembered.uid ? remembered : found;
  if (moveTo === idOf(found)) return found;
  throw new ShiftyardError(
    `${mismatch(remembered, found)} To move the stack on purpose, set cluster.moveTo to "${idOf(found)}".`,
  );
}

/** For providers: `refresh` and `destroy` skip the program, and the ambient kubeconfig may have changed. */
export async function connectVerified(ref: ClusterRef, remembered: ClusterIdentity): Promise<KubeApi> {
  const api = new KubeApi(ref);
  const found = await identify(api);
  if (!isSameCluster(remembered, found)) throw new ShiftyardError(mismatch(remembered, found));
  return api;
}

function idOf(identity: ClusterIdentity): string {
  return identity.uid ?? identity.server;
}

function mismatch(remembered: ClusterIdentity, found: ClusterIdentity): string {
  const show = ({ server, uid }: ClusterIdentity) => (uid ? `${server} (id ${uid})` : server);
  return `cluster: this stack belongs to ${show(remembered)}, but the kubeconfig leads to ${show(found)}. Check KUBECONFIG, cluster.kubeconfig and cluster.context.`;
}
