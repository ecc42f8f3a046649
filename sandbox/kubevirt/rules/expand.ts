// Fills an instancetype and a preference into a VM's instance template (KubeVirt's pkg/instancetype).
import type { Json, JsonObject } from "../../../components/platform/json.ts";
import { getAt, keysOf, objectsIn, setAt } from "../../../components/template-propagation/vm/model/tree.ts";
import { amountOf, quantityOf, throughGoTypes } from "./go-types.ts";
import {
  type Find,
  type InstanceSpec,
  type InstanceTemplate,
  named,
  type Topology,
  type Vm,
} from "./objects.ts";
import { ROLES, specFor } from "./revisions.ts";

const at = (root: unknown, path: string) => getAt(root as Json, path.split("."));
const each = (fields: string, pair: (field: string) => [string, string]) => fields.split(/\s+/).map(pair);
const preferred = (field: string) => `preferred${field.charAt(0).toUpperCase()}${field.slice(1)}`;

/** Pairs of a field in the instancetype and its place in the instance's spec. */
const INSTANCETYPE_FIELDS: [string, string][] = [
  ...each("nodeSelector schedulerName", (field) => [field, field]),
  ...each("gpus hostDevices", (field) => [field, `domain.devices.${field}`]),
  ...each(
    `cpu.model cpu.isolateEmulatorThread cpu.numa cpu.realtime cpu.maxSockets memory.guest memory.hugepages
     memory.maxGuest ioThreads ioThreadsPolicy launchSecurity`,
    (field) => [field, `domain.${field}`],
  ),
  ["cpu.dedicatedCPUPlacement", "domain.cpu.dedicatedCpuPlacement"],
];

/** What a VM with any instancetype must leave unset. */
const SIZES = ["cpu.sockets", "cpu.cores", "cpu.threads"]
  .concat(["requests", "limits"].flatMap((bound) => [`resources.${bound}.cpu`, `resources.${bound}.memory`]))
  .map((field) => `domain.${field}`);

const PREFERENCE_FIELDS: [string, string][] = [
  ...each(
    `autoattachGraphicsDevice autoattachMemBalloon autoattachPodInterface autoattachSerialConsole
     autoattachInputDevice useVirtioTransitional blockMultiQueue disableHotplug rng`,
    (field) => [`devices.${preferred(field)}`, `domain.devices.${field}`],
  ),
  ...each("apic kvm pvspinlock smm", (field) => [`features.${preferred(field)}`, `domain.features.${field}`]),
  ...each("subdomain terminationGracePeriodSeconds architecture", (field) => [preferred(field), field]),
  ["devices.preferredNetworkInterfaceMultiQueue", "domain.devices.networkInterfaceMultiqueue"],
  ["devices.preferredTPM", "domain.devices.tpm"],
  ["devices.preferredVideoType", "domain.devices.video.type"],
  ["machine.preferredMachineType", "domain.machine.type"],
  ["clock.preferredTimer", "domain.clock.timer"],
  ["preferredLaunchSecurity", "domain.launchSecurity"],
];

/** In these, the VM's own value is replaced. So it is in `acpi`. */
const OVERRIDDEN = ["domain.cpu.maxSockets", "domain.devices.disableHotplug"];

/** The VM's instance template with both filled in. Throws if either is missing. */
export function expandedTemplate(vm: Vm, find: Find): InstanceTemplate {
  const [instancetype, preference] = ROLES.map((role) => specFor(role, vm, find));
  return expand(vm.spec.template, instancetype, preference);
}

export function expand(
  template: InstanceTemplate,
  instancetype: JsonObject | undefined,
  preference: JsonObject | undefined,
): InstanceTemplate {
  let { spec, metadata } = structuredClone(template);
  if (!instancetype && !preference) return { metadata, spec };
  if (instancetype) spec = withInstancetype(spec, instancetype, preference);
  if (preference) spec = withPreference(spec, structuredClone(preference));
  const given = [preference, instancetype, metadata].map((source) => source?.annotations);
  metadata = { ...metadata, annotations: Object.assign({}, ...given) as Record<string, string> };
  return throughGoTypes({ metadata, spec }) as InstanceTemplate;
}

/** The fields that both the VM and its instancetype set. */
export function conflicts(spec: InstanceSpec, instancetype: JsonObject): string[] {
  const taken = INSTANCETYPE_FIELDS.filter(
    ([from, to]) => at(instancetype, from) !== undefined && !OVERRIDDEN.includes(to),
  );
  return [...SIZES, ...taken.map(([, to]) => to)].filter((path) => at(spec, path) !== undefined);
}

function filled(spec: InstanceSpec, source: JsonObject, fields: [string, string][]): InstanceSpec {
  return fields.reduce((result, [from, to]) => {
    const own = at(result, to);
    const given = at(source, from);
    return setAt(
      result,
      to.split("."),
      OVERRIDDEN.includes(to) ? (given ?? own) : (own ?? given),
    ) as InstanceSpec;
  }, spec);
}

