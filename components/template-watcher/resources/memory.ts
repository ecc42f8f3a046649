// The component's memory: its cluster, and the passphrase of the watcher's own state, which must never change.
import { ShiftyardError } from "../../platform/errors.ts";
import { type ClusterIdentity, keepCluster } from "../../platform/kube/cluster-identity.ts";
import { defineMemory } from "../../platform/pulumi/define-provider.ts";
import { oneLine } from "../../platform/text.ts";

export interface Offered {
  cluster: ClusterIdentity;
  moveTo: string | undefined;
  reclaim?: boolean;
  /** Whether a watcher of this name is on the cluster already. */
  isInstalled?: boolean;
  /** That watcher's passphrase. */
  installedPassphrase?: string | undefined;
  /** For a first install. */
  newPassphrase: string;
  /** The stack that installed that watcher, if it has another name than this one. */
  otherStack?: string | undefined;
}

export interface Kept {
  cluster: ClusterIdentity;
  passphrase: string;
}

export default defineMemory<Offered, Kept>((kept, offered) => {
  const cluster = keepCluster(kept?.cluster, offered.cluster, offered.moveTo);
  if (isTakeover(kept, offered)) checkTakeover(offered);
  return {
    cluster,
    passphrase: offered.installedPassphrase ?? kept?.passphrase ?? offered.newPassphrase,
  };
});

/**
 * A stack's name proves nothing: it changes in a rename, and a stack of another organization or backend can have
 * it too. Only the stack that installed a watcher remembers its passphrase.
 */
function isTakeover(kept: Kept | undefined, { isInstalled = false, installedPassphrase }: Offered): boolean {
  return kept ? (installedPassphrase ?? kept.passphrase) !== kept.passphrase : isInstalled;
}

function checkTakeover({ otherStack, reclaim }: Offered): void {
  if (otherStack) {
    throw new ShiftyardError(
      `templateWatcher.name: a watcher of this name was installed by ${oneLine(otherStack)}. Choose another name or namespace, or destroy that stack first.`,
    );
  }
  if (reclaim) return;
  throw new ShiftyardError(
    "templateWatcher.name: a watcher of this name exists, and this stack's state does not hold it. A stack of the same name in another organization or backend may manage it. If this stack has lost its state, set templateWatcher.reclaim to true for one `up`. Otherwise choose another name or namespace.",
  );
}
