// A node lives for years, and people attach disks to it and take snapshots of it. So it is never defined anew,
// as the lone bootstrap VM is: each repair changes one thing, and leaves their edits alone.
import { posix } from "node:path";
import { replug } from "../../libvirt/domains/replug.ts";
import { recordMetadata, restoreIgnition, startVm } from "../../libvirt/domains/vm-actions.ts";
import type { MemberMetadata, VmDefinition } from "../../libvirt/domains/vm-definition.ts";
import type { Access, DomainProps, Repair } from "../../libvirt/lifecycle/kind.ts";
import { domainUuid } from "../../libvirt/names.ts";
import { setReserved } from "../../libvirt/networks.ts";
import { STDIN, type Virsh } from "../../libvirt/virsh.ts";
import { listVolumes, type Volume } from "../../libvirt/volumes.ts";
import { FILES_PLACE } from "../plan/install-files.ts";
import { changeDisks, describeDiskStep, diskSteps } from "./disks.ts";
import { isNode, type Member } from "./members.ts";
import { sizesOf } from "./pending.ts";

/** In the order in which they are to be made. */
export function neededRepairs(
  vm: Member,
  { hardware, build }: VmDefinition,
  volumes: readonly Volume[],
  shouldRun: boolean,
): Repair[] {
  const memoryMiB = Number(vm.xml.text("currentMemory")) / 1024;
  const { vcpus } = sizesOf(vm.xml);
  const ignition = posix.basename(vm.xml.text("sysinfo/entry/@file") ?? "");
  const later = vm.state === "running" ? ", from its next start" : "";
  type Candidate = [isNeeded: boolean | undefined, kind: Repair["kind"], text: string];
  const repairs: Candidate[] = [
    [!vm.persistent, "define", "define it"],
    [!vm.reserved, "reserve", "add its DHCP reservation"],
    [vm.unplugged, "replug", "plug it in again, as its network was stopped under it"],
    [
      ignition !== "" && !volumes.some(({ name }) => name === ignition),
      "ignition",
      "restore its Ignition volume",
    ],
    ...diskSteps(vm, build, volumes).map((step): Candidate => [true, "disks", describeDiskStep(vm, step)]),
    [memoryMiB !== hardware.memoryMiB, "memory", `memory ${memoryMiB} -> ${hardware.memoryMiB} MiB${later}`],
    [vcpus !== hardware.vcpus, "vcpus", `vcpus ${vcpus} -> ${hardware.vcpus}${later}`],
    [
      isNode(vm) && vm.autostart !== shouldRun,
      "autostart",
      `${shouldRun ? "start" : "no longer start"} it with the hypervisor`,
    ],
    [shouldRun && vm.state !== "running", "start", `start it, as it is ${vm.state}`],
  ];
  return repairs.filter(([needed]) => needed).map(([, kind, text]) => ({ kind, text }));
}

export async function repairMember(
  virsh: Virsh,
  found: Member,
  { definition: desired, ignitionFile, staysOff }: DomainProps<Access>,
): Promise<void> {
  // Each record is written over the one before, so later repairs need what earlier ones have recorded.
  let vm = found;
  const { owner, reservation } = vm.metadata;
  const uuid = domainUuid(owner);
  const actions: Record<Repair["kind"], () => Promise<unknown>> = {
    async define() {
      await recordMetadata(virsh, vm, vm.metadata);
      await virsh.run(["define", STDIN], await virsh.run(["dumpxml", "--inactive", uuid]));
      vm = { ...vm, persistent: true };
    },
    reserve: async () => reservation && setReserved(virsh, reservation, true),
    replug: async () => vm.activeXml && replug(virsh, { ...vm, activeXml: vm.activeXml }),
    ignition: () => restoreIgnition(virsh, vm, desired, { path: ignitionFile, place: FILES_PLACE }),
    async disks() {
      vm = { ...vm, metadata: await changeDisks(virsh, vm, desired.build) };
    },
    memory: () => setMemory(virsh, uuid, desired.hardware.memoryMiB),
    vcpus: () => setVcpus(virsh, uuid, desired.hardware.vcpus),
    autostart: () => virsh.run(["autostart", uuid, ...(staysOff ? ["--disable"] : [])]),
    start: () => startMember(virsh, vm),
  };
  const repairs = neededRepairs(vm, desired, await listVolumes(virsh), !staysOff);
  for (const kind of new Set(repairs.map((repair) => repair.kind))) await actions[kind]();
}

/** From the domain's next start. */
export async function setMemory(virsh: Virsh, uuid: string, memoryMiB: number): Promise<void> {
  await virsh.run(["setmaxmem", uuid, `${memoryMiB}MiB`, "--config"]);
  await virsh.run(["setmem", uuid, `${memoryMiB}MiB`, "--config"]);
}

/** From the domain's next start. */
export async function setVcpus(virsh: Virsh, uuid: string, vcpus: number): Promise<void> {
  await virsh.run(["setvcpus", uuid, String(vcpus), "--config", "--maximum"]);
  await virsh.run(["setvcpus", uuid, String(vcpus), "--config"]);
}

/** Records the time first, since only a Node's report from after it shows that the guest is back. */
export async function startMember(virsh: Virsh, vm: Member): Promise<void> {
  await recordOnMember(virsh, vm, { startedAt: new Date().toISOString() });
  await startVm(virsh, domainUuid(vm.metadata.owner), vm.state);
}

export function recordOnMember(
  virsh: Virsh,
  vm: Member,
  facts: Pick<MemberMetadata, "joined" | "bootstrapped" | "startedAt" | "hostKey">,
): Promise<void> {
  return recordMetadata(virsh, vm, { ...vm.metadata, member: { ...vm.member, ...facts } });
}
