// What a change can do to a guest, and so which changes wait until they are allowed.
import type { Json, JsonObject } from "../../platform/json.ts";
import type { HoldKind } from "../config/args.ts";
import type { Difference } from "../sources/templates/merge/differences.ts";
import { FIRST_BOOT_SOURCES } from "../vm/masking.ts";
import { sameEffect } from "../vm/model/equality.ts";
import { DOMAIN, deviceAt, INTERFACES, SOURCE, shapeOf } from "../vm/model/model.ts";
import { parseQuantity } from "../vm/model/quantity.ts";
import { child, getAt, keysOf } from "../vm/model/tree.ts";

export const HOLD_REASONS: Record<HoldKind, string> = {
  lessCpu: "the guest would have less CPU",
  lessMemory: "the guest would have less memory",
  firmware: "installed guests may not boot",
  tpm: "encrypted disks may not unlock",
  machineType: "the guest would see another machine",
  architecture: "installed guests will not boot",
  diskBus: "the guest may lack the driver",
  addDisk: "every VM would get a new disk",
  removeDisk: "the guest would lose the disk",
  removeNic: "the guest would lose the network",
  nicModel: "the guest may lack the driver",
  nicBinding: "the guest's address may change",
  otherHardware: "its effect on the guest is not known",
  parameterDefault: "the VM may have been made with a value other than the default",
};

export function isFirstBootSource(source: Json | undefined): boolean {
  return keysOf(source).some((kind) => FIRST_BOOT_SOURCES.includes(kind));
}

/** The fields that say how much CPU and memory a guest has. */
export const SIZE_FIELDS =
  /^domain\.(cpu\.(sockets|cores|threads)|memory\.guest|resources\.(requests|limits)\.(cpu|memory))$/;

const BY_SHAPE: [RegExp, HoldKind | undefined][] = [
  [/^domain\.(firmware\.|features\.smm\b)/, "firmware"],
  [/^domain\.devices\.tpm\b/, "tpm"],
  [/^domain\.machine\./, "machineType"],
  [/^architecture$/, "architecture"],
  [/^domain\.devices\.disks\[\]\.device$/, "diskBus"],
  [/^domain\.devices\.interfaces\[\]\.model$/, "nicModel"],
  [/^(domain\.devices\.interfaces\[\]\.binding|networks\[\]\.source)$/, "nicBinding"],
  // Hardware that an installed guest accepts without harm.
  [
    /^domain\.devices\.(rng|inputs|networkInterfaceMultiqueue|blockMultiQueue|logSerialConsole|autoattachSerialConsole)\b/,
    undefined,
  ],
  [/^domain\.devices\.disks\[\]\.(name|cache|io|dedicatedIOThread|errorPolicy|tag)$/, undefined],
  [/^domain\.devices\.(interfaces\[\]\.(name|ports|tag)|filesystems\[\]\.name)$/, undefined],
  [
    /^domain\.(ioThreadsPolicy|ioThreads|cpu\.maxSockets|memory\.maxGuest|resources\.(requests|limits)\.ephemeral-storage)\b/,
    undefined,
  ],
  [/^(domain\.|spec\.(instancetype|preference)\b|resourceClaims|utilityVolumes)/, "otherHardware"],
];

/** What must be in `allow` for a change to be made. `merged` is the VM with every wanted change in it. */
export function holdsOn(difference: Difference, live: JsonObject, merged: JsonObject): HoldKind[] {
  const { path, live: has, wanted } = difference;
  if (difference.movedFrom) return [];
  const shape = shapeOf(path);
  if (SIZE_FIELDS.test(shape)) return sizeHolds(shape, difference, live, merged);
  if (sameEffect(path, has, wanted)) return [];
  const device = deviceAt(path);
  if (device?.below.length === 0) {
    if (device.family.name === "disk") return [wanted === undefined ? "removeDisk" : "addDisk"];
    // A VM that lists no NIC has an implicit one on the pod network, which the first listed one replaces.
    const implicit =
      !getAt(live, INTERFACES) && getAt(live, [...DOMAIN, "devices", "autoattachPodInterface"]) !== false;
    return wanted === undefined ? ["removeNic"] : implicit ? ["nicBinding"] : [];
  }
  if (shape === "volumes[].source") {
    const sameKind = keysOf(has).join() === keysOf(wanted).join() || [has, wanted].every(isFirstBootSource);
    return sameKind && claimOf(has) === claimOf(wanted) ? [] : ["addDisk", "removeDisk"];
  }
  if (shape === "volumes[].name") {
    // Under a new name, a hot-plugged disk is unplugged from the running guest.
    const source = Object.values(getAt(live, [...path.slice(0, -1), SOURCE]) ?? {}) as Json[];
    return source.some((fields) => child(fields, "hotpluggable")) ? ["removeDisk"] : [];
  }
  const kind = BY_SHAPE.find(([pattern]) => pattern.test(shape))?.[1];
  return kind ? [kind] : [];
}

// Another claim is another disk. Volumes that keep a guest's data never change at all: see never-apply.ts.
function claimOf(source: Json | undefined): Json | undefined {
  return (
    getAt(source, ["ephemeral", "persistentVolumeClaim", "claimName"]) ??
    getAt(source, ["memoryDump", "claimName"])
  );
}

function sizeHolds(
  shape: string,
  { live: has, wanted }: Difference,
  live: JsonObject,
  merged: JsonObject,
): HoldKind[] {
  const [kind, total] = /memory/.test(shape)
    ? (["lessMemory", guestMemory] as const)
    : (["lessCpu", guestCpus] as const);
  // The fields count together: 4 x 1 to 2 x 2 loses nothing, and dropping a limit may shrink a guest that it sized.
  if (total(merged) < total(live)) return [kind];
  const [before, after] = [parseQuantity(has), parseQuantity(wanted)];
  if (shape.includes(".limits.")) return (after ?? Infinity) < (before ?? Infinity) ? [kind] : [];
  if (!shape.includes(".requests.")) return [];
  // Without a request, KubeVirt asks for all of the guest's memory, and by default for a tenth of its CPUs.
  const implied = kind === "lessMemory" ? total(merged) : total(merged) / 10;
  const request = after ?? (kind === "lessMemory" ? Infinity : 0);
  return request < (before ?? implied) ? [kind] : [];
}

function quantityAt(model: JsonObject, ...path: string[]): number | undefined {
  return parseQuantity(getAt(model, [...DOMAIN, ...path]));
}

export function guestMemory(model: JsonObject): number {
  const resource = (kind: string) => quantityAt(model, "resources", kind, "memory");
  return quantityAt(model, "memory", "guest") ?? resource("requests") ?? resource("limits") ?? 0;
}

export function guestCpus(model: JsonObject): number {
  const topology = ["sockets", "cores", "threads"].map((field) => quantityAt(model, "cpu", field));
  if (topology.some(Boolean)) return topology.reduce<number>((product, factor) => product * (factor || 1), 1);
  const resource = (kind: string) => quantityAt(model, "resources", kind, "cpu");
  return Math.ceil(resource("limits") ?? resource("requests") ?? 1);
}
