import { Virsh } from "../../libvirt/virsh.ts";
import { defineProvider, progress } from "../../platform/pulumi/define-provider.ts";
import { nextRevision } from "../../platform/pulumi/revision.ts";
import { ensureNetwork, removeNetwork } from "../network/network-actions.ts";
import { type NetworkSettings, networkUuid } from "../network/network-xml.ts";

export interface NetworkProps {
  libvirtUri: string;
  owner: string;
  settings: NetworkSettings;
  /** What the plan found to do. */
  changes: string[];
}

/** `revision` rises with each run that has changes. The bootstrap VM's records go without one. */
type NetworkInputs = NetworkProps & { revision: number };
type NetworkOutputs = Pick<NetworkInputs, "libvirtUri" | "owner" | "revision">;

export default defineProvider<NetworkProps, NetworkInputs, NetworkOutputs>({
  check: (given, old) => ({ ...given, revision: nextRevision(old?.revision, given.changes.length > 0) }),
  diff: (old, inputs) => ({
    changes: old.revision !== inputs.revision || old.libvirtUri !== inputs.libvirtUri,
  }),
  create: async (inputs) => ({ id: networkUuid(inputs.owner), outputs: await ensure(inputs) }),
  update: (_id, _old, inputs) => ensure(inputs),
  succeeds: (inputs, old) => inputs.owner === old.owner,
  async delete(_id, { libvirtUri, owner }, successor) {
    if (successor) return;
    const kept = await removeNetwork(new Virsh(libvirtUri), owner);
    if (kept) progress(kept);
  },
});

async function ensure({ libvirtUri, owner, settings, revision }: NetworkInputs): Promise<NetworkOutputs> {
  await ensureNetwork(new Virsh(libvirtUri), owner, settings);
  return { libvirtUri, owner, revision };
}
