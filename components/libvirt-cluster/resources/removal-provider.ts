// Removes the VMs that the plan gives up, before any is built. The engine alone would remove them last, while
// they hold their addresses and memory, and under the `deleteJoined` of the run before.
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { nextRevision } from "../../platform/pulumi/revision.ts";
import { type ClusterAccess, oneAtATime, removeMembers } from "../vms/remove.ts";

export interface RemovalProps {
  access: ClusterAccess;
  /** `resource` is the name of the VM's own resource, which the state may have lost. */
  remove: { resource: string; instance: string }[];
}

/** Rises with each run that has a VM to remove. */
interface Revision {
  revision: number;
}

export default defineProvider<RemovalProps, RemovalProps & Revision, Revision>({
  check: (given, old) => ({ ...given, revision: nextRevision(old?.revision, given.remove.length > 0) }),
  diff: (old, inputs) => ({ changes: old.revision !== inputs.revision }),
  create: async (inputs) => ({ id: inputs.access.cluster, outputs: await removeAll(inputs) }),
  update: (_id, _old, inputs) => removeAll(inputs),
});

async function removeAll({ access, remove, revision }: RemovalProps & Revision): Promise<Revision> {
  const instances = remove.map(({ instance }) => instance);
  if (instances.length > 0)
    await oneAtATime(() => removeMembers(access, ({ metadata }) => instances.includes(metadata.instance)));
  return { revision };
}
