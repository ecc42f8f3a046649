// A node lives for years, and people attach disks to it and take snapshots of it. So it is never defined anew,
// as the lone bootstrap VM is: each repair changes one thing, and leaves their edits alone.
import { posix } from "node:path";
import { setMetadataCommand } from "../../libvirt/domains/domain-xml.ts";
import { configFor, type IgnitionPath, startVm } from "../../libvirt/domains/vm-actions.ts";
import type { MemberMetadata, VmDefinition } from "../../libvirt/domains/vm-definition.ts";
import { domainUuid, ignitionVolume } from "../../libvirt/names.ts";
import { setReserved } from "../../libvirt/networks.ts";
import { STDIN, type Virsh } from "../../libvirt/virsh.ts";
import { uploadVolume, type Volume } from "../../libvirt/volumes.ts";
import { isNode, type Member } from "./members.ts";

export interface Repair {
  kind: "define" | "reserve" | "ignition" | "memory" | "vcpus" | "autostart" | "start";
  text: string;
}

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
  desired: VmDefinition,
  { volumes, ignition }: { volumes: readonly Volume[]; ignition: IgnitionPath },
): Promise<void> {
  const { owner, build, reservation } = vm.metadata;
  const uuid = domainUuid(owner);
  const [memory, vcpus] = [`${desired.hardware.memoryMiB}MiB`, String(desired.hardware.vcpus)];
  const actions: Record<Repair["kind"], () => Promise<unknown>> = {
    define: async () => virsh.run(["define", STDIN], await virsh.run(["dumpxml", "--inactive", uuid])),
    reserve: async () => reservation && setReserved(virsh, reservation, true),
    ignition: () => uploadVolume(virsh, build.pool, ignitionVolume(owner), configFor(desired, ignition)),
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
  for (const { kind } of neededRepairs(vm, desired, volumes)) await actions[kind]();
}

export async function recordOnMember(
  virsh: Virsh,
  { metadata, member, persistent }: Member,
  facts: Pick<MemberMetadata, "joined" | "bootstrapped" | "startedAt">,
): Promise<void> {
  const recorded = { ...metadata, member: { ...member, ...facts } };
  // `virsh undefine` leaves a running domain only its live metadata. A stopped one has none, so this may fail.
  await virsh.tryEach([setMetadataCommand(recorded, "--live")]);
  if (persistent) await virsh.run(setMetadataCommand(recorded, "--config"));
}
