// A node's disks are added, put back and grown in place. None is ever shrunk or taken away.
import { posix } from "node:path";
import { listedChain } from "../../libvirt/disks/chains.ts";
import { readHeldDisks } from "../../libvirt/disks/remove.ts";
import { bootDiskOf, diskElement, diskTarget } from "../../libvirt/domains/domain-xml.ts";
import { recordMetadata } from "../../libvirt/domains/vm-actions.ts";
import type { BuildSettings, VmMetadata } from "../../libvirt/domains/vm-definition.ts";
import { domainUuid, extraDiskVolume } from "../../libvirt/names.ts";
import { STDIN, type Virsh } from "../../libvirt/virsh.ts";
import { createVolume, listVolumes, type Volume } from "../../libvirt/volumes.ts";
import { Element, toXml } from "../../libvirt/xml.ts";
import { failOn, ShiftyardError } from "../../platform/errors.ts";
import { isNode, type Member } from "./members.ts";

const GIB = 2 ** 30;

export interface DiskStep {
  /** `add` makes a blank disk and attaches it. `attach` is for one that exists. */
  action: "add" | "attach" | "grow";
  /** 0 is the root disk, 1 is `data-1`, and so on. */
  slot: number;
  sizeGiB: number;
  /** Set if the running guest cannot be given the disk, as it has no free PCI port. */
  atNextStart?: boolean;
}

/** An extra disk that the domain still has, but whose file is gone. */
export interface LostDisk {
  serial: string;
  path: string;
  /** Its name in the domain, such as `vdb`. */
  target: string;
  /** Whether QEMU still has the deleted file open. Its data then lasts until the VM stops. */
  isOpen: boolean;
}

/** What gives the node the disks of `wanted`, in order. */
export function diskSteps(vm: Member, wanted: BuildSettings, volumes: readonly Volume[]): DiskStep[] {
  if (!isNode(vm)) return [];
  const { build } = vm.metadata;
  const lost = lostDisks(vm, volumes).map(({ serial }) => serial);
  const steps: DiskStep[] = [];
  if (wanted.diskGiB > build.diskGiB) steps.push({ action: "grow", slot: 0, sizeGiB: wanted.diskGiB });
  let ports = vm.activeXml ? freePorts(vm.activeXml) : 0;
  for (const [index, sizeGiB] of (wanted.extraDisksGiB ?? []).entries()) {
    const slot = index + 1;
    if (lost.includes(serialOf(slot))) continue;
    const { defined, plugged } = disksIn(vm, slot);
    const exists = Boolean(defined ?? plugged ?? volumeOf(vm, slot, volumes));
    const isMissing = Boolean(vm.activeXml) && !plugged;
    const atNextStart = isMissing && ports-- <= 0;
    if (!defined || (isMissing && !atNextStart))
      steps.push({ action: exists ? "attach" : "add", slot, sizeGiB, atNextStart });
    if (exists && sizeGiB > (build.extraDisksGiB?.[index] ?? 0))
      steps.push({ action: "grow", slot, sizeGiB });
  }
  return steps;
}

export function describeDiskStep({ metadata }: Member, step: DiskStep): string {
  const { action, slot, sizeGiB, atNextStart } = step;
  const later = atNextStart ? ", from its next start" : "";
  const disk = slot === 0 ? "its root disk" : `its disk ${serialOf(slot)}`;
  if (action === "grow") return `grow ${disk} to ${sizeGiB} GiB, but not the file system on it`;
  if (action === "attach") return `attach ${disk} again${later}`;
  return slot > (metadata.build.extraDisksGiB?.length ?? 0)
    ? `add the disk ${serialOf(slot)} of ${sizeGiB} GiB${later}`
    : `give it a blank disk of ${sizeGiB} GiB, as ${disk} is gone${later}`;
}

