// The cluster's VMs, as the hypervisor has them. Their metadata is the record of what has joined.
import { readMetadata } from "../../libvirt/domains/domain-xml.ts";
import { describeVm, type LiveVm, neverRan } from "../../libvirt/domains/read-vm.ts";
import { findUnplugged } from "../../libvirt/domains/replug.ts";
import type { MemberMetadata } from "../../libvirt/domains/vm-definition.ts";
import { domainUuid } from "../../libvirt/names.ts";
import { isReserved, type Network, readNetwork } from "../../libvirt/networks.ts";
import type { Virsh } from "../../libvirt/virsh.ts";
import { linesOf } from "../../libvirt/volumes.ts";
import { Element } from "../../libvirt/xml.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import type { ExpectedNode } from "../api/approval.ts";

export interface Member extends LiveVm {
  member: MemberMetadata;
  /** The domain XML that QEMU runs. Unset for a VM that is shut off. */
  activeXml?: Element | undefined;
  /** Whether its network has been stopped under it, so that it has no port there. */
  unplugged?: boolean | undefined;
}

/** `unknown` is guarded like `joined`. */
export type JoinState = "joined" | "unknown" | "no";

/** Each VM owns its domain and volumes under this name. A stored format. */
export function memberOwner(cluster: string, label: string): string {
  return `${cluster}-${label}`;
}

/** Callers take a VM that is not here for gone, and delete its disks, so any doubt is an error. */
export async function readMembers(virsh: Virsh, cluster: string): Promise<Member[]> {
  const uuids = linesOf(await virsh.run(["list", "--all", "--uuid"]));
  const answers = await virsh.tryEach(
    uuids.flatMap((uuid) => [
      ["dumpxml", "--inactive", uuid],
      ["dominfo", uuid],
    ]),
  );
  const networks = new Map<string, Network | undefined>();
  const members: Member[] = [];
  for (const [index, uuid] of uuids.entries()) {
    const [dump, info] = answers.slice(2 * index, 2 * index + 2);
    if (!dump || !info) await requireGone(virsh, uuid);
    if (!dump?.includes(cluster) || !info) continue;
    const xml = Element.parse(dump);
    const metadata = readMetadata(xml);
    // A clone has the metadata of its original, and another UUID.
    if (metadata?.member?.cluster !== cluster || domainUuid(metadata.owner) !== uuid) continue;
    const { reservation } = metadata;
    if (reservation && !networks.has(reservation.network))
      networks.set(reservation.network, await readNetwork(virsh, reservation.network));
    const network = reservation && networks.get(reservation.network);
    const reserved = !reservation || Boolean(network && isReserved(network, reservation));
    members.push({ ...describeVm(xml, metadata, info), reserved, member: metadata.member });
  }
  members.sort((a, b) => a.member.label.localeCompare(b.member.label, "en", { numeric: true }));
  return withActiveState(virsh, members);
}

async function withActiveState(virsh: Virsh, members: readonly Member[]): Promise<Member[]> {
  const candidates = members.filter(({ state }) => state !== "shut off");
  if (candidates.length === 0) return [...members];
  const dumps = await virsh.tryEach(
    candidates.map(({ metadata }) => ["dumpxml", domainUuid(metadata.owner)]),
  );
  const active = candidates.flatMap(({ metadata }, index) => {
    const dump = dumps[index];
    const activeXml = dump ? Element.parse(dump) : undefined;
    // It has no id if it has stopped meanwhile.
    return activeXml?.text("@id") ? [{ metadata, activeXml }] : [];
  });
  const unplugged = await findUnplugged(virsh, active);
  return members.map((vm) => {
    const found = active.find(({ metadata }) => metadata === vm.metadata);
    return found ? { ...vm, activeXml: found.activeXml, unplugged: unplugged.includes(found) } : vm;
  });
}

async function requireGone(virsh: Virsh, uuid: string): Promise<void> {
  if ((await virsh.run(["list", "--all", "--uuid"])).includes(uuid))
    throw new ShiftyardError(
      `${virsh.host} does not describe the domain ${uuid}. Check this login's rights.`,
    );
}

export function isNode({ member }: Member): boolean {
  return member.role !== "bootstrap";
}

/** Also the name of its Node. */
export function hostnameOf({ metadata }: Member): string {
  return metadata.build.hostname ?? "";
}

/** `nodeNames` is undefined if the cluster's API does not answer. */
export function joinState(vm: Member, nodeNames: ReadonlySet<string> | undefined): JoinState {
  if (!isNode(vm)) return "no";
  if (vm.member.joined || nodeNames?.has(vm.metadata.build.hostname ?? "")) return "joined";
  return nodeNames || neverRan(vm) ? "no" : "unknown";
}

export function expectedNode({ member, metadata: { build } }: Member): ExpectedNode {
  return {
    label: member.label,
    hostname: build.hostname ?? "",
    address: build.ipAddress ?? "",
    builtAt: Date.parse(member.builtAt),
    startedAt: Date.parse(member.startedAt ?? member.builtAt),
    joined: member.joined ?? false,
  };
}