function withInstancetype(
  own: InstanceSpec,
  instancetype: JsonObject,
  preference?: JsonObject,
): InstanceSpec {
  const spec = filled(own, instancetype, INSTANCETYPE_FIELDS);
  const topology = topologyOf(Number(at(instancetype, "cpu.guest")), preference);
  spec.domain.cpu = { ...spec.domain.cpu, sockets: 1, cores: 1, threads: 1, ...topology };
  const overcommit = Number(at(instancetype, "memory.overcommitPercent") ?? 0);
  if (overcommit > 0) {
    const share = Math.fround(1 - Math.fround(overcommit / 100));
    const bytes = Math.floor(Math.fround(Math.fround(amountOf(spec.domain.memory?.guest)) * share));
    ((spec.domain.resources ??= {}).requests ??= {}).memory = quantityOf(bytes, true);
  }
  return spec;
}

function topologyOf(count: number, preference: JsonObject | undefined): Topology {
  const wanted = String(at(preference, "cpu.preferredCPUTopology")).replace("prefer", "").toLowerCase();
  if (count === 1) return {};
  if (wanted === "cores" || wanted === "threads") return { [wanted]: count };
  if (wanted !== "spread") return { sockets: count };
  const ratio = Number(
    at(preference, "cpu.spreadOptions.ratio") ?? preference?.preferSpreadSocketToCoreRatio ?? 2,
  );
  const across = at(preference, "cpu.spreadOptions.across");
  if (across === "CoresThreads") return { cores: count / ratio, threads: ratio };
  const threads = across === "SocketsCoresThreads" ? 2 : 1;
  return { sockets: count / ratio / threads, cores: ratio, threads };
}

function withPreference(own: InstanceSpec, preference: JsonObject): InstanceSpec {
  const entries = (from: string, to: string) =>
    keysOf(at(preference, from)).map((key): [string, string] => [`${from}.${key}`, `${to}.${key}`]);
  const hasOffset = at(own, "domain.clock.utc") ?? at(own, "domain.clock.timezone");
  const spec = filled(own, preference, [
    ...PREFERENCE_FIELDS,
    ...entries("features.preferredHyperv", "domain.features.hyperv"),
    ...(hasOffset ? [] : entries("clock.preferredClockOffset", "domain.clock")),
  ]);
  const { domain } = spec;
  const acpi = at(preference, "features.preferredAcpi") as JsonObject | undefined;
  if (preference.features)
    domain.features = { ...domain.features, acpi: acpi ?? domain.features?.acpi ?? {} };
  for (const feature of objectsIn(at(preference, "cpu.preferredCPUFeatures"))) {
    const features = ((domain.cpu ??= {}).features ??= []);
    const name = String(feature.name);
    if (!named(features, name)) features.push({ ...feature, name });
  }
  if (preference.firmware) preferFirmware(spec, preference.firmware as JsonObject);
  if (preference.devices) preferDevices(spec, preference.devices as JsonObject);
  return spec;
}

function fill(target: Json | undefined, field: string, value: Json | undefined): void {
  if (target && value !== undefined) (target as JsonObject)[field] ??= value;
}

function preferFirmware({ domain }: InstanceSpec, wanted: JsonObject): void {
  const bootloader = ((domain.firmware ??= {}).bootloader ??= {});
  if (!bootloader.bios && !bootloader.efi) {
    if (wanted.preferredUseBios) bootloader.bios = {};
    else if (wanted.preferredEfi) return fill(bootloader, "efi", wanted.preferredEfi);
    else if (wanted.preferredUseEfi) bootloader.efi = {};
  }
  fill(bootloader.bios, "useSerial", wanted.preferredUseBiosSerial);
  fill(bootloader.efi, "secureBoot", wanted.preferredUseSecureBoot);
}

function preferDevices({ domain: { devices }, networks }: InstanceSpec, wanted: JsonObject): void {
  for (const disk of devices.disks ?? []) {
    fill(disk.cdrom, "bus", wanted.preferredCdromBus);
    fill(disk.lun, "bus", wanted.preferredLunBus);
    if (disk.cdrom || disk.lun) continue;
    fill((disk.disk ??= {}), "bus", wanted.preferredDiskBus);
    fill(disk, "blockSize", wanted.preferredDiskBlockSize);
    fill(disk, "cache", wanted.preferredDiskCache);
    fill(disk, "io", wanted.preferredDiskIO);
    if (at(disk, "disk.bus") === "virtio")
      fill(disk, "dedicatedIOThread", wanted.preferredDiskDedicatedIoThread);
  }
  for (const nic of devices.interfaces ?? []) {
    fill(nic, "model", wanted.preferredInterfaceModel);
    const isBound = nic.bridge ?? nic.sriov ?? nic.binding;
    if (!isBound && named(networks, nic.name)?.pod)
      fill(nic, "masquerade", wanted.preferredInterfaceMasquerade);
  }
  for (const input of devices.inputs ?? []) {
    fill(input, "bus", wanted.preferredInputBus);
    fill(input, "type", wanted.preferredInputType);
  }
  fill(at(devices, "sound"), "model", wanted.preferredSoundModel);
}
