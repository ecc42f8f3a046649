// What the VM controller does about a changed spec while an instance exists: it patches the instance, or asks
// for a restart. After pkg/virt-controller/watch/vm, pkg/network and pkg/storage/hotplug in KubeVirt.
import { type Json, sameJson } from "../../../components/platform/json.ts";
import { getAt } from "../../../components/template-propagation/vm/model/tree.ts";
import { amountOf, quantityOf } from "./go-types.ts";
import {
  conditionOf,
  hasGate,
  type Instance,
  type InstanceSpec,
  isTrue,
  type Named,
  named,
  type Network,
  type Settings,
  since,
  sincePatch,
  type Vm,
} from "./objects.ts";
import { SyncError } from "./revisions.ts";

const MIB = 2 ** 20;
const GIB = 2 ** 30;

function livePlacement(settings: Settings): ("nodeSelector" | "affinity" | "tolerations")[] {
  return since(4, settings) ? ["nodeSelector", "affinity", "tolerations"] : ["nodeSelector", "affinity"];
}

export function isHotpluggable(volume: Named | undefined): boolean {
  return ["persistentVolumeClaim", "dataVolume"].some((source) => getAt(volume, [source, "hotpluggable"]));
}

/** Whether the wanted spec differs from the one at the start in more than what can change live. */
export function differsBeyondLive(
  started: InstanceSpec,
  wanted: InstanceSpec,
  vm: Vm,
  instance: Instance,
  settings: Settings,
): boolean {
  const nicsAreLive = since(4, settings) && nicsCanChangeLive(wanted, instance, settings);
  const storageIsLive = settings.strategy === "LiveUpdate" || sincePatch({ 6: 3 }, settings);
  const [before, after] = [started, wanted].map((original) => {
    const spec = structuredClone(original);
    const { domain } = spec;
    if (settings.strategy === "LiveUpdate") {
      delete domain.cpu?.sockets;
      if (wanted.domain.memory?.guest) delete (domain.memory ??= {}).guest;
      for (const field of livePlacement(settings)) delete spec[field];
    }
    if (nicsAreLive) spec.networks = domain.devices.interfaces = [];
    if (wanted.domain.firmware?.uuid === instance.spec.domain.firmware?.uuid)
      delete (domain.firmware ??= {}).uuid;
    if (storageIsLive) spec.volumes = domain.devices.disks = [];
    return spec;
  });
  return !sameJson(before, after) || !storageCanChangeLive(started, wanted, vm);
}

/** Volumes and disks are compared by name, so their order does not count. */
function storageCanChangeLive(started: InstanceSpec, wanted: InstanceSpec, vm: Vm): boolean {
  const migrates = (volume: Named) =>
    vm.spec.updateVolumesStrategy === "Migration" && (volume.persistentVolumeClaim ?? volume.dataVolume);
  const [oldDisks = [], disks = []] = [started, wanted].map((spec) => spec.domain.devices.disks);
  const mayGo = (name: string) =>
    !named(started.volumes, name) || isHotpluggable(named(started.volumes, name));
  return (
    (wanted.volumes ?? []).every((volume) => {
      const old = named(started.volumes, volume.name);
      return isHotpluggable(volume) || (old && (migrates(volume) || sameJson(old, volume)));
    }) &&
    (started.volumes ?? []).every(({ name }) => named(wanted.volumes, name) ?? mayGo(name)) &&
    disks.every(
      (disk) =>
        isHotpluggable(named(wanted.volumes, disk.name)) || sameJson(named(oldDisks, disk.name), disk),
    ) &&
    oldDisks.every(({ name, cdrom }) => named(disks, name) ?? (mayGo(name) && !cdrom))
  );
}

function canSwitchNetworks(settings: Settings): boolean {
  return since(9, settings) || (since(8, settings) && hasGate("LiveUpdateNADRef", settings));
}

function nicsCanChangeLive(wanted: InstanceSpec, instance: Instance, settings: Settings): boolean {
  const { networks = [], domain } = instance.spec;
  const fixedPart = (network?: Network) =>
    network?.multus && canSwitchNetworks(settings)
      ? { ...network, multus: { ...network.multus, networkName: "" } }
      : network;
  return (
    (networks.some(({ pod }) => pod) || !wanted.networks?.some(({ pod }) => pod)) &&
    networks.every((network) =>
      sameJson(fixedPart(network), fixedPart(named(wanted.networks, network.name))),
    ) &&
    (domain.devices.interfaces ?? []).every((nic) =>
      sameJson({ ...nic, state: "" }, { ...named(wanted.domain.devices.interfaces, nic.name), state: "" }),
    )
  );
}

