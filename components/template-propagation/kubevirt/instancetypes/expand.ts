// Expands an instancetype and a preference into a VM, as KubeVirt does when it starts one. Two of them are
// compared by expanding each into the same VM.
import type { Json, JsonObject } from "../../../platform/json.ts";
import {
  DISKS,
  DOMAIN,
  entryKey,
  INTERFACES,
  NETWORKS,
  shapeOf,
  SPEC,
  toModel,
} from "../../vm/model/model.ts";
import { parseQuantity } from "../../vm/model/quantity.ts";
import { child, getAt, keysOf, objectsIn, type Path, setAt } from "../../vm/model/tree.ts";

/** The fields of a VM's spec that name one. */
export const MATCHERS = ["instancetype", "preference"] as const;
export type Matcher = (typeof MATCHERS)[number];

/** The `spec` of each object. */
export type MatchedSpecs = Partial<Record<Matcher, JsonObject | undefined>>;

type Value = [path: Path, value: Json | undefined];

/** The fields in which an instancetype or preference replaces the VM's own value. */
export const OVERRIDING = /^domain\.(cpu\.maxSockets|features\.acpi|devices\.disableHotplug)$/;

const DEVICES: Path = [...DOMAIN, "devices"];
const at = (root: Path, dotted: string): Path => [...root, ...dotted.split(".")];

/** The model of a VM, with all that its instancetype and preference give it. Most of its own values win. */
export function expand(vm: JsonObject, { instancetype, preference }: MatchedSpecs): JsonObject {
  const sized = toModel(instancetype ? fill(vm, instancetypeValues(instancetype, preference)) : vm);
  return preference ? fill(sized, preferredValues(preference, sized)) : sized;
}

function fill(root: JsonObject, values: Value[]): JsonObject {
  return values.reduce(
    (result, [path, value]) =>
      value === undefined || (getAt(result, path) !== undefined && !OVERRIDING.test(shapeOf(path)))
        ? result
        : setAt(result, path, value),
    root,
  );
}

export function instancetypeValues(spec: JsonObject, preference: JsonObject | undefined): Value[] {
  const copy = (from: Json | undefined, to: Path, ...fields: string[]) =>
    fields.map((field): Value => [[...to, field], child(from, field)]);
  const { cpu, memory } = spec;
  const [guest = 0, overcommit = 0] = ["guest", "overcommitPercent"].map((field) =>
    parseQuantity(child(memory, field)),
  );
  // KubeVirt reckons this in 32-bit floats.
  const { fround } = Math;
  const request =
    overcommit > 0 ? Math.floor(fround(fround(guest) * fround(1 - fround(overcommit / 100)))) : undefined;
  const topology = {
    sockets: 1,
    cores: 1,
    threads: 1,
    ...topologyOf(Number(child(cpu, "guest")), preference),
  };
  return [
    ...copy(spec, SPEC, "nodeSelector", "schedulerName"),
    ...copy(spec, DOMAIN, "ioThreads", "ioThreadsPolicy", "launchSecurity"),
    ...copy(spec, DEVICES, "gpus", "hostDevices"),
    ...copy(topology, at(DOMAIN, "cpu"), "sockets", "cores", "threads"),
    ...copy(cpu, at(DOMAIN, "cpu"), "model", "isolateEmulatorThread", "numa", "realtime", "maxSockets"),
    [at(DOMAIN, "cpu.dedicatedCpuPlacement"), child(cpu, "dedicatedCPUPlacement")],
    ...copy(memory, at(DOMAIN, "memory"), "guest", "hugepages", "maxGuest"),
    [at(DOMAIN, "resources.requests.memory"), request],
  ];
}

