// `refresh` and `destroy` run no program. The guard depends on every object, so the engine turns to it first,
// and it stops them from acting on the namesakes in another cluster.
import { type ClusterIdentity, connectVerified } from "../platform/kube/cluster-identity.ts";
import { sameJson } from "../platform/json.ts";
import type { ClusterRef } from "../platform/kube/kubeconfig.ts";
import { defineProvider } from "../platform/pulumi/define-provider.ts";

export interface Guarded {
  cluster: ClusterRef;
  identity: ClusterIdentity;
}

export default defineProvider<Guarded, Guarded, Guarded>({
  check: (given) => given,
  diff: (old, inputs) => ({ changes: !sameJson(old, inputs) }),
  create: (inputs) => ({ id: "guard", outputs: inputs }),
  update: (_id, _old, inputs) => inputs,
  read: (_id, old) => connectVerified(old.cluster, old.identity).then(() => old),
  delete: async (_id, old) => void (await connectVerified(old.cluster, old.identity)),
});
