import { posix } from "node:path";
import { ShiftyardError } from "../../platform/errors.ts";
import { oneLine } from "../../platform/text.ts";
import type { Virsh } from "../virsh.ts";
import { bootDiskOf, definitionDrift, domainXml, readMetadata } from "./domain-xml.ts";
import type { VmDefinition, VmMetadata } from "./vm-definition.ts";
import { diskVolume, domainUuid } from "../names.ts";
import { isReserved, readNetwork } from "../networks.ts";
import { listVolumes, ownedBy, type Volume } from "../volumes.ts";
import { Element } from "../xml.ts";

export const DISK_GONE = "its disk is gone";

/** The owner's VM as it is on the hypervisor. */
export interface LiveVm {
  metadata: VmMetadata;
  /** In libvirt's words: running, paused, shut off, ... */
  state: string;
  persistent: boolean;
  autostart: boolean;
  /** The domain XML that its next start would use. */
  xml: Element;
  /** False if it has lost the reservation that Shiftyard added. */
  reserved: boolean;
}

/** All that an owner has on a hypervisor. */
export interface OwnedObjects {
  vm: LiveVm | undefined;
  volumes: Volume[];
}

/** Undefined only if the VM is known to be absent: callers then delete its disk, so any doubt is an error. */
export async function findVm(virsh: Virsh, owner: string): Promise<LiveVm | undefined> {
  const uuid = domainUuid(owner);
  const [dump, info, uuids] = await virsh.tryEach([
    ["dumpxml", "--inactive", uuid],
    ["dominfo", uuid],
    ["list", "--all", "--uuid"],
  ]);
  if (uuids?.includes(uuid) === false) return undefined;
  if (!dump || !info)
    throw new ShiftyardError(
      `${virsh.host} does not describe the domain ${uuid}. Check this login's rights.`,
    );
  const xml = Element.parse(dump);
  const metadata = readMetadata(xml);
  if (metadata?.owner !== owner) {
    throw new ShiftyardError(
      `The domain ${oneLine(xml.text("name") ?? uuid)} has this stack's UUID, but has lost Shiftyard's metadata. If it is not needed, remove it with \`virsh destroy\` and \`virsh undefine\`.`,
    );
  }
  const { reservation } = metadata;
  const network = reservation && (await readNetwork(virsh, reservation.network));
  return { ...describeVm(xml, metadata, info), reserved: !network || isReserved(network, reservation) };
}

/** `info` is the output of `virsh dominfo`. */
export function describeVm(xml: Element, metadata: VmMetadata, info: string): Omit<LiveVm, "reserved"> {
  return {
    metadata,
    xml,
    state: /^State:\s+(.*)/m.exec(info)?.[1] ?? "",
    persistent: /^Persistent:\s+yes/m.test(info),
    autostart: /^Autostart:\s+enable/m.test(info),
  };
}

export async function readOwnedObjects(virsh: Virsh, owner: string): Promise<OwnedObjects> {
  const [vm, volumes] = await Promise.all([findVm(virsh, owner), listVolumes(virsh)]);
  return { vm, volumes: ownedBy(owner, volumes) };
}

export function hasVolume({ volumes }: Pick<OwnedObjects, "volumes">, path: string): boolean {
  return volumes.some((volume) => volume.name === posix.basename(path));
}

/** Whether a stack may change its URI, given what it owns at the old one (undefined: no answer) and the new. */
export function mayChangeUri(from: OwnedObjects | undefined, to: OwnedObjects): boolean {
  if (to.vm) return true;
  // Two hypervisors may share a pool, so seeing the volumes does not make them the same.
  if (from?.vm) return false;
  return to.volumes.length > 0 || from?.volumes.length === 0;
}

/** A domain that someone has paused and undefined looks the same as an interrupted build, but for the mark. */
export function neverRan({ metadata, state, persistent }: LiveVm): boolean {
  return metadata.unstarted === true && state === "paused" && !persistent;
}

/** A disk that someone has moved, or put a snapshot on, is theirs to look after. */
export function hasLostDisk({ metadata: { owner }, xml }: LiveVm, volumes: readonly Volume[]): boolean {
  const name = diskVolume(owner);
  const disk = bootDiskOf(xml, owner);
  const isOwn = !disk || posix.basename(disk.text("source/@file") ?? "") === name;
  return isOwn && !volumes.some((volume) => volume.name === name);
}

/** How a VM differs from its definition, in words. `shouldRun` is false once the installation is complete. */
export function driftOf(owned: OwnedObjects, desired: VmDefinition, shouldRun: boolean): string[] {
  const { vm } = owned;
  if (!vm) return ["it is gone"];
  const { ignition } = desired.paths;
  return [
    ...(shouldRun && vm.state !== "running" ? [`it is ${vm.state}`] : []),
    ...(vm.persistent ? [] : ["it is not defined"]),
    ...(vm.reserved ? [] : ["its DHCP reservation is gone"]),
    ...(hasLostDisk(vm, owned.volumes) ? [DISK_GONE] : []),
    ...(shouldRun && ignition && !hasVolume(owned, ignition) ? ["its Ignition volume is gone"] : []),
    ...definitionDrift(vm.xml, Element.parse(domainXml(desired, vm.metadata, vm.xml))),
  ];
}
