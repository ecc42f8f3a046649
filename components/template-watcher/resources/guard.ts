// `refresh` and `destroy` run no program, so nothing else checks which cluster the kubeconfig leads to. The guard
// depends on every object, so the engine deletes it first. It fails on another cluster, whose objects may have
// the same names.
import { type ClusterIdentity, connectVerified } from "../../platform/kube/cluster-identity.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";
import { defineProvider, storeOnly } from "../../platform/pulumi/define-provider.ts";

export interface GuardState {
  cluster: ClusterRef;
  identity: ClusterIdentity;
}

export default defineProvider<GuardState, GuardState, GuardState>({
  ...storeOnly<GuardState>(() => "guard"),
  read: (_id, old) => connectVerified(old.cluster, old.identity).then(() => old),
  delete: async (_id, old) => void (await connectVerified(old.cluster, old.identity)),
});
