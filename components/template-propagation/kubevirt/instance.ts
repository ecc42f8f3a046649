// A VirtualMachineInstance: what a guest runs with, whatever its VM says by now.
import { isObject, type Json, type JsonObject, sameJson } from "../../platform/json.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import { changedPaths } from "../vm/model/changed-paths.ts";
import { sameEffect } from "../vm/model/equality.ts";
import { DOMAIN, entryKey, NETWORKS, shapeOf, SOURCE, SPEC, toModel, VOLUMES } from "../vm/model/model.ts";
import { parseQuantity, sameQuantity } from "../vm/model/quantity.ts";
import { child, getAt, keysOf, type Path, setAt } from "../vm/model/tree.ts";
import { condition } from "../vm/status.ts";

export const SOCKETS: Path = [...DOMAIN, "cpu", "sockets"];
export const MAX_SOCKETS: Path = [...DOMAIN, "cpu", "maxSockets"];
export const GUEST_MEMORY: Path = [...DOMAIN, "memory", "guest"];
export const MAX_GUEST: Path = [...DOMAIN, "memory", "maxGuest"];

const HOTPLUG_RATIO = 4;

export interface Instance {
  /** Undefined for one that is only assumed. */
  uid?: string | undefined;
  /** Its spec, as the model of a VM that has this spec. */
  model: JsonObject;
  /** What the guest has now. During a hotplug, the spec is ahead of these. */
  sockets?: Json | undefined;
  memory?: Json | undefined;
  memoryAtBoot?: Json | undefined;
  migratable: boolean;
  memoryHotplugFailed: boolean;
  /** Its guest has shut down or crashed. Under `Manual` and `Once` such an instance stays. */
  finished: boolean;
}

export function parseInstance(object: KubeObject): Instance {
  const { metadata, spec, status } = object;
  return {
    uid: metadata.uid,
    model: toModel(setAt({}, SPEC, spec)),
    sockets: getAt(status, ["currentCPUTopology", "sockets"]),
    memory: getAt(status, ["memory", "guestCurrent"]),
    memoryAtBoot: getAt(status, ["memory", "guestAtBoot"]),
    ...conditionsOf(object),
    finished: ["Succeeded", "Failed"].includes(String(child(status, "phase"))),
  };
}

/** The instance that a VM's `model` would boot, for a VM that has none or whose instance may not be read. */
export function assumeInstance(vm: KubeObject, model: JsonObject): Instance {
  const memory = getAt(model, GUEST_MEMORY) ?? memoryResource(model);
  const limits: [Path, Json | undefined][] = [
    [MAX_SOCKETS, getAt(model, SOCKETS)],
    [MAX_GUEST, memory],
  ];
  const booted = limits.reduce(
    (result, [limit, size]) =>
      setAt(result, limit, getAt(model, limit) ?? (parseQuantity(size) ?? 0) * HOTPLUG_RATIO),
    setAt(model, GUEST_MEMORY, memory),
  );
  // KubeVirt copies an instance's conditions to its VM.
  return { model: booted, memoryAtBoot: memory, ...conditionsOf(vm), finished: false };
}

function conditionsOf(object: KubeObject): Pick<Instance, "migratable" | "memoryHotplugFailed"> {
  return {
    migratable: condition(object, "LiveMigratable") !== false,
    memoryHotplugFailed: condition(object, "HotMemoryChange") === false,
  };
}

/** The instance's model, with the sizes that the guest has in place of those that it is to get. */
export function guestModel({ model, sockets, memory }: Instance): JsonObject {
  const sized = sockets ? setAt(model, SOCKETS, sockets) : model;
  return memory ? setAt(sized, GUEST_MEMORY, memory) : sized;
}

/** Where a VM asks for something else than `running` has, leaving out what KubeVirt fills in at a start. */
export function unmetPaths(running: JsonObject, vm: JsonObject): Path[] {
  return changedPaths(running, vm).filter(
    (path) => !isFilledIn(path, getAt(running, path), getAt(vm, path), vm),
  );
}

/** Whether a VM has a volume that its instance lacks. While that imports, `RestartRequired` is not yet set. */
export function lacksVolume({ model }: Instance, vm: JsonObject): boolean {
  return keysOf(getAt(vm, VOLUMES)).some(
    (key) => !getAt(model, [...VOLUMES, key]) && !isHotpluggable(vm, key),
  );
}

export function isHotpluggable(model: JsonObject, key: string): boolean {
  const source = getAt(model, [...VOLUMES, key, SOURCE]);
  return keysOf(source).some((kind) => getAt(source, [kind, "hotpluggable"]) === true);
}

const FILLED_IN = new RegExp(
  [
    /^(architecture|evictionStrategy|dnsPolicy|terminationGracePeriodSeconds|(readiness|liveness)Probe\..*)$/,
    /^domain\.(cpu\.maxSockets|memory\.maxGuest|resources\.requests\..*|firmware\.(uuid|serial)|machine\.type)$/,
    /^domain\.devices\.(interfaces\[\]\.(binding|macAddress)|inputs\[\].*|disks\[\]\.device\.(cdrom|lun)\..*)$/,
    /\.imagePullPolicy$/,
  ]
    .map(({ source }) => source)
    .join("|"),
);
const DEFAULT_VALUES = new Map<string | undefined, Json>([
  ["enabled", true],
  ["present", true],
  ["secureBoot", true],
  ["model", "host-model"],
  ["action", "reset"],
]);

const ARM64_DEFAULTS = new Map<string, Json>([
  ["domain.cpu.model", "host-passthrough"],
  ["domain.firmware.bootloader", { efi: { secureBoot: false } }],
]);

function isFilledIn(path: Path, has: Json | undefined, asked: Json | undefined, vm: JsonObject): boolean {
  if (sameEffect(path, has, asked)) return true;
  if (isObject(has) && isObject(asked)) {
    const keys = [...keysOf(has), ...keysOf(asked)];
    return keys.every((key) => isFilledIn([...path, key], child(has, key), child(asked, key), vm));
  }
  if (asked !== undefined) return false;
  const shape = shapeOf(path);
  const key = path.at(-1) ?? "";
  if (shape === "domain.memory.guest") return sameQuantity(has, memoryResource(vm));
  if (/^domain\.cpu\.(sockets|cores|threads)$/.test(shape))
    return ["sockets", "cores", "threads"].every((part) => !getAt(vm, [...DOMAIN, "cpu", part]));
  if (getAt(vm, [...SPEC, "architecture"]) === "arm64" && sameJson(ARM64_DEFAULTS.get(shape), has))
    return true;
  if (shape === "domain.devices.disks[]") return getAt(vm, [...VOLUMES, key]) !== undefined;
  if (/^(networks|domain\.devices\.interfaces)\[\]$/.test(shape))
    return key === entryKey("default") && !getAt(vm, NETWORKS);
  return FILLED_IN.test(shape) || DEFAULT_VALUES.get(key) === has;
}

function memoryResource(model: JsonObject): Json | undefined {
  const resource = (kind: string) => getAt(model, [...DOMAIN, "resources", kind, "memory"]);
  return resource("requests") ?? resource("limits");
}
