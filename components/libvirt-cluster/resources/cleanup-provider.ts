// Pulumi forgets a resource whose create was killed. This one is stored before anything is made on the
// hypervisor, so its delete can remove whatever the others have left there.
import type { dynamic } from "@pulumi/pulumi";
import { readOwnedObjects } from "../../libvirt/domains/read-vm.ts";
import { deleteImages } from "../../libvirt/image/remove.ts";
import { diskVolume } from "../../libvirt/names.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { deleteVolumes, listVolumes, ownedBy, type Volume, writtenBytes } from "../../libvirt/volumes.ts";
import { failOn } from "../../platform/errors.ts";
import { sameJson } from "../../platform/json.ts";
import { defineProvider, progress, storeOnly } from "../../platform/pulumi/define-provider.ts";
import { PLACE } from "../config/resolve.ts";
import { removeNetwork } from "../network/network-actions.ts";
import { memberOwner } from "../vms/members.ts";
import { accessDiffers, type ClusterAccess, HOW_TO_ALLOW, removeMembers } from "../vms/remove.ts";

export interface ClusterCleanup {
  access: ClusterAccess;
  /** Of each VM that the stack has ever had. A killed build may have left volumes without a domain. */
  labels: string[];
}

/** An empty disk is a header and a table, which take less than this at any size that a config allows. */
const EMPTY_DISK_BYTES = 4 * 2 ** 20;

export default defineCleanup();

export function defineCleanup(): dynamic.ResourceProvider {
  return defineProvider<ClusterCleanup, ClusterCleanup, ClusterCleanup>({
    ...storeOnly<ClusterCleanup>(({ access }) => access.cluster),
    check: (given, old) => ({ ...given, labels: [...new Set([...(old?.labels ?? []), ...given.labels])] }),
    diff: (old, inputs) => ({
      changes: !sameJson(old.labels, inputs.labels) || accessDiffers(old.access, inputs.access),
    }),
    succeeds: (inputs, old) => inputs.access.cluster === old.access.cluster,
    async delete(_id, old, successor) {
      if (!successor) await removeEverything(old);
    },
  });
}

async function removeEverything({ access, labels }: ClusterCleanup): Promise<void> {
  const virsh = new Virsh(access.libvirtUri);
  await removeMembers(access, () => true);
  const volumes = await listVolumes(virsh);
  const [left, errors]: [Volume[], string[]] = [[], []];
  for (const label of labels) {
    const owner = memberOwner(access.cluster, label);
    if (ownedBy(owner, volumes).length === 0) continue;
    // This fails for a domain that has lost its metadata, which the guard cannot see.
    const owned = (await readOwnedObjects(virsh, owner)).volumes;
    left.push(...owned);
    // A killed build leaves an empty disk. One that a guest has written to is of a VM that someone undefined.
    const disk = owned.find(({ name }) => name === diskVolume(owner));
    if (!access.deleteJoined && disk && (await writtenBytes(virsh, disk)) > EMPTY_DISK_BYTES) {
      errors.push(
        `${PLACE}: will not delete the disks of ${label}: it has no domain, but it has run, and may have joined the cluster. ${HOW_TO_ALLOW} Or run \`virsh vol-delete ${disk.path}\`.`,
      );
    }
  }
  failOn(errors);
  await deleteVolumes(virsh, left);
  const kept = [
    ...(await deleteImages(virsh, access.cluster, () => true)),
    await removeNetwork(virsh, access.cluster),
  ];
  for (const message of kept) if (message) progress(message);
}
