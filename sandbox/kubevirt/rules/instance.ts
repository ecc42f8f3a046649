// An instance's life below the VM controller: its defaults, its own controller and virt-handler. No guest runs.
import { randomUUID } from "node:crypto";
import { type JsonObject, sameJson } from "../../../components/platform/json.ts";
import { amountOf, quantityOf } from "./go-types.ts";
import { isHotpluggable, whyNoMemoryHotplug } from "./live-update.ts";
import {
  type Condition,
  conditionOf,
  type Instance,
  type InstanceSpec,
  type InstanceTemplate,
  isTrue,
  named,
  type Network,
  ownedBy,
  type Settings,
  type Topology,
  type Vm,
} from "./objects.ts";
import { isClusterWide, ROLES } from "./revisions.ts";

export const GENERATION = "kubevirt.io/vm-generation";
const HOTPLUG_RATIO = 4;
const MAX_VCPUS = 512;

/** What a test has decided about one VM. `KubeVirt` in simulator.ts explains each. */
export type Circumstances = Partial<
  Record<
    "stalled" | "unmigratable" | "hotplugUnnoticed" | "hotplugStalled" | "hotplugFails" | "importing",
    boolean
  >
>;

/** A new instance, not yet scheduled, from the VM's expanded template. */
export function newInstance(
  vm: Vm,
  template: InstanceTemplate,
  revision: string,
  settings: Settings,
): Instance {
  const { namespace, name, generation } = vm.metadata;
  const annotations: Record<string, string> = {
    ...template.metadata?.annotations,
    [GENERATION]: String(generation),
  };
  for (const role of ROLES) {
    const matcher = vm.spec[role];
    if (matcher?.name)
      annotations[`kubevirt.io/${isClusterWide(matcher) ? "cluster-" : ""}${role}-name`] = matcher.name;
  }
  const spec = structuredClone(template.spec);
  addDefaultDevices(spec);
  addDefaultSizes(spec, settings);
  const guest = spec.domain.memory?.guest;
  const finalizers = ["kubevirt.io/foregroundDeleteVirtualMachine"];
  return {
    apiVersion: "kubevirt.io/v1",
    kind: "VirtualMachineInstance",
    metadata: { namespace, name, labels: template.metadata?.labels, annotations, finalizers, ...ownedBy(vm) },
    spec,
    status: {
      phase: "Scheduling",
      conditions: [],
      currentCPUTopology: topologyOf(spec),
      ...(guest && { memory: { guestAtBoot: guest, guestCurrent: guest, guestRequested: guest } }),
      virtualMachineRevisionName: revision,
    },
  };
}

/** The NIC and the disks that a VM need not list. A preference applies to them too. */
export function addImplicitDevices(spec: InstanceSpec): void {
  const { devices } = spec.domain;
  if (!devices.interfaces && !spec.networks && devices.autoattachPodInterface !== false) {
    devices.interfaces = [{ name: "default", bridge: {} }];
    spec.networks = [{ name: "default", pod: {} }];
  }
  for (const { name } of spec.volumes ?? [])
    if (!named(devices.filesystems, name) && !named(devices.disks, name))
      (devices.disks ??= []).push({ name });
}

function addDefaultDevices(spec: InstanceSpec): void {
  const { domain } = spec;
  const { devices } = domain;
  const isArm = spec.architecture === "arm64";
  spec.evictionStrategy ??= "None";
  domain.features = { acpi: {}, ...domain.features };
  for (const [name, feature] of Object.entries(domain.features))
    if (["acpi", "apic", "smm"].includes(name)) feature.enabled ??= true;
  if (isArm) (domain.firmware ??= {}).bootloader ??= { efi: { secureBoot: false } };
  for (const { containerDisk } of spec.volumes ?? []) {
    const source = containerDisk as { image: string; imagePullPolicy?: string } | undefined;
    if (source) source.imagePullPolicy ??= /^[^:@]*$|:latest$/.test(source.image) ? "Always" : "IfNotPresent";
  }
  for (const disk of devices.disks ?? [])
    ((disk.cdrom ?? disk.lun ?? (disk.disk ??= {})) as JsonObject).bus ??=
      spec.architecture === "amd64" ? "sata" : "virtio";
}

function addDefaultSizes(spec: InstanceSpec, { strategy }: Settings): void {
  const { domain } = spec;
  const { requests, limits } = domain.resources ?? {};
  const cpu = (domain.cpu ??= {});
  if (!cpu.sockets && !cpu.cores && !cpu.threads)
    Object.assign(cpu, {
      sockets: Math.ceil(amountOf(limits?.cpu ?? requests?.cpu ?? 1)),
      cores: 1,
      threads: 1,
    });
  cpu.model ??= spec.architecture === "arm64" ? "host-passthrough" : "host-model";
  const guest = domain.memory?.guest ?? requests?.memory ?? limits?.memory;
  if (guest) domain.memory = { ...domain.memory, guest };
  if (strategy !== "LiveUpdate" || spec.architecture === "arm64") return;

  // The room to grow is fixed here, for as long as the instance runs.
  const fitting = Math.floor(MAX_VCPUS / ((cpu.cores ?? 0) * (cpu.threads ?? 0)));
  if (cpu.sockets) cpu.maxSockets ??= Math.max(cpu.sockets, Math.min(cpu.sockets * HOTPLUG_RATIO, fitting));
  const maxGuest = quantityOf(amountOf(guest) * HOTPLUG_RATIO, true);
  if (domain.memory && !whyNoMemoryHotplug(spec, maxGuest)) domain.memory.maxGuest ??= maxGuest;
}