/** Patches NICs into the instance. This happens under either strategy, even while a restart is required. */
export function updateNics(wanted: InstanceSpec, instance: Instance, settings: Settings): void {
  const { spec, status } = instance;
  for (const nic of wanted.domain.devices.interfaces ?? []) {
    const current = named(spec.domain.devices.interfaces, nic.name);
    const network = named(wanted.networks, nic.name);
    if (!current && network && nic.state !== "absent" && (nic.bridge ?? nic.sriov)) {
      (spec.domain.devices.interfaces ??= []).push(structuredClone(nic));
      (spec.networks ??= []).push(structuredClone(network));
    } else if (current && current.state !== "absent") {
      if (nic.state) current.state = nic.state;
      else delete current.state;
    }
    const multus = named(spec.networks, nic.name)?.multus;
    if (multus && network?.multus && canSwitchNetworks(settings))
      multus.networkName = network.multus.networkName;
  }
  dropUnpluggedNics(spec, status.interfaces);
}

/** Removes the NICs that are marked `absent` and are no longer among `present`. */
export function dropUnpluggedNics(spec: InstanceSpec, present: Named[] | undefined): void {
  const { devices } = spec.domain;
  const gone = devices.interfaces?.filter(({ name, state }) => state === "absent" && !named(present, name));
  if (!gone?.length) return;
  devices.interfaces = devices.interfaces?.filter(({ name }) => !named(gone, name));
  spec.networks = spec.networks?.filter(({ name }) => !named(gone, name));
}

/** Patches hotpluggable volumes into the instance, as freely as NICs. A changed one is first unplugged. */
export function updateVolumes(wanted: InstanceSpec, { spec, status }: Instance): void {
  const { devices } = spec.domain;
  for (const volume of spec.volumes?.filter(isHotpluggable) ?? []) {
    const now = named(wanted.volumes, volume.name);
    if (now && (!isHotpluggable(now) || sameJson(now, volume))) continue;
    spec.volumes = spec.volumes?.filter((other) => other !== volume);
    const isEjected = named(wanted.domain.devices.disks, volume.name)?.cdrom;
    if (!isEjected) devices.disks = devices.disks?.filter(({ name }) => name !== volume.name);
  }
  for (const volume of wanted.volumes?.filter(isHotpluggable) ?? []) {
    if (named(spec.volumes, volume.name) ?? named(status.volumeStatus, volume.name)) continue;
    (spec.volumes ??= []).push(structuredClone(volume));
    const disk = named(wanted.domain.devices.disks, volume.name);
    if (disk && !named(devices.disks, disk.name)) (devices.disks ??= []).push(structuredClone(disk));
  }
}

/** Patches in what only `LiveUpdate` carries over. Gives the reason, if some of it needs a restart after all. */
export function updateResources(
  wanted: InstanceSpec,
  vm: Vm,
  instance: Instance,
  settings: Settings,
): string | undefined {
  const cpuReason = updateSockets(wanted, instance, settings);
  for (const field of livePlacement(settings)) {
    if (wanted[field]) instance.spec[field] = wanted[field];
    else delete instance.spec[field];
  }
  const memoryReason = updateMemory(wanted, instance);
  if (vm.spec.updateVolumesStrategy === "Migration") {
    const claimOf = (volume?: Named): Json | undefined => volume?.persistentVolumeClaim ?? volume?.dataVolume;
    instance.spec.volumes &&= instance.spec.volumes.map((volume) => {
      const now = named(wanted.volumes, volume.name);
      return now && claimOf(now) && claimOf(volume) ? now : volume;
    });
  }
  return cpuReason ?? memoryReason;
}

