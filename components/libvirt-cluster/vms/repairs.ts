// A node lives for years, and people attach disks to it and take snapshots of it. So it is never defined anew,
// as the lone bootstrap VM is: each repair changes one thing, and leaves their edits alone.
import { posix } from "node:path";
import { recordMetadata, restoreIgnition, startVm } from "../../libvirt/domains/vm-actions.ts";
import type { MemberMetadata, VmDefinition } from "../../libvirt/domains/vm-definition.ts";
import type { Access, DomainProps, Repair } from "../../libvirt/lifecycle/kind.ts";
import { domainUuid } from "../../libvirt/names.ts";
import { setReserved } from "../../libvirt/networks.ts";
import { STDIN, type Virsh } from "../../libvirt/virsh.ts";
import { listVolumes, type Volume } from "../../libvirt/volumes.ts";
import { FILES_PLACE } from "../plan/install-files.ts";
import { isNode, type Member } from "./members.ts";

/** In the order in which they are to be made. */
export function neededRepairs(vm: Member, { hardware }: VmDefinition, volumes: readonly Volume[]): Repair[] {
  const memoryMiB = Number(vm.xml.text("currentMemory")) / 1024;
  const vcpus = Number(vm.xml.text("vcpu/@current") ?? vm.xml.text("vcpu"));
  const ignition = posix.basename(vm.xml.text("sysinfo/entry/@file") ?? "");
  const later = vm.state === "running" ? ", from its next start" : "";
  const repairs: [boolean, Repair["kind"], string][] = [
    [!vm.persistent, "define", "define it"],
    [!vm.reserved, "reserve", "add its DHCP reservation"],
    [
      ignition !== "" && !volumes.some(({ name }) => name === ignition),
      "ignition",
      "restore its Ignition volume",
    ],
    [memoryMiB !== hardware.memoryMiB, "memory", `memory ${memoryMiB} -> ${hardware.memoryMiB} MiB${later}`],
    [vcpus !== hardware.vcpus, "vcpus", `vcpus ${vcpus} -> ${hardware.vcpus}${later}`],
    [isNode(vm) && !vm.autostart, "autostart", "start it with the hypervisor"],
    [vm.state !== "running", "start", `start it, as it is ${vm.state}`],
  ];
  return repairs.filter(([needed]) => needed).map(([, kind, text]) => ({ kind, text }));
}

export async function repairMember(
  virsh: Virsh,
  vm: Member,
  { definition: desired, ignitionFile }: DomainProps<Access>,
): Promise<void> {
  const { owner, reservation } = vm.metadata;
  const uuid = domainUuid(owner);
  const memory = `${desired.hardware.memoryMiB}MiB`;
  const vcpus = String(desired.hardware.vcpus);
  const actions: Record<Repair["kind"], () => Promise<unknown>> = {
    async define() {
      await recordMetadata(virsh, vm, vm.metadata);
      await virsh.run(["define", STDIN], await virsh.run(["dumpxml", "--inactive", uuid]));
    },
    reserve: async () => reservation && setReserved(virsh, reservation, true),
    ignition: () => restoreIgnition(virsh, vm, desired, { path: ignitionFile, place: FILES_PLACE }),
    async memory() {
      await virsh.run(["setmaxmem", uuid, memory, "--config"]);
      await virsh.run(["setmem", uuid, memory, "--config"]);
    },
    async vcpus() {
      await virsh.run(["setvcpus", uuid, vcpus, "--config", "--maximum"]);
      await virsh.run(["setvcpus", uuid, vcpus, "--config"]);
    },
    autostart: () => virsh.run(["autostart", uuid]),
    async start() {
      await recordOnMember(virsh, { ...vm, persistent: true }, { startedAt: new Date().toISOString() });
      await startVm(virsh, uuid, vm.state);
    },
  };
  for (const { kind } of neededRepairs(vm, desired, await listVolumes(virsh))) await actions[kind]();
}

export function recordOnMember(
  virsh: Virsh,
  vm: Member,
  facts: Pick<MemberMetadata, "joined" | "bootstrapped" | "startedAt" | "hostKey">,
): Promise<void> {
  return recordMetadata(virsh, vm, { ...vm.metadata, member: { ...vm.member, ...facts } });
}