function topologyOf({ domain: { cpu = {} } }: InstanceSpec): Topology {
  return Object.fromEntries(
    Object.entries(cpu).filter(([key]) => ["sockets", "cores", "threads"].includes(key)),
  );
}

export function hasEnded({ status }: Instance): boolean {
  return status.phase === "Succeeded" || status.phase === "Failed";
}

export function setCondition({ status }: Instance, type: string, state?: Omit<Condition, "type">): void {
  const index = status.conditions.findIndex((condition) => condition.type === type);
  const replacement = state ? [{ type, ...state }] : [];
  status.conditions.splice(index < 0 ? Infinity : index, 1, ...replacement);
}

/**
 * Finishes, in place, the hotplugs that were noticed earlier. `attached` are the networks of the instance's pod.
 * Gives them as they are afterwards.
 */
export function finishHotplugs(instance: Instance, attached: Network[], given: Circumstances): Network[] {
  const { spec, status } = instance;
  if (status.phase !== "Running" || given.hotplugStalled || given.hotplugUnnoticed) return attached;
  // All but volumes and link states arrive by a migration to a new pod.
  if (!given.unmigratable) {
    // KubeVirt notes a hotplug's migration too. The recordings, which these rules are held to, do not show that.
    if (isTrue(instance, "MigrationRequired"))
      status.migrationState = { migrationUid: randomUUID(), completed: true };
    if (isTrue(instance, "HotVCPUChange")) status.currentCPUTopology = topologyOf(spec);
    setCondition(instance, "HotVCPUChange");
    const guest = spec.domain.memory?.guest;
    if (guest && status.memory && isTrue(instance, "HotMemoryChange")) {
      if (!given.hotplugFails)
        status.memory = { ...status.memory, guestCurrent: guest, guestRequested: guest };
      setCondition(instance, "HotMemoryChange", given.hotplugFails ? { status: "False" } : undefined);
    }
    if (conditionOf(instance, "MigrationRequired")) attached = structuredClone(pluggedNetworks(spec));
    setCondition(instance, "MigrationRequired");
  }
  reportDevices(instance, attached);
  return attached;
}

/** Brings the instance's phase and conditions up to date with its spec, in place. */
export function observe(instance: Instance, attached: Network[], given: Circumstances): void {
  const { metadata, spec, status } = instance;
  if (status.phase === "Scheduling" && !given.stalled) {
    Object.assign(status, { phase: "Running", nodeName: "node" });
    reportDevices(instance, attached);
  }
  if (status.phase !== "Running") {
    status.conditions = [{ type: "Ready", status: "False", reason: "GuestNotRunning" }];
    return;
  }
  const isReady = !given.stalled && !metadata.deletionTimestamp && !isTrue(instance, "Paused");
  setCondition(instance, "Ready", { status: isReady ? "True" : "False" });
  setCondition(instance, "LiveMigratable", { status: given.unmigratable ? "False" : "True" });
  if (given.hotplugUnnoticed) return;

  if (!sameJson(topologyOf(spec), status.currentCPUTopology))
    setCondition(instance, "HotVCPUChange", { status: "True" });
  const hasNewMemory = amountOf(spec.domain.memory?.guest) !== amountOf(status.memory?.guestRequested);
  if (hasNewMemory && !conditionOf(instance, "HotMemoryChange"))
    setCondition(instance, "HotMemoryChange", { status: "True" });
  if (!sameJson(pluggedNetworks(spec), attached))
    setCondition(instance, "MigrationRequired", { status: "True" });
}

export function pluggedNetworks({ networks = [], domain }: InstanceSpec): Network[] {
  return networks.filter(({ name }) => named(domain.devices.interfaces, name)?.state !== "absent");
}

function reportDevices({ spec, status }: Instance, attached: Network[]): void {
  status.interfaces = (spec.domain.devices.interfaces ?? [])
    .filter(({ name }) => named(attached, name))
    .map(({ name, state, macAddress }) => ({
      name,
      infoSource: "domain",
      linkState: state === "down" ? "down" : "up",
      ...(macAddress ? { mac: macAddress } : {}),
    }));
  status.volumeStatus = (spec.volumes ?? []).map((volume, index) => ({
    name: volume.name,
    target: `vd${String.fromCharCode(97 + (index % 26))}`,
    ...(isHotpluggable(volume) ? { phase: "Ready", reason: "VolumeReady", hotplugVolume: {} } : {}),
  }));
}