/** How a preference lays vCPUs out: the parts of the topology that it `uses`, and those of them that are `fixed`. */
export function layoutOf(preference: JsonObject | undefined): {
  uses: string[];
  fixed: Record<string, number>;
} {
  const option = (dotted: string) => getAt(preference, dotted.split("."));
  // Older preferences say preferCores for cores, and so on.
  const kind = String(option("cpu.preferredCPUTopology")).toLowerCase().replace("prefer", "");
  if (kind === "any") return { uses: ["sockets", "cores", "threads"], fixed: {} };
  if (kind !== "spread")
    return { uses: [kind === "cores" || kind === "threads" ? kind : "sockets"], fixed: {} };
  const ratio = Number(option("cpu.spreadOptions.ratio") ?? option("preferSpreadSocketToCoreRatio")) || 2;
  switch (option("cpu.spreadOptions.across")) {
    case "CoresThreads":
      return { uses: ["cores", "threads"], fixed: { threads: ratio } };
    case "SocketsCoresThreads":
      return { uses: ["sockets", "cores", "threads"], fixed: { cores: ratio, threads: 2 } };
    default:
      return { uses: ["sockets", "cores"], fixed: { cores: ratio } };
  }
}

/** The number of vCPUs that an instancetype's must be a multiple of. */
export function vcpuStep(preference: JsonObject | undefined): number {
  return Object.values(layoutOf(preference).fixed).reduce((product, count) => product * count, 1);
}

function topologyOf(vcpus: number, preference: JsonObject | undefined): Record<string, number> {
  if (!(vcpus > 1)) return {};
  const {
    uses: [first = "sockets"],
    fixed,
  } = layoutOf(preference);
  return { [first]: Math.floor(vcpus / vcpuStep(preference)), ...fixed };
}

/** A preference's field, and the field of the instance's spec that it fills. */
const PREFERRED: Record<string, string> = {
  preferredArchitecture: "architecture",
  preferredSubdomain: "subdomain",
  preferredTerminationGracePeriodSeconds: "terminationGracePeriodSeconds",
  preferredLaunchSecurity: "domain.launchSecurity",
  "machine.preferredMachineType": "domain.machine.type",
  "clock.preferredClockOffset": "domain.clock.(offset)",
  "clock.preferredTimer": "domain.clock.timer",
  "features.preferredAcpi": "domain.features.acpi",
  "features.preferredApic": "domain.features.apic",
  "features.preferredKvm": "domain.features.kvm",
  "features.preferredPvspinlock": "domain.features.pvspinlock",
  "features.preferredSmm": "domain.features.smm",
  "devices.preferredAutoattachGraphicsDevice": "domain.devices.autoattachGraphicsDevice",
  "devices.preferredAutoattachInputDevice": "domain.devices.autoattachInputDevice",
  "devices.preferredAutoattachMemBalloon": "domain.devices.autoattachMemBalloon",
  "devices.preferredAutoattachPodInterface": "domain.devices.autoattachPodInterface",
  "devices.preferredAutoattachSerialConsole": "domain.devices.autoattachSerialConsole",
  "devices.preferredBlockMultiQueue": "domain.devices.blockMultiQueue",
  "devices.preferredDisableHotplug": "domain.devices.disableHotplug",
  "devices.preferredNetworkInterfaceMultiQueue": "domain.devices.networkInterfaceMultiqueue",
  "devices.preferredRng": "domain.devices.rng",
  "devices.preferredTPM": "domain.devices.tpm",
  "devices.preferredUseVirtioTransitional": "domain.devices.useVirtioTransitional",
  "devices.preferredVideoType": "domain.devices.video.type",
};

const under = (group: string, names: string) => names.split(" ").map((name) => group + name);

/** The fields of each spec that `expand` reads. A change to any other is held. */
export const EXPANDED_FIELDS: Record<Matcher, readonly string[]> = {
  instancetype: [
    ...under("", "nodeSelector schedulerName ioThreads ioThreadsPolicy launchSecurity gpus hostDevices"),
    ...under("cpu.", "guest model isolateEmulatorThread numa realtime maxSockets dedicatedCPUPlacement"),
    ...under("memory.", "guest hugepages maxGuest overcommitPercent"),
  ],
  preference: [
    ...Object.keys(PREFERRED),
    "features.preferredHyperv",
    "preferSpreadSocketToCoreRatio",
    ...under("cpu.", "preferredCPUFeatures preferredCPUTopology spreadOptions.across spreadOptions.ratio"),
    ...under("firmware.preferred", "Efi UseBios UseBiosSerial UseEfi UseSecureBoot"),
    ...under("devices.preferredDisk", "Bus BlockSize Cache IO DedicatedIoThread"),
    ...under("devices.preferred", "LunBus CdromBus InterfaceMasquerade InterfaceModel"),
    ...under("devices.preferred", "InputBus InputType PanicDeviceModel SoundModel"),
  ],
};

