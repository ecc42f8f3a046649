// Builds, mends and removes the VM. Steps are ordered so that a run killed between any two leaves something
// that the next one recognises.
import { randomUUID } from "node:crypto";
import { ShiftyardError } from "../platform/errors.ts";
import { STDIN, type Virsh } from "../libvirt/virsh.ts";
import { domainXml } from "./domain-xml.ts";
import { readIgnition } from "./ignition-file.ts";
import { guestConfig } from "./ignition-merge.ts";
import { findHoldings, holds, type Holdings, type LiveVm } from "./live-vm.ts";
import type { Machine, Reservation, Stamp } from "./machine.ts";
import { diskVolume, domainUuid, ignitionVolume, isImageVolume } from "./names.ts";
import { isReserved, readNetwork, reservationFor, setReserved } from "./network.ts";
import { deleteSerialLog } from "./serial-log.ts";
import { createVolume, deleteVolumes, uploadVolume } from "./volumes.ts";

/** Builds the VM anew, in place of whatever the owner has there. */
export async function buildVm(
  virsh: Virsh,
  machine: Machine,
  ignitionFile: string | undefined,
): Promise<Stamp> {
  const { owner, build, paths } = machine;
  const config = paths.ignition && configFor(machine, ignitionFile);
  await removeVm(virsh, owner, await findHoldings(virsh, owner));

  if (config) await uploadVolume(virsh, build.pool, ignitionVolume(owner), config);
  const disk = { pool: build.pool, name: diskVolume(owner), bytes: build.diskGiB * 2 ** 30 };
  await createVolume(virsh, { ...disk, format: "qcow2", backingPath: paths.image });

  const stamp = {
    owner,
    instance: randomUUID(),
    build,
    reservation: await missingReservation(virsh, machine),
  };
  const xml = domainXml(machine, stamp);
  // Paused, so that the stamp names the reservation before it exists, and the guest asks only once it does.
  await virsh.run(["create", "--paused", STDIN], xml);
  if (stamp.reservation) await setReserved(virsh, stamp.reservation, true);
  await virsh.run(["resume", domainUuid(owner)]);
  await virsh.run(["define", STDIN], xml);
  return stamp;
}

/** Puts a VM back as it should be. A running one is never restarted: new hardware waits for its next start. */
export async function mendVm(
  virsh: Virsh,
  machine: Machine,
  holdings: Holdings & { vm: LiveVm },
  { ignitionFile, shouldRun }: { ignitionFile?: string | undefined; shouldRun: boolean },
): Promise<void> {
  const { owner, build, paths } = machine;
  const { stamp, state, definition } = holdings.vm;
  const uuid = domainUuid(owner);
  if (shouldRun && paths.ignition && !holds(holdings, paths.ignition)) {
    await uploadVolume(virsh, build.pool, ignitionVolume(owner), configFor(machine, ignitionFile));
  }
  if (stamp.reservation) await setReserved(virsh, stamp.reservation, true);
  if (definition.text("name") !== build.name) await virsh.run(["domrename", uuid, build.name]);
  await virsh.run(["define", STDIN], domainXml(machine, stamp));
  if (!shouldRun || state === "running") return;
  if (state === "crashed") await virsh.run(["destroy", uuid]);
  const wake: Record<string, string> = { paused: "resume", pmsuspended: "dompmwakeup" };
  await virsh.run([wake[state] ?? "start", uuid]);
}

/** Removes the domain and all that was made for it but the image. Disks that others attached to it stay. */
export async function removeVm(virsh: Virsh, owner: string, { vm, volumes }: Holdings): Promise<void> {
  if (vm) {
    const uuid = domainUuid(owner);
    if (vm.stamp.reservation) await setReserved(virsh, vm.stamp.reservation, false);
    // Undefined first: a VM that is still running can be asked again whether the cluster needs it.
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
  const log = vm?.definition.text("devices/serial/log/@file");
  if (log?.includes(owner)) await deleteSerialLog(virsh, log);
}

function configFor({ build }: Machine, ignitionFile = ""): string {
  const file = readIgnition(ignitionFile);
  if (file.sha256 === build.ignition) return guestConfig(file, build);
  throw new ShiftyardError(`${file.source} changed while Pulumi ran. Run \`pulumi up\` again.`);
}

/** One that someone else has made already is used, and stays theirs. */
async function missingReservation(virsh: Virsh, { build }: Machine): Promise<Reservation | undefined> {
  const network = build.network.name ? await readNetwork(virsh, build.network.name) : undefined;
  const reservation = network && reservationFor(build, network);
  return reservation && !isReserved(network, reservation) ? reservation : undefined;
}