/** The extra disks that the node's definition has after these steps, and that its guest does not. */
export function disksAtNextStart(vm: Member, wanted: BuildSettings, steps: readonly DiskStep[]): string[] {
  return (wanted.extraDisksGiB ?? []).flatMap((_, index) => {
    const slot = index + 1;
    const step = steps.find((each) => each.slot === slot && each.action !== "grow");
    const { defined, plugged } = disksIn(vm, slot);
    return (step ? step.atNextStart : defined && !plugged) ? serialOf(slot) : [];
  });
}

/** The node's settings after these steps. A disk that has left both the config and the domain is forgotten. */
export function buildAfter(vm: Member, wanted: BuildSettings, steps: readonly DiskStep[]): BuildSettings {
  const { build } = vm.metadata;
  const sizes = [build.diskGiB, ...(build.extraDisksGiB ?? [])];
  for (const { action, slot, sizeGiB } of steps) if (action !== "attach") sizes[slot] = sizeGiB;
  const count = wanted.extraDisksGiB?.length ?? 0;
  const last = sizes.findLastIndex((_, slot) => slot <= count || disksIn(vm, slot).defined);
  const [diskGiB = build.diskGiB, ...extraDisksGiB] = sizes.slice(0, last + 1);
  return { ...build, diskGiB, extraDisksGiB };
}

/** A disk that someone has moved out of the pools, or put a snapshot on, is theirs to look after. */
export function lostDisks(vm: Member, volumes: readonly Volume[]): LostDisk[] {
  return (vm.metadata.build.extraDisksGiB ?? []).flatMap((_, index) => {
    const { defined, plugged } = disksIn(vm, index + 1);
    const disk = plugged ?? defined;
    const path = disk?.text("source/@file") ?? "";
    const { dir, base } = posix.parse(path);
    const isLost =
      base === extraDiskVolume(vm.metadata.owner, index) &&
      volumes.some((volume) => posix.dirname(volume.path) === dir) &&
      !volumes.some((volume) => volume.path === path);
    const target = disk?.text("target/@dev") ?? "";
    return isLost ? { serial: serialOf(index + 1), path, target, isOpen: Boolean(plugged) } : [];
  });
}

/** Writing to a disk that a snapshot is built on, or that another domain has, would spoil that. */
export async function attachErrors(
  virsh: Virsh,
  vm: Member,
  steps: readonly DiskStep[],
  options?: { inPreview: boolean },
): Promise<string[]> {
  const { owner, build } = vm.metadata;
  const detached = steps
    .filter(({ action, slot }) => action === "attach" && !Object.values(disksIn(vm, slot)).some(Boolean))
    .map(({ slot }) => extraDiskVolume(owner, slot - 1));
  if (detached.length === 0) return [];
  return (await readHeldDisks(virsh, [owner], options))
    .filter(({ path, isLasting }) => isLasting && detached.includes(posix.basename(path)))
    .map(
      ({ path, users }) =>
        `The disk ${path} is detached from ${build.name}, and cannot be attached again, since it is needed by ${users}. Free it, or take it out of the host's extraDisksGiB.`,
    );
}

/** The sizes are recorded last, so the next run finishes a killed one. Gives the VM's new metadata. */
export async function changeDisks(virsh: Virsh, vm: Member, wanted: BuildSettings): Promise<VmMetadata> {
  const { owner, build } = vm.metadata;
  const steps = diskSteps(vm, wanted, await listVolumes(virsh));
  failOn(await attachErrors(virsh, vm, steps));
  for (const step of steps) {
    const { action, slot, sizeGiB } = step;
    if (action === "add") {
      const name = extraDiskVolume(owner, slot - 1);
      await createVolume(virsh, { pool: build.pool, name, bytes: sizeGiB * GIB, format: "qcow2" });
    }
    await (action === "grow" ? grow : attach)(virsh, await withDisksNow(virsh, vm), step);
  }
  const metadata = { ...vm.metadata, build: buildAfter(vm, wanted, steps) };
  await recordMetadata(virsh, vm, metadata);
  return metadata;
}

