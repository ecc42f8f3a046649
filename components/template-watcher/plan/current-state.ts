import { KubeApi } from "../../platform/kube/api.ts";
import { type ClusterIdentity, identify } from "../../platform/kube/cluster-identity.ts";
import { NAMESPACES } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import type { Spec } from "../config/resolve.ts";
import { type Installed, readInstalled } from "./installed.ts";
import { rolesOf } from "./roles.ts";

export interface CurrentState {
  identity: ClusterIdentity;
  installed: Installed;
  /** Namespaces in which the watcher needs a role, and which do not exist. */
  missingNamespaces: string[];
  /** Whether the cluster gives each pod its user and group, as OpenShift does, and refuses any other. */
  assignsPodGroups: boolean;
}

export async function readCurrentState(spec: Spec): Promise<CurrentState> {
  const api = new KubeApi(spec.cluster);
  const identity = await identify(api);
  const needed = rolesOf(spec).flatMap(({ namespace }) => namespace ?? []);
  const missing = await Promise.all(needed.map((name) => isMissing(api, name)));
  return {
    identity,
    installed: await readInstalled(api, spec),
    missingNamespaces: needed.filter((_, index) => missing[index]),
    assignsPodGroups: await api.servesGroup("security.openshift.io"),
  };
}

/** A login that may not read the namespace has to assume that it exists. */
async function isMissing(api: KubeApi, name: string): Promise<boolean> {
  try {
    return !(await api.get(NAMESPACES, { name }));
  } catch (error) {
    if (hasStatus(error, 403)) return false;
    throw error;
  }
}
