// Builds a VM, and has the steps of a repair. Steps are ordered so that a run killed between any two leaves something
// that the next one recognises.
import { randomUUID } from "node:crypto";
import { ShiftyardError } from "../../platform/errors.ts";
import { STDIN, type Virsh } from "../virsh.ts";
import { domainXml, setMetadataCommand } from "./domain-xml.ts";
import { readIgnition } from "../ignition/file.ts";
import { guestConfig } from "../ignition/merge.ts";
import type { LiveVm } from "./read-vm.ts";
import type { VmDefinition, Reservation, VmMetadata } from "./vm-definition.ts";
import { diskVolume, domainUuid, extraDiskVolume, ignitionVolume } from "../names.ts";
import { isReserved, readNetwork, reservationFor, setReserved } from "../networks.ts";
import { createVolume, uploadVolume } from "../volumes.ts";

/** A local Ignition file, and the config key that names it. A network boot needs no file. */
export interface IgnitionPath {
  path: string | undefined;
  place: string;
}

/** Builds the VM anew. The owner must have no domain, and no disk that is still needed. */
export async function buildVm(
  virsh: Virsh,
  desired: VmDefinition,
  ignition: IgnitionPath,
): Promise<VmMetadata> {
  const { owner, build, paths } = desired;
  const config = paths.ignition && configFor(desired, ignition);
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
  // The metadata must record the reservation before it is added, or a killed run would leak it. The domain
  // is paused meanwhile, so that the guest does not ask DHCP too early.
  await virsh.run(["create", "--paused", STDIN], domainXml(desired, { ...metadata, unstarted: true }));
  if (metadata.reservation) await setReserved(virsh, metadata.reservation, true);
  await virsh.run(["resume", domainUuid(owner)]);
  await virsh.run(setMetadataCommand(metadata, "--live"));
  await virsh.run(["define", STDIN], domainXml(desired, metadata));
  if (desired.member && desired.member.role !== "bootstrap")
    await virsh.run(["autostart", domainUuid(owner)]);
  return metadata;
}

/** Replaces a domain's metadata. What is recorded about a VM ends its time as an interrupted build. */
export async function recordMetadata(
  virsh: Virsh,
  { persistent }: LiveVm,
  metadata: VmMetadata,
): Promise<void> {
  const recorded = { ...metadata, unstarted: undefined };
  // `virsh undefine` leaves a running domain only its live metadata. A stopped one has none, so this may fail.
  await virsh.tryEach([setMetadataCommand(recorded, "--live")]);
  if (persistent) await virsh.run(setMetadataCommand(recorded, "--config"));
}

export async function restoreIgnition(
  virsh: Virsh,
  { metadata }: LiveVm,
  desired: VmDefinition,
  ignition: IgnitionPath,
): Promise<void> {
  await uploadVolume(
    virsh,
    metadata.build.pool,
    ignitionVolume(metadata.owner),
    configFor(desired, ignition),
  );
}

export async function startVm(virsh: Virsh, uuid: string, state: string): Promise<void> {
  if (state === "crashed") await virsh.run(["destroy", uuid]);
  const wake: Record<string, string> = { paused: "resume", pmsuspended: "dompmwakeup" };
  await virsh.run([wake[state] ?? "start", uuid]);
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
