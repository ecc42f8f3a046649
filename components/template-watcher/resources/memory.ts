// The component's memory: its cluster, and the passphrase of the watcher's own state, which must never change.
import { randomBytes } from "node:crypto";
import { ShiftyardError } from "../../platform/errors.ts";
import { type ClusterIdentity, keepCluster } from "../../platform/kube/cluster-identity.ts";
import { defineMemory } from "../../platform/pulumi/define-provider.ts";
import { oneLine } from "../../platform/text.ts";

export interface Offered {
  cluster: ClusterIdentity;
  moveTo: string | undefined;
  /** The passphrase of a watcher that is on the cluster already. */
  installedPassphrase?: string | undefined;
  /** The stack that installed that watcher, if it has another name than this one. */
  otherStack?: string | undefined;
}

export interface Kept {
  cluster: ClusterIdentity;
  passphrase: string;
}

export default defineMemory<Offered, Kept>((kept, { cluster, moveTo, installedPassphrase, otherStack }) => {
  // With a memory, the other name is this stack's own from before a rename.
  if (!kept && otherStack) {
    throw new ShiftyardError(
      `templateWatcher.name: a watcher of this name was installed by ${oneLine(otherStack)}. Choose another name or namespace, or destroy that stack first.`,
    );
  }
  return {
    cluster: keepCluster(kept?.cluster, cluster, moveTo),
    passphrase: kept?.passphrase ?? installedPassphrase ?? randomBytes(32).toString("base64url"),
  };
});
