// Every way to a VM's deletion leads through `removeVms`, so its guard holds for each: `up`, `--replace`, and
// `destroy`, which runs no program. It needs no resource of its own, and so exists as soon as a VM does.
import pLimit from "p-limit";
import { failOnErrors } from "../../platform/findings.ts";
import { progress } from "../../platform/pulumi/define-provider.ts";
import { cancelled, failIfCancelled } from "../../platform/pulumi/stopping.ts";
import { someOf } from "../../platform/text.ts";
import { type HeldDisk, keptMessage, readHeldDisks } from "../disks/remove.ts";
import { type LiveVm, readOwnedObjects } from "../domains/read-vm.ts";
import { removeDetour } from "../domains/replug.ts";
import { deleteSerialLog } from "../domains/serial-log.ts";
import { domainUuid, isImageVolume } from "../names.ts";
import { setReserved } from "../networks.ts";
import { requireRunningPool } from "../read-host.ts";
import { Virsh } from "../virsh.ts";
import { deleteVolumes, listVolumes, ownedBy, type Volume } from "../volumes.ts";
import { checkRemovable, requireRebuildable } from "./checks.ts";
import type { Access, Removal, VmKind } from "./kind.ts";

/** Pulumi works on VMs side by side, in one process, and libvirt's pools do not stand that. */
export const oneAtATime = pLimit(1);

/** Removes the VMs that match, with all that was made for them but the image, or none if one of them is guarded. */
export async function removeVms<A extends Access, Vm extends LiveVm>(
  kind: VmKind<A, Vm>,
  access: A,
  matches: (vm: Vm) => boolean,
  { replacement, drain }: Pick<Removal<A, Vm>, "replacement" | "drain"> = {},
): Promise<void> {
  const virsh = new Virsh(access.libvirtUri);
  const vms = await kind.readVms(virsh, access);
  const leaving = vms.filter(matches);
  if (leaving.length === 0) return;
  if (replacement) await requireRebuildable(kind, replacement);
  const removal = { access, leaving, vms, replacement, drain };
  await kind.guard(removal);
  const remove = () => removeGuarded(kind, removal);
  await (kind.whileDrained ? kind.whileDrained(removal, remove) : remove());
}

async function removeGuarded<A extends Access, Vm extends LiveVm>(
  kind: VmKind<A, Vm>,
  removal: Removal<A, Vm>,
): Promise<void> {
  const { access, leaving } = removal;
  const virsh = new Virsh(access.libvirtUri);
  for (const pool of new Set(leaving.map(({ metadata }) => metadata.build.pool)))
    await requireRunningPool(virsh, pool);
  const held = await readHeldDisks(
    virsh,
    leaving.map(({ metadata }) => metadata.owner),
  );
  failOnErrors(checkRemovable(held));
  const removed: Vm[] = [];
  for (const vm of leaving) {
    if (cancelled.aborted) break;
    await removeVm(virsh, vm, held);
    removed.push(vm);
  }
  if (removed.length > 0) await kind.afterRemoval?.({ ...removal, leaving: removed });
  const left = leaving.slice(removed.length).map(({ metadata }) => metadata.build.name);
  if (left.length > 0) failIfCancelled(`Not removed: ${someOf(left)}.`);
}

/** Removes the volumes of those owners that have no domain: those of a killed build, or of an undefined VM. */
export async function removeLeftVolumes(
  virsh: Virsh,
  owners: readonly string[],
  guard?: (volumes: readonly Volume[]) => Promise<void>,
): Promise<void> {
  const all = await listVolumes(virsh);
  const left: string[] = [];
  for (const owner of owners.filter((each) => madeForVm(each, all).length > 0)) {
    // This fails for a domain that has lost its metadata, which no guard can see.
    if (!(await readOwnedObjects(virsh, owner)).vm) left.push(owner);
  }
  const held = await readHeldDisks(virsh, left);
  const volumes = withoutHeld(
    left.flatMap((owner) => madeForVm(owner, all)),
    held,
  );
  await guard?.(volumes);
  await deleteVolumes(virsh, volumes);
}

/** Disks that others attached to it stay. */
async function removeVm(virsh: Virsh, vm: LiveVm, held: readonly HeldDisk[]): Promise<void> {
  const { owner, reservation } = vm.metadata;
  const uuid = domainUuid(owner);
  if (reservation) await setReserved(virsh, reservation, false);
  const flags = ["--nvram", "--managed-save", "--snapshots-metadata", "--checkpoints-metadata"];
  const undefine = async () => vm.persistent && virsh.run(["undefine", uuid, ...flags]);
  // The order is for the run after a killed one. That run asks the lone bootstrap VM's guest whether it is needed, so
  // the guest stops late. It finds a cluster's VM, and so the disks to delete, by its domain, so the domain goes last.
  const { member } = vm.metadata;
  if (!member) await undefine();
  if (vm.state !== "shut off") await virsh.run(["destroy", uuid]);
  if (member) await removeDetour(virsh, owner);
  await deleteVolumes(virsh, withoutHeld(madeForVm(owner, await listVolumes(virsh)), held));
  const log = vm.xml.text("devices/serial/log/@file");
  if (log?.includes(owner)) await deleteSerialLog(virsh, log);
  if (member) await undefine();
  for (const { path, users } of held.filter((disk) => disk.owner === owner))
    progress(keptMessage("disk", path, `it is needed by ${users}`));
}

function madeForVm(owner: string, volumes: readonly Volume[]): Volume[] {
  return ownedBy(owner, volumes).filter(({ name }) => !isImageVolume(owner, name));
}

function withoutHeld(volumes: readonly Volume[], held: readonly HeldDisk[]): Volume[] {
  return volumes.filter((volume) => !held.some(({ path }) => path === volume.path));
}
