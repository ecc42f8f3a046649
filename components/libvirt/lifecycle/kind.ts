// A VM's life on libvirt is the same for every component. This is what each one adds to it.
import type { LiveVm } from "../domains/read-vm.ts";
import type { Role, VmDefinition } from "../domains/vm-definition.ts";
import type { Virsh } from "../virsh.ts";

/** What a provider needs to find a component's VMs, and to tell whether they may go. It is stored. */
export interface Access {
  libvirtUri: string;
}

export interface Repair {
  kind: "define" | "reserve" | "replug" | "ignition" | "disks" | "memory" | "vcpus" | "autostart" | "start";
  text: string;
}

/** A VM, and what the plan says to do with it. */
export interface DomainProps<A extends Access> {
  access: A;
  /** The VM as it would be built today. */
  definition: VmDefinition;
  /** The file's path. Its content never enters the state. A network boot needs none. */
  ignitionFile?: string | undefined;
  /** `none` is for a resource that outlives its VM, so that the run after the VM's removal has nothing to do. */
  action: "build" | "keep" | "none";
  /** The VM to keep. */
  instance?: string | undefined;
  repairs: Repair[];
  /** Set for a VM that is meant to be off, and so is not started. */
  staysOff?: true | undefined;
}

export interface Removal<A extends Access, Vm extends LiveVm> {
  access: A;
  leaving: readonly Vm[];
  /** All of the component's VMs, those that leave too. */
  vms: readonly Vm[];
  /** Set if `up --replace` is about to rebuild a VM that the plan had chosen to keep, and so has not checked. */
  replacement?: DomainProps<A> | undefined;
  /** The instances of the VMs that the plan has said it drains. `destroy` has no plan. */
  drain?: readonly string[] | undefined;
}

export interface VmKind<A extends Access, Vm extends LiveVm> {
  /** The config key that leads to the Ignition file, for messages. */
  ignitionPlace: string;
  /** The config key that has the sizes of a VM in this role. */
  sizesPlace(role: Role | undefined): string;
  /** The owner of the component's image. */
  ownerOf(access: A): string;
  /** The fingerprint of the installer's files that a VM is built from. It tells a namesake stack's VMs apart. */
  originOf(vm: Pick<VmDefinition, "build" | "member">): string;
  /** Whether a change is worth an update that stores it. */
  accessDiffers(old: A, wanted: A): boolean;
  /** A VM that is not among them is taken for gone, so any doubt must be an error. */
  readVms(virsh: Virsh, access: A): Promise<Vm[]>;
  /** Throws unless the cluster can lose the VMs that are leaving. */
  guard(removal: Removal<A, Vm>): Promise<void>;
  /** Calls `remove` once the VMs' workloads have been moved away, if they are to be. */
  whileDrained?(removal: Removal<A, Vm>, remove: () => Promise<void>): Promise<void>;
  afterRemoval?(removal: Removal<A, Vm>): Promise<void>;
  repair(virsh: Virsh, vm: Vm, props: DomainProps<A>): Promise<void>;
}