async function withDisksNow(virsh: Virsh, vm: Member): Promise<Member> {
  const dump = async (...flags: string[]) =>
    Element.parse(await virsh.run(["dumpxml", ...flags, domainUuid(vm.metadata.owner)]));
  return { ...vm, xml: await dump("--inactive"), activeXml: vm.activeXml && (await dump()) };
}

async function attach(virsh: Virsh, vm: Member, { slot, atNextStart }: DiskStep): Promise<void> {
  const { defined, plugged } = disksIn(vm, slot);
  const known = (defined ?? plugged)?.pick("@type", "@device", "driver", "source", "target", "serial");
  const path = known ? "" : volumeOf(vm, slot, await listVolumes(virsh))?.path;
  if (path === undefined)
    throw new ShiftyardError(
      `The disk ${serialOf(slot)} of ${vm.metadata.build.name} has just been deleted.`,
    );
  const disk = toXml({ disk: known ?? diskElement(path, slot, freeTarget(vm, slot)) });
  const command = ["attach-device", domainUuid(vm.metadata.owner), STDIN];
  if (!defined) await virsh.run([...command, "--config"], disk);
  if (vm.activeXml && !plugged && !atNextStart) await virsh.run([...command, "--live"], disk);
}

/** It asks for the size first, since `blockresize` would also shrink a disk that someone has grown by hand. */
async function grow(virsh: Virsh, vm: Member, { slot, sizeGiB }: DiskStep): Promise<void> {
  const { defined, plugged } = disksIn(vm, slot);
  const bytes = sizeGiB * GIB;
  if (plugged) {
    const disk = [domainUuid(vm.metadata.owner), plugged.text("target/@dev") ?? ""];
    const capacity = /^Capacity:\s+(\d+)/m.exec(await virsh.run(["domblkinfo", ...disk]))?.[1];
    if (Number(capacity) < bytes) await virsh.run(["blockresize", ...disk, `${bytes}B`]);
    return;
  }
  const path = defined?.text("source/@file") ?? defined?.text("source/@dev") ?? "";
  const capacity = Element.parse(await virsh.run(["vol-dumpxml", path])).text("capacity");
  if (Number(capacity) < bytes) await virsh.run(["vol-resize", path, `${bytes}B`]);
}

function serialOf(slot: number): string {
  return `data-${slot}`;
}

/**
 * The disk in the domain's definition, and in its running guest. Its serial number outlasts a snapshot or a move, and
 * its file's name a `virsh attach-disk`. A domain that had the file twice could not start.
 */
function disksIn({ xml, activeXml, metadata }: Member, slot: number) {
  const isInSlot = (disk: Element) =>
    disk.text("serial") === serialOf(slot) ||
    listedChain(disk).files.some(
      (file) => posix.basename(file) === extraDiskVolume(metadata.owner, slot - 1),
    );
  const find = (domain: Element) =>
    slot === 0 ? bootDiskOf(domain, metadata.owner) : domain.all("devices/disk").find(isInSlot);
  return { defined: find(xml), plugged: activeXml && find(activeXml) };
}

function volumeOf({ metadata }: Member, slot: number, volumes: readonly Volume[]): Volume | undefined {
  return volumes.find(({ name }) => name === extraDiskVolume(metadata.owner, slot - 1));
}

/** The user's own disks may have the name that this one would get in a new VM. */
function freeTarget({ xml, activeXml }: Member, slot: number): string {
  const taken = [xml, activeXml].flatMap((domain) => domain?.all("devices/disk/target/@dev") ?? []);
  for (let index = slot; ; index++)
    if (!taken.some(({ content }) => content === diskTarget(index))) return diskTarget(index);
}

/** A device can be plugged into a running guest only at a PCIe root port. libvirt gives a new domain one to spare. */
function freePorts(domain: Element): number {
  const used = domain
    .all("devices/*/address")
    .filter((address) => address.text("@type") === "pci")
    .map((address) => Number(address.text("@bus")));
  return domain
    .all("devices/controller")
    .filter((port) => port.text("@model") === "pcie-root-port" && !used.includes(Number(port.text("@index"))))
    .length;
}
