// Whether a cluster that is to go on can lose some of its masters.
import { oneLine } from "../../platform/text.ts";
import type { EtcdHealth } from "../api/etcd.ts";
import { type ClusterAnswer, nodeNamesIn } from "../api/read-cluster.ts";
import { isReady } from "../api/status.ts";
import { PLACE } from "../config/resolve.ts";
import { isMemberOf, memberErrors } from "./etcd-members.ts";
import { joinState, type Member } from "./members.ts";

/** Empty if most of the `masterCount` masters go on working, and the etcd operator sees them healthy. */
export function quorumErrors(
  leaving: readonly Member[],
  members: readonly Member[],
  masterCount: number,
  answer: ClusterAnswer,
): string[] {
  const { view } = answer;
  const joined = leaving.filter((vm) => joinState(vm, view && nodeNamesIn(view)) !== "no");
  if (joined.length === 0) return [];
  const names = joined.map(({ metadata }) => metadata.build.name).join(" and ");
  const reason = whyMastersMustStay(joined, members, masterCount, answer);
  if (!reason) return [];
  return [
    `${PLACE}.masters: will not remove ${names}: ${reason}. Replace one master at a time, while \`oc get etcd cluster -o yaml\` shows the others as healthy members.`,
  ];
}

/** Empty if etcd no longer has the members of those of the leaving masters that have joined. */
export function oldMemberErrors(
  leaving: readonly Member[],
  members: readonly Member[],
  answer: ClusterAnswer,
): string[] {
  const builds = (vms: readonly Member[]) => vms.map(({ metadata }) => metadata.build);
  const joined = leaving.filter((vm) => joinState(vm, answer.view && nodeNamesIn(answer.view)) !== "no");
  const staying = members.filter((vm) => vm.member.role === "master" && !leaving.includes(vm));
  return memberErrors({ leaving: builds(joined), built: [], staying: builds(staying) }, answer);
}

/** Why etcd cannot do without these masters, for good or for a restart. */
export function whyMastersMustStay(
  leaving: readonly Member[],
  members: readonly Member[],
  masterCount: number,
  { view, why }: ClusterAnswer,
): string | undefined {
  if (!view) return `cannot tell whether etcd can lose it, as ${why}`;
  // The operator looks once a minute, and a Node stays Ready for a while after its VM has stopped or been rebuilt.
  const ready = nodeNamesIn({ nodes: view.nodes.filter(isReady) });
  const works = ({ state, member, metadata }: Member) =>
    member.role === "master" &&
    member.joined &&
    state === "running" &&
    ready.has(metadata.build.hostname ?? "");
  const working = members.filter((vm) => !leaving.includes(vm) && works(vm)).length;
  if (2 * working <= masterCount)
    return `${working} of the ${masterCount} masters would work, and etcd would have no quorum`;
  return whyEtcdCannotLose(leaving, view.etcd);
}

function whyEtcdCannotLose(leaving: readonly Member[], etcd: EtcdHealth | undefined): string | undefined {
  if (!etcd) return "the etcd operator does not say whether its members are healthy";
  const { available, total, unhealthy, addresses } = etcd;
  const isMember = ({ metadata }: Member, name: string) => isMemberOf(metadata.build, name);
  const others = unhealthy.filter((name) => !leaving.some((vm) => isMember(vm, name)));
  if (others.length > 0) return `the etcd member ${oneLine(others.join(" and "))} is not healthy`;
  // Someone may have removed a member already, and only the list of addresses says whose.
  const lost = leaving.filter(
    (vm) =>
      !unhealthy.some((name) => isMember(vm, name)) &&
      addresses?.includes(vm.metadata.build.ipAddress ?? "") !== false,
  );
  const staying = available - lost.length;
  return 2 * staying > total
    ? undefined
    : `${staying} of etcd's ${total} members would work, which is no quorum`;
}
