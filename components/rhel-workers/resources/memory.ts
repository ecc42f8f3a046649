import { type ClusterIdentity, keepCluster } from "../../platform/kube/cluster-identity.ts";
import { defineMemory } from "../../platform/pulumi/define-provider.ts";

export const MEMORY = { name: "RhelWorkersMemory", module: "rhel-workers/memory" };

export interface Kept {
  cluster: ClusterIdentity;
  /** The owner's name as it first was, so that a renamed stack still knows its clones. */
  stack: string;
  publicKey?: string | undefined;
}

export interface Offered extends Kept {
  moveTo?: string | undefined;
  /** True if the public key's file is not on this machine, so that the key in memory stays. */
  keepPublicKey: boolean;
}

export default defineMemory<Offered, Kept>((kept, offered) => ({
  cluster: keepCluster(kept?.cluster, offered.cluster, offered.moveTo),
  stack: kept?.stack ?? offered.stack,
  publicKey: offered.keepPublicKey ? kept?.publicKey : offered.publicKey,
}));