function updateSockets(wanted: InstanceSpec, instance: Instance, settings: Settings): string | undefined {
  const { cpu, resources } = instance.spec.domain;
  const from = cpu?.sockets ?? 0;
  const to = wanted.domain.cpu?.sockets ?? 0;
  if (!cpu || !wanted.domain.cpu || from === to) return undefined;
  if (isTrue(instance, "HotVCPUChange")) {
    const message = "Error encountered while handling CPU change request: another CPU hotplug is in progress";
    throw new SyncError("HotPlugCPUError", message);
  }
  if (to > (cpu.maxSockets ?? 0))
    return "CPU sockets updated in template spec to a value higher than what's available";
  if (to < from) return "Reduction of CPU socket count requires a restart";
  if (wanted.architecture === "arm64") return "ARM doesn't support CPU hotplug";
  if (wanted.domain.devices.networkInterfaceMultiqueue && !sincePatch({ 4: 1, 5: 2 }, settings))
    return "Changes to CPU sockets require a restart when NetworkInterfaceMultiQueue is enabled";
  cpu.sockets = to;
  // KubeVirt's default allocation ratio gives each vCPU a tenth of a CPU.
  const more = ((to - from) * (cpu.cores ?? 1) * (cpu.threads ?? 1)) / 10;
  for (const bound of ["requests", "limits"] as const) {
    const amounts = resources?.[bound];
    if (amounts && wanted.domain.resources?.[bound]?.cpu)
      amounts.cpu = quantityOf(amountOf(amounts.cpu) + more, false);
  }
  return undefined;
}

function updateMemory(wanted: InstanceSpec, instance: Instance): string | undefined {
  const { memory, resources } = instance.spec.domain;
  const guest = wanted.domain.memory?.guest;
  const actual = instance.status.memory;
  if (!guest || !memory?.guest || !actual) return undefined;
  const because = "memory updated in template spec";
  if (conditionOf(instance, "HotMemoryChange")?.status === "False")
    return `${because}. Memory-hotplug failed and is not available for this VM configuration`;
  if (amountOf(guest) === amountOf(memory.guest)) return undefined;
  if (!isTrue(instance, "LiveMigratable"))
    return `${because}. Memory-hotplug is only available for migratable VMs`;
  if (!memory.maxGuest) return `${because}. Memory-hotplug is not available for this VM configuration`;
  if (isTrue(instance, "HotMemoryChange")) {
    const message =
      "error encountered while handling memory hotplug requests: another memory hotplug is in progress";
    throw new SyncError("HotPlugMemoryError", message);
  }
  const unsupported = whyNoMemoryHotplug(wanted, memory.maxGuest);
  if (unsupported) return `memory hotplug not supported, ${unsupported}`;
  if (amountOf(guest) < amountOf(actual.guestAtBoot))
    return `${because} to a value lower than what the VM started with`;

  memory.guest = guest;
  let more = amountOf(guest) - amountOf(actual.guestCurrent);
  if (resources?.requests?.memory) {
    const request = amountOf(resources.requests.memory) + more;
    resources.requests.memory = quantityOf(Math.max(request, amountOf(guest)), true);
    if (request < amountOf(guest)) more = 0;
  }
  if (resources?.limits?.memory && wanted.domain.resources?.limits?.memory)
    resources.limits.memory = quantityOf(amountOf(resources.limits.memory) + more, true);
  return undefined;
}

export function whyNoMemoryHotplug(
  { architecture, domain }: InstanceSpec,
  maxGuest: string,
): string | undefined {
  const guest = amountOf(domain.memory?.guest);
  const most = amountOf(maxGuest);
  const block = domain.memory?.hugepages?.pageSize === "1Gi" ? GIB : 2 * MIB;
  const incompatible = "Memory hotplug is not compatible with";
  if (getAt(domain, ["cpu", "realtime"])) return `${incompatible} realtime VMs`;
  if (getAt(domain, ["cpu", "numa", "guestMappingPassthrough"]))
    return `${incompatible} guest mapping passthrough`;
  if (getAt(domain, ["launchSecurity"])) return `${incompatible} encrypted VMs`;
  if (!guest) return "Guest memory must be configured when memory hotplug is enabled";
  if (guest > most) return "Guest memory is greater than the configured maxGuest memory";
  if (guest % block) return `Guest memory must be ${quantityOf(block, true)} aligned`;
  if (most % block) return `MaxGuest must be ${quantityOf(block, true)} aligned`;
  if (architecture !== "amd64") return "Memory hotplug is only available for x86_64 VMs";
  if (guest < GIB) return "Memory hotplug is only available for VMs with at least 1Gi of guest memory";
  return undefined;
}
