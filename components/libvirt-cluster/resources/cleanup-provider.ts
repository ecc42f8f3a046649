// Pulumi forgets a resource whose create was killed. This one is stored before anything is made on the
// hypervisor, so its delete can remove whatever the others have left there.
import { readOwnedObjects } from "../../libvirt/domains/read-vm.ts";
import { deleteImages } from "../../libvirt/image/remove.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { deleteVolumes, listVolumes, ownedBy } from "../../libvirt/volumes.ts";
import { sameJson } from "../../platform/json.ts";
import { defineProvider, progress, storeOnly } from "../../platform/pulumi/define-provider.ts";
import { removeNetwork } from "../network/network-actions.ts";
import { memberOwner } from "../vms/members.ts";
import { accessDiffers, type ClusterAccess, removeMembers } from "../vms/remove.ts";

export interface ClusterCleanup {
  access: ClusterAccess;
  /** Of each VM that the stack has ever had. A killed build may have left volumes without a domain. */
  labels: string[];
}

export default defineProvider<ClusterCleanup, ClusterCleanup, ClusterCleanup>({
  ...storeOnly<ClusterCleanup>(({ access }) => access.cluster),
  check: (given, old) => ({ ...given, labels: [...new Set([...(old?.labels ?? []), ...given.labels])] }),
  diff: (old, inputs) => ({
    changes: !sameJson(old.labels, inputs.labels) || accessDiffers(old.access, inputs.access),
  }),
  async delete(_id, { access, labels }) {
    const virsh = new Virsh(access.libvirtUri);
    await removeMembers(access, () => true);
    const owners = labels.map((label) => memberOwner(access.cluster, label));
    const volumes = await listVolumes(virsh);
    for (const owner of owners.filter((it) => ownedBy(it, volumes).length > 0)) {
      // This fails for a domain that has lost its metadata, which the guard cannot see.
      await deleteVolumes(virsh, (await readOwnedObjects(virsh, owner)).volumes);
    }
    const kept = [
      ...(await deleteImages(virsh, access.cluster, () => true)),
      await removeNetwork(virsh, access.cluster),
    ];
    for (const message of kept) if (message) progress(message);
  },
});
