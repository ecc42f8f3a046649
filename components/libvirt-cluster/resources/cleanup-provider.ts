import type { dynamic } from "@pulumi/pulumi";
import { type Cleanup, cleanupLifecycle } from "../../libvirt/lifecycle/cleanup.ts";
import { diskVolume } from "../../libvirt/names.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { type Volume, writtenBytes } from "../../libvirt/volumes.ts";
import { failOn } from "../../platform/errors.ts";
import { defineProvider, progress } from "../../platform/pulumi/define-provider.ts";
import { PLACE } from "../config/resolve.ts";
import { removeNetwork } from "../network/network-actions.ts";
import { type ClusterAccess, HOW_TO_ALLOW } from "../vms/guard.ts";
import { memberOwner } from "../vms/members.ts";
import { MEMBER } from "../vms/vm-kind.ts";

export interface ClusterCleanup extends Cleanup<ClusterAccess> {
  /** Set if the VMs are on a bridge, whose hypervisor may run no daemon for networks. */
  onBridge?: true | undefined;
}

/** An empty disk is a header and a table, which take less than this at any size that a config allows. */
const EMPTY_DISK_BYTES = 4 * 2 ** 20;

export default defineCleanup();

/** One provider serves one run of the engine. */
export function defineCleanup(): dynamic.ResourceProvider {
  return defineProvider({ ...cleanupLifecycle(MEMBER, { guardVolumes, finish }), migrations: [fromFormat1] });
}

function fromFormat1(stored: object): ClusterCleanup {
  const { access, labels } = stored as { access: ClusterAccess; labels: string[] };
  return { access, owners: labels.map((label) => memberOwner(access.cluster, label)) };
}

/** A killed build leaves an empty disk. One that a guest has written to is of a VM that someone undefined. */
async function guardVolumes({ access, owners }: ClusterCleanup, volumes: readonly Volume[]): Promise<void> {
  if (access.deleteJoined) return;
  const errors: string[] = [];
  for (const owner of owners) {
    const disk = volumes.find(({ name }) => name === diskVolume(owner));
    if (!disk || (await writtenBytes(new Virsh(access.libvirtUri), disk)) <= EMPTY_DISK_BYTES) continue;
    const label = owner.slice(memberOwner(access.cluster, "").length);
    errors.push(
      `${PLACE}: will not delete the disks of ${label}: it has no domain, but it has run, and may have joined the cluster. ${HOW_TO_ALLOW} Or run \`virsh vol-delete ${disk.path}\`.`,
    );
  }
  failOn(errors);
}

async function finish({ access, onBridge }: ClusterCleanup): Promise<void> {
  const virsh = new Virsh(access.libvirtUri);
  if (onBridge && (await virsh.tryEach([["net-list"]]))[0] === undefined) return;
  const kept = await removeNetwork(virsh, access.cluster);
  if (kept) progress(kept);
}
