// The component's memory: its cluster, and the passphrase of the watcher's own state, which must never change.
import { randomBytes } from "node:crypto";
import { type ClusterIdentity, keepCluster } from "../../platform/kube/cluster-identity.ts";
import { defineMemory } from "../../platform/pulumi/define-provider.ts";

export interface Offered {
  cluster: ClusterIdentity;
  moveTo: string | undefined;
}

export interface Kept {
  cluster: ClusterIdentity;
  passphrase: string;
}

export default defineMemory<Offered, Kept>((kept, { cluster, moveTo }) => ({
  cluster: keepCluster(kept?.cluster, cluster, moveTo),
  passphrase: kept?.passphrase ?? randomBytes(32).toString("base64url"),
}));
