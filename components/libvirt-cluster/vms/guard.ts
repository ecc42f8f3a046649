// Which of the cluster's VMs may go only with `deleteJoined`.
import { quote } from "shlex";
import type { ApiAccess } from "../api/cluster-api.ts";
import { askCluster, type ClusterAnswer, nodeNamesIn } from "../api/read-cluster.ts";
import { PLACE } from "../config/resolve.ts";
import { isNode, joinState, type Member } from "./members.ts";

/** What a provider needs to find the cluster's VMs, and to tell whether they may go. A stored format. */
export interface ClusterAccess {
  libvirtUri: string;
  cluster: string;
  api: ApiAccess;
  deleteJoined: boolean;
  drainTimeoutSeconds?: number | undefined;
}

export const HOW_TO_ALLOW = `To allow that, set ${PLACE}.deleteJoined: true. \`pulumi destroy\` reads no config, so run \`pulumi up\` before it to store the setting.`;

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

/** For VMs that leave a cluster which goes on. An API that is silent for a moment must not cost them their drain. */
export function undrainedErrors(leaving: readonly Member[], { why }: ClusterAnswer): string[] {
  if (!why) return [];
  return leaving
    .filter(({ member, state }) => member.joined && state === "running")
    .map(({ metadata }) => metadata.build.name)
    .map(
      (name) =>
        `${PLACE}: will not remove ${name}: it cannot be drained, since ${why}. Try again when the API answers. To do without the drain, first run \`virsh shutdown ${quote(name)}\`.`,
    );
}

/** Asks only the VMs that run, since the others would each take a while to fail. */
export function askRunning(api: ApiAccess, members: readonly Member[]): Promise<ClusterAnswer> {
  return askCluster(runningOnly(api, members));
}

export function runningOnly(api: ApiAccess, members: readonly Member[]): ApiAccess {
  const servers = members.filter(({ member, state }) => member.role !== "worker" && state === "running");
  return { ...api, addresses: servers.flatMap(({ metadata }) => metadata.build.ipAddress ?? []) };
}
