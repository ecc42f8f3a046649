import { posix } from "node:path";
import { ShiftyardError } from "../platform/errors.ts";
import { oneLine } from "../platform/text.ts";
import type { Virsh } from "../libvirt/virsh.ts";
import { departures, domainXml, readStamp } from "./domain-xml.ts";
import type { Machine, Stamp } from "./machine.ts";
import { domainUuid } from "./names.ts";
import { isReserved, readNetwork } from "./network.ts";
import { listVolumes, ownedBy, type Volume } from "./volumes.ts";
import { Element } from "./xml.ts";

/** The owner's VM as it is on the hypervisor. */
export interface LiveVm {
  stamp: Stamp;
  /** In libvirt's words: running, paused, shut off, ... */
  state: string;
  persistent: boolean;
  /** What its next start would use. */
  definition: Element;
  /** False if it has lost the reservation that Shiftyard added. */
  reserved: boolean;
}

/** All that an owner has on a hypervisor. */
export interface Holdings {
  vm: LiveVm | undefined;
  volumes: Volume[];
}

/** Undefined only if the VM is known not to be there, since the answer decides whether its disk may go. */
async function findVm(virsh: Virsh, owner: string): Promise<LiveVm | undefined> {
  const uuid = domainUuid(owner);
  const [xml, info, uuids] = await virsh.attempt([
    ["dumpxml", "--inactive", uuid],
    ["dominfo", uuid],
    ["list", "--all", "--uuid"],
  ]);
  if (uuids?.includes(uuid) === false) return undefined;
  if (!xml || !info)
    throw new ShiftyardError(
      `${virsh.host} does not describe the domain ${uuid}. Check this login's rights.`,
    );
  const definition = Element.parse(xml);
  const stamp = readStamp(definition);
  if (stamp?.owner !== owner) {
    throw new ShiftyardError(
      `The domain ${oneLine(definition.text("name") ?? uuid)} has this stack's UUID, but has lost Shiftyard's metadata. If it is not needed, remove it with \`virsh destroy\` and \`virsh undefine\`.`,
    );
  }
  const { reservation } = stamp;
  const network = reservation && (await readNetwork(virsh, reservation.network));
  return {
    stamp,
    definition,
    state: /^State:\s+(.*)/m.exec(info)?.[1] ?? "",
    persistent: /^Persistent:\s+yes/m.test(info),
    reserved: !network || isReserved(network, reservation),
  };
}

export async function findHoldings(virsh: Virsh, owner: string): Promise<Holdings> {
  const [vm, volumes] = await Promise.all([findVm(virsh, owner), listVolumes(virsh)]);
  return { vm, volumes: ownedBy(owner, volumes) };
}

export function holds({ volumes }: Holdings, path: string): boolean {
  return volumes.some((volume) => volume.name === posix.basename(path));
}

/** Whether a stack may change its URI, given what each leads to. `from` is undefined if it does not answer. */
export function mayMove(from: Holdings | undefined, to: Holdings): boolean {
  if (to.vm) return true;
  // Two hypervisors may share a pool, so seeing the volumes does not make them the same.
  if (from?.vm) return false;
  return to.volumes.length > 0 || from?.volumes.length === 0;
}

/** A build creates its domain paused and defines it last, so one in between has not run an instruction. */
export function neverRan(vm: LiveVm): boolean {
  return vm.state === "paused" && !vm.persistent;
}

/** How a VM departs from what it should be, in words. `shouldRun` is false once the installation is complete. */
export function driftOf(holdings: Holdings, machine: Machine, shouldRun: boolean): string[] {
  const { vm } = holdings;
  if (!vm) return ["it is gone"];
  const { disk, ignition } = machine.paths;
  return [
    ...(shouldRun && vm.state !== "running" ? [`it is ${vm.state}`] : []),
    ...(vm.persistent ? [] : ["it is not defined"]),
    ...(vm.reserved ? [] : ["its DHCP reservation is gone"]),
    ...(holds(holdings, disk) ? [] : ["its disk is gone"]),
    ...(shouldRun && ignition && !holds(holdings, ignition) ? ["its Ignition volume is gone"] : []),
    ...departures(vm.definition, Element.parse(domainXml(machine, vm.stamp))),
  ];
}
