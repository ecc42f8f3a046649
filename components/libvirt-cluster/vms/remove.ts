// Every way to a node's deletion leads through `removeMembers`, so its guard holds for each: `up`, `--replace`,
// and `destroy`, which runs no program. It needs no resource of its own, and so exists as soon as a VM does.
import pLimit from "p-limit";
import { readOwnedObjects } from "../../libvirt/domains/read-vm.ts";
import { removeVm } from "../../libvirt/domains/vm-actions.ts";
import { requireRunningPool } from "../../libvirt/read-host.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { failOn, ShiftyardError } from "../../platform/errors.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { progress } from "../../platform/pulumi/define-provider.ts";
import { type ApiAccess, NODES, withClusterApi } from "../api/cluster-api.ts";
import { askCluster, type ClusterAnswer, nodeNamesIn } from "../api/read-cluster.ts";
import { PLACE } from "../config/resolve.ts";
import { isNode, joinState, type Member, readMembers } from "./members.ts";

/** What a provider needs to find the cluster's VMs, and to tell whether they may go. A stored format. */
export interface ClusterAccess {
  libvirtUri: string;
  cluster: string;
  api: ApiAccess;
  deleteJoined: boolean;
}

export const HOW_TO_ALLOW = `To allow that, set ${PLACE}.deleteJoined: true. \`pulumi destroy\` reads no config, so run \`pulumi up\` before it to store the setting.`;

/** A stale `api` makes no update: it can only make the guard stricter. */
export function accessDiffers(old: ClusterAccess, wanted: ClusterAccess): boolean {
  return old.libvirtUri !== wanted.libvirtUri || old.deleteJoined !== wanted.deleteJoined;
}

/** Pulumi works on the nodes side by side, in one process, and libvirt's pools do not stand that. */
export const oneAtATime = pLimit(1);

/** Removes the VMs that match, with their disks and Nodes, or none if one of them is guarded. */
export async function removeMembers(access: ClusterAccess, matches: (vm: Member) => boolean): Promise<void> {
  const virsh = new Virsh(access.libvirtUri);
  const members = await readMembers(virsh, access.cluster);
  const leaving = members.filter(matches);
  if (leaving.length === 0) return;
  if (!access.deleteJoined) {
    const guardedBy = (answer: ClusterAnswer) => guardedRemovals(leaving, members, answer);
    // Without an answer, the guard is at its strictest. If it passes even so, there is no need to ask.
    const errors = guardedBy({ why: "" }).length > 0 ? guardedBy(await askRunning(access.api, members)) : [];
    failOn(errors.map((error) => `${error} ${HOW_TO_ALLOW}`));
  }
  for (const { metadata } of leaving) await requireRunningPool(virsh, metadata.build.pool);
  for (const { metadata } of leaving)
    await removeVm(virsh, metadata.owner, await readOwnedObjects(virsh, metadata.owner));
  const staying = members.filter((vm) => !leaving.includes(vm));
  // The Nodes go with the last API server.
  if (staying.some(({ member }) => member.role !== "worker"))
    await deleteNodes(runningOnly(access.api, staying), leaving.filter(isNode));
}

/** A sentence for each VM that may go only with `deleteJoined`. */
export function guardedRemovals(
  leaving: readonly Member[],
  members: readonly Member[],
  { view, why }: ClusterAnswer,
): string[] {
  const stateOf = (vm: Member) => joinState(vm, view && nodeNamesIn(view));
  return leaving.flatMap((vm) => {
    const start = `${PLACE}: will not remove ${vm.metadata.build.name}`;
    if (!isNode(vm)) {
      const isNeeded =
        view?.installation.phase !== "complete" && members.some((node) => stateOf(node) !== "no");
      return isNeeded ? `${start}: the masters may still need its etcd member.` : [];
    }
    if (stateOf(vm) === "joined") return `${start}: it has joined the cluster, and its disks would be lost.`;
    return stateOf(vm) === "unknown" ? `${start}: it may have joined the cluster, and ${why}.` : [];
  });
}

/** Asks only the VMs that run, since the others would each take a while to fail. */
export function askRunning(api: ApiAccess, members: readonly Member[]): Promise<ClusterAnswer> {
  return askCluster(runningOnly(api, members));
}

function runningOnly(api: ApiAccess, members: readonly Member[]): ApiAccess {
  const servers = members.filter(({ member, state }) => member.role !== "worker" && state === "running");
  return { ...api, addresses: servers.flatMap(({ metadata }) => metadata.build.ipAddress ?? []) };
}

/** A failure is only reported, since the VM is gone and `destroy` must go on without the API. */
async function deleteNodes(api: ApiAccess, removed: readonly Member[]): Promise<void> {
  for (const { metadata } of removed) {
    const name = metadata.build.hostname ?? "";
    await withClusterApi(api, (client) => client.delete(NODES, name)).catch((error: unknown) => {
      if (!(error instanceof ShiftyardError)) throw error;
      if (hasStatus(error, 404)) return;
      progress(
        `The Node ${name} was not deleted: ${error.message.replace(/\.$/, "")}. If the cluster stays, run \`oc delete node ${name}\`.`,
      );
    });
  }
}
