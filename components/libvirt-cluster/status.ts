// How each node stands, for `shiftyard status`. It needs no Pulumi, and changes nothing.
import { Virsh } from "../libvirt/virsh.ts";
import { oneLine } from "../platform/text.ts";
import { NODE_USER } from "./api/approval.ts";
import type { ClusterAnswer } from "./api/read-cluster.ts";
import { conditionOf, isReady } from "./api/status.ts";
import type { Validity } from "./certificates/kubelet-store.ts";
import { hasEnded, type NodeCertificates, readCertificates } from "./certificates/lifetimes.ts";
import type { LibvirtClusterNodeStatus } from "./outputs.ts";
import { askRunning, type ClusterAccess } from "./vms/guard.ts";
import { type Member, readMembers } from "./vms/members.ts";
import { pendingChanges } from "./vms/pending.ts";

/** A node that the stack's state holds. */
export type StoredNode = Pick<LibvirtClusterNodeStatus, "hostname" | "role">;

export interface NodesStatus {
  nodes: LibvirtClusterNodeStatus[];
  notes: string[];
}

export async function readNodesStatus(
  access: ClusterAccess,
  stored: readonly StoredNode[],
): Promise<NodesStatus> {
  const members = await readMembers(new Virsh(access.libvirtUri), access.cluster);
  const [cluster, certificates] = await Promise.all([
    askRunning(access.api, members),
    readCertificates(access.api, members),
  ]);
  return nodesStatus(stored, { members, cluster, certificates });
}

export function nodesStatus(
  stored: readonly StoredNode[],
  {
    members,
    cluster,
    certificates,
  }: { members: Member[]; cluster: ClusterAnswer; certificates: NodeCertificates },
): NodesStatus {
  // A killed `up` leaves VMs that the state lacks, and `virsh undefine` the reverse.
  const built = members.flatMap(({ member: { role }, metadata: { build } }) =>
    role === "bootstrap" ? [] : { hostname: build.hostname ?? "", role },
  );
  const all = new Map([...stored, ...built].map((node) => [node.hostname, node]));
  const nodes = [...all.values()]
    .sort(
      (a, b) => a.role.localeCompare(b.role) || a.hostname.localeCompare(b.hostname, "en", { numeric: true }),
    )
    .map((node) => {
      const vm = members.find(({ metadata }) => metadata.build.hostname === node.hostname);
      return statusOf(node, vm, cluster, certificates);
    });
  const isUp = members.some(({ state }) => state === "running");
  return { nodes, notes: isUp && !cluster.view ? [`The Nodes were not checked: ${cluster.why}.`] : [] };
}

function statusOf(
  { hostname, role }: StoredNode,
  vm: Member | undefined,
  { view }: ClusterAnswer,
  certificates: NodeCertificates,
): LibvirtClusterNodeStatus {
  const node = view?.nodes.find(({ metadata }) => metadata.name === hostname);
  const { certificates: found, why } = (vm && certificates.get(vm.member.label)) ?? {};
  const end = (validity: Validity | undefined) => validity && new Date(validity.endsAt).toISOString();
  const reason = node && !isReady(node) && conditionOf(node, "Ready")?.message;
  const problems = [
    vm?.unplugged && "it is unplugged from its network",
    ...(["client", "serving"] as const).map(
      (kind) => found && hasEnded(found, kind) && `its ${kind} certificate has ended`,
    ),
    reason && oneLine(reason, 200),
    why && `its certificates were not read over SSH: ${why}`,
  ];
  return {
    hostname,
    role,
    vm: vm?.state ?? "absent",
    node: !view ? "unknown" : !node ? "absent" : isReady(node) ? "Ready" : "NotReady",
    clientCertificateEnds: end(found?.client),
    servingCertificateEnds: end(found?.serving),
    pendingRequests: (view?.requests ?? [])
      .filter(
        ({ state, content }) => state === "pending" && content?.commonNames.includes(NODE_USER + hostname),
      )
      .map(({ name }) => oneLine(name)),
    awaitingRestart: vm ? pendingChanges(vm) : [],
    problems: problems.flatMap((problem) => problem || []),
  };
}
