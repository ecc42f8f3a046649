// Builds, repairs and removes the VM. Steps are ordered so that a run killed between any two leaves something
// that the next one recognises.
import { randomUUID } from "node:crypto";
import { ShiftyardError } from "../../platform/errors.ts";
import { STDIN, type Virsh } from "../virsh.ts";
import { domainXml } from "./domain-xml.ts";
import { readIgnition } from "../ignition/file.ts";
import { guestConfig } from "../ignition/merge.ts";
import { readOwnedObjects, hasVolume, type OwnedObjects, type LiveVm } from "./read-vm.ts";
import type { VmDefinition, Reservation, VmMetadata } from "./vm-definition.ts";
import { diskVolume, domainUuid, extraDiskVolume, ignitionVolume, isImageVolume } from "../names.ts";
import { isReserved, readNetwork, reservationFor, setReserved } from "../networks.ts";
import { deleteSerialLog } from "./serial-log.ts";
import { createVolume, deleteVolumes, uploadVolume } from "../volumes.ts";

/** A local Ignition file, and the config key that names it. A network boot needs no file. */
export interface IgnitionPath {
  path: string | undefined;
  place: string;
}

/** Builds the VM anew, in place of whatever the owner has there. */
export async function buildVm(
  virsh: Virsh,
  desired: VmDefinition,
  ignition: IgnitionPath,
): Promise<VmMetadata> {
  const { owner, build, paths } = desired;
  const config = paths.ignition && configFor(desired, ignition);
  await removeVm(virsh, owner, await readOwnedObjects(virsh, owner));

  if (config) await uploadVolume(virsh, build.pool, ignitionVolume(owner), config);
  const disk = { pool: build.pool, name: diskVolume(owner), bytes: build.diskGiB * 2 ** 30 };
  await createVolume(virsh, { ...disk, format: "qcow2", backingPath: paths.image });
  for (const [index, sizeGiB] of (build.extraDisksGiB ?? []).entries()) {
    const name = extraDiskVolume(owner, index);
    await createVolume(virsh, { pool: build.pool, name, bytes: sizeGiB * 2 ** 30, format: "qcow2" });
  }

  const metadata = {
    owner,
    instance: randomUUID(),
    build,
    reservation: await missingReservation(virsh, desired),
    member: desired.member && { ...desired.member, builtAt: new Date().toISOString() },
  };
  const xml = domainXml(desired, metadata);
  // The metadata must record the reservation before it is added, or a killed run would leak it. The domain
  // is paused meanwhile, so that the guest does not ask DHCP too early.
  await virsh.run(["create", "--paused", STDIN], xml);
  if (metadata.reservation) await setReserved(virsh, metadata.reservation, true);
  await virsh.run(["resume", domainUuid(owner)]);
  await virsh.run(["define", STDIN], xml);
  if (desired.member && desired.member.role !== "bootstrap")
    await virsh.run(["autostart", domainUuid(owner)]);
  return metadata;
}

/** Puts a VM back as it should be. A running one is never restarted: new hardware waits for its next start. */
export async function repairVm(
  virsh: Virsh,
  desired: VmDefinition,
  owned: OwnedObjects & { vm: LiveVm },
  { ignition, shouldRun }: { ignition: IgnitionPath; shouldRun: boolean },
): Promise<void> {
  const { owner, build, paths } = desired;
  const { metadata, state, xml } = owned.vm;
  const uuid = domainUuid(owner);
  if (shouldRun && paths.ignition && !hasVolume(owned, paths.ignition)) {
    await uploadVolume(virsh, build.pool, ignitionVolume(owner), configFor(desired, ignition));
  }
  if (metadata.reservation) await setReserved(virsh, metadata.reservation, true);
  if (xml.text("name") !== build.name) await virsh.run(["domrename", uuid, build.name]);
  await virsh.run(["define", STDIN], domainXml(desired, metadata));
  if (shouldRun && state !== "running") await startVm(virsh, uuid, state);
}

export async function startVm(virsh: Virsh, uuid: string, state: string): Promise<void> {
  if (state === "crashed") await virsh.run(["destroy", uuid]);
  const wake: Record<string, string> = { paused: "resume", pmsuspended: "dompmwakeup" };
  await virsh.run([wake[state] ?? "start", uuid]);
}

/** Removes the domain and all that was made for it but the image. Disks that others attached to it stay. */
export async function removeVm(virsh: Virsh, owner: string, { vm, volumes }: OwnedObjects): Promise<void> {
  if (vm) {
    const uuid = domainUuid(owner);
    if (vm.metadata.reservation) await setReserved(virsh, vm.metadata.reservation, false);
    // Undefine before stopping: if this run is killed, the next can still ask the guest whether it is needed.
    if (vm.persistent)
      await virsh.run([
        "undefine",
        uuid,
        "--nvram",
        "--managed-save",
        "--snapshots-metadata",
        "--checkpoints-metadata",
      ]);
    if (vm.state !== "shut off") await virsh.run(["destroy", uuid]);
  }
  await deleteVolumes(
    virsh,
    volumes.filter(({ name }) => !isImageVolume(owner, name)),
  );
  const log = vm?.xml.text("devices/serial/log/@file");
  if (log?.includes(owner)) await deleteSerialLog(virsh, log);
}

export function configFor({ build }: VmDefinition, { path = "", place }: IgnitionPath): string {
  const file = readIgnition(path, place);
  if (file.sha256 === build.ignition) return guestConfig(file, build);
  throw new ShiftyardError(`${file.source} changed while Pulumi ran. Run \`pulumi up\` again.`);
}

/** The reservation to add. An equal one that exists already is not Shiftyard's, so it is never removed. */
async function missingReservation(virsh: Virsh, { build }: VmDefinition): Promise<Reservation | undefined> {
  const network = build.network.name ? await readNetwork(virsh, build.network.name) : undefined;
  const reservation = network && reservationFor(build, network);
  return reservation && !isReserved(network, reservation) ? reservation : undefined;
}