function preferredValues(spec: JsonObject, model: JsonObject): Value[] {
  const hyperv = getAt(spec, ["features", "preferredHyperv"]);
  return [
    ...Object.entries(PREFERRED).map(([from, to]): Value => [at(SPEC, to), getAt(spec, from.split("."))]),
    ...keysOf(hyperv).map((key): Value => [at(DOMAIN, `features.hyperv.${key}`), child(hyperv, key)]),
    ...objectsIn(getAt(spec, ["cpu", "preferredCPUFeatures"])).map((feature): Value => [
      [...DOMAIN, "cpu", "features", entryKey(String(feature.name))],
      feature,
    ]),
    ...bootloaderValues(child(spec, "firmware"), model),
    ...deviceValues((name) => getAt(spec, ["devices", `preferred${name}`]), model),
  ];
}

function bootloaderValues(firmware: Json | undefined, model: JsonObject): Value[] {
  const path = at(DOMAIN, "firmware.bootloader");
  const prefers = (name: string) => child(firmware, `preferred${name}`);
  const [own] = keysOf(getAt(model, path));
  if (own === "bios" || (!own && prefers("UseBios")))
    return [
      [at(path, "bios"), {}],
      [at(path, "bios.useSerial"), prefers("UseBiosSerial")],
    ];
  if (!own && prefers("Efi")) return [[at(path, "efi"), prefers("Efi")]];
  if (!own && !prefers("UseEfi")) return [];
  return [
    [at(path, "efi"), {}],
    [at(path, "efi.secureBoot"), prefers("UseSecureBoot")],
  ];
}

function deviceValues(prefers: (name: string) => Json | undefined, model: JsonObject): Value[] {
  const each = (list: Path, values: (entry: Path, key: string) => Value[]) =>
    keysOf(getAt(model, list)).flatMap((key) => values([...list, key], key));
  const disk = (entry: Path): Value[] => {
    const [kind = "disk"] = keysOf(getAt(model, at(entry, "(device)")));
    const bus = at(entry, `(device).${kind}.bus`);
    if (kind !== "disk") return [[bus, prefers(kind === "lun" ? "LunBus" : "CdromBus")]];
    const isVirtio = (getAt(model, bus) ?? prefers("DiskBus")) === "virtio";
    return [
      [bus, prefers("DiskBus")],
      [at(entry, "blockSize"), prefers("DiskBlockSize")],
      [at(entry, "cache"), prefers("DiskCache")],
      [at(entry, "io"), prefers("DiskIO")],
      [at(entry, "dedicatedIOThread"), isVirtio ? prefers("DiskDedicatedIoThread") : undefined],
    ];
  };
  const nic = (entry: Path, key: string): Value[] => {
    const masquerade = getAt(model, [...NETWORKS, key, "(source)", "pod"]) && prefers("InterfaceMasquerade");
    return [
      [at(entry, "model"), prefers("InterfaceModel")],
      [at(entry, "(binding)"), masquerade ? { masquerade } : undefined],
    ];
  };
  const input = (entry: Path): Value[] => [
    [at(entry, "bus"), prefers("InputBus")],
    [at(entry, "type"), prefers("InputType")],
  ];
  const panic = prefers("PanicDeviceModel");
  return [
    ...each(DISKS, disk),
    ...each(INTERFACES, nic),
    ...each(at(DEVICES, "inputs"), input),
    [at(DEVICES, "sound.model"), getAt(model, at(DEVICES, "sound")) && prefers("SoundModel")],
    [at(DEVICES, "panicDevices"), panic && [{ model: panic }]],
  ];
}

export function matcherAt([first, second]: Path): Matcher | undefined {
  return MATCHERS.find((matcher) => first === "spec" && second === matcher);
}
