// Without a Machine API, nothing in the cluster removes the etcd member of a master that is gone, and the operator
// adds no new member beside it. Removing one is for a person with a backup, so Shiftyard only insists on it.
import { quote } from "shlex";
import type { BuildSettings } from "../../libvirt/domains/vm-definition.ts";
import { oneLine } from "../../platform/text.ts";
import type { EtcdHealth } from "../api/etcd.ts";
import type { ClusterAnswer } from "../api/read-cluster.ts";
import { PLACE } from "../config/resolve.ts";

export type Master = Pick<BuildSettings, "name" | "hostname" | "ipAddress">;

export interface MasterChange {
  /** The masters that have joined, and whose VMs are to go. */
  leaving: readonly Master[];
  /** Those that are to be built. */
  built: readonly Master[];
  staying: readonly Master[];
}

const patchGuard = (overrides: string) =>
  `oc patch etcd/cluster --type=merge -p '{"spec":{"unsupportedConfigOverrides":${overrides}}}'`;

/** Whether this is the master's member. One that has not started yet is named after its address. */
export function isMemberOf({ hostname, ipAddress }: Master, member: string): boolean {
  return member === hostname || member === `NAME-PENDING-${ipAddress}`;
}

/** Empty if etcd is seen to have no member but those of the masters that stay. */
export function memberErrors(change: MasterChange, { view, why }: ClusterAnswer): string[] {
  const { leaving, built, staying } = change;
  if (leaving.length + built.length === 0) return [];
  const names = (masters: readonly Master[]) => masters.map(({ name }) => name).join(" and ");
  const refusal = `${PLACE}.masters: will not ${leaving.length > 0 ? `remove ${names(leaving)}` : `build ${names(built)}`}`;
  if (!view?.etcd?.addresses) {
    return [
      `${refusal}: cannot tell whether etcd has an old member that would keep a new master out, as ${why ?? "the etcd operator does not list its members"}. Start the other masters with \`virsh start\` if they are off, and see \`oc get etcd cluster -o yaml\`.`,
    ];
  }
  const old = oldMembers(change, view.etcd);
  if (old.length === 0) return [];
  const steps = procedure(old, leaving, staying[0]?.hostname ?? "MASTER");
  return [
    [
      `${refusal}: etcd still has the member ${old.join(" and ")}, beside which no new master can join. Remove it as OpenShift documents under "Replacing an unhealthy etcd member":`,
      ...steps.flatMap(([text, ...commands], index) => [
        `  ${index + 1}. ${text}`,
        ...commands.map((command) => `       ${command}`),
      ]),
    ].join("\n"),
  ];
}

/** By host name, or by address where that is all that is known. */
function oldMembers({ leaving, built, staying }: MasterChange, etcd: EtcdHealth): string[] {
  const { addresses = [], unhealthy, total } = etcd;
  const others = [...leaving, ...built];
  const named = unhealthy
    .filter((member) => !staying.some((master) => isMemberOf(master, member)))
    .map((member) => others.find((master) => isMemberOf(master, member))?.hostname ?? oneLine(member));
  const listed = addresses
    .filter((address) => !staying.some(({ ipAddress }) => ipAddress === address))
    .map((address) => others.find(({ ipAddress }) => ipAddress === address)?.hostname ?? oneLine(address));
  // Older releases list the masters' Nodes, so a member may be missing from the list.
  const unlisted = total > addresses.length ? leaving.flatMap(({ hostname }) => hostname ?? []) : [];
  const isKnown = (member: string) => others.some(({ hostname }) => hostname === member);
  // A name and an address that no master has are taken for one member.
  return [...new Set([...named, ...(named.length > 0 ? listed.filter(isKnown) : listed), ...unlisted])];
}

/** Each step is a sentence and its commands. */
function procedure(members: readonly string[], leaving: readonly Master[], healthy: string): string[][] {
  const etcdctl = `oc -n openshift-etcd rsh etcd-${healthy} etcdctl member`;
  const stop = leaving.map(({ name }) => `virsh shutdown ${quote(name)}`);
  const secrets = members.flatMap((member) =>
    ["peer", "serving", "serving-metrics"].map((use) => quote(`etcd-${use}-${member}`)),
  );
  return [
    [
      "Back up etcd, and copy the backup off the node.",
      `oc debug node/${healthy} -- chroot /host /usr/local/bin/cluster-backup.sh /home/core/assets/backup`,
    ],
    ...(stop.length > 0 ? [["Stop the old VM, on the hypervisor.", ...stop]] : []),
    ["Find the member's ID, and remove it.", `${etcdctl} list -w table`, `${etcdctl} remove ID`],
    ["Turn the quorum guard off.", patchGuard('{"useUnsupportedUnsafeNonHANonProductionUnstableEtcd":true}')],
    [
      "Delete its Node and its secrets.",
      `oc delete node --ignore-not-found ${members.map(quote).join(" ")}`,
      `oc -n openshift-etcd delete secret --ignore-not-found ${secrets.join(" ")}`,
    ],
    ["Give the etcd operator a minute to notice, and run the same `pulumi` command again."],
    ["Once etcd has all its members, turn the quorum guard back on.", patchGuard("null")],
  ];
}
