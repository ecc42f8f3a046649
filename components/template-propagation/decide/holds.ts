// What a change can do to a guest, and so which changes wait until they are allowed.
import type { Json, JsonObject } from "../../platform/json.ts";
import type { HoldKind } from "../config/args.ts";
import { persistentDevices } from "../kubevirt/persistent-state.ts";
import type { Change } from "../vm/change.ts";
import { FIRST_BOOT_SOURCES } from "../vm/masking.ts";
import { changesBetween, overlaps } from "../vm/model/changed-paths.ts";
import { sameEffect } from "../vm/model/equality.ts";
import { deviceAt, DOMAIN, INTERFACES, shapeOf, SOURCE, SPEC } from "../vm/model/model.ts";
import { parseQuantity } from "../vm/model/quantity.ts";
import { guestCpus, guestMemory, SIZE_FIELDS } from "../vm/model/sizes.ts";
import { child, getAt, keysOf, type Path } from "../vm/model/tree.ts";

export function isFirstBootSource(source: Json | undefined): boolean {
  return keysOf(source).some((kind) => FIRST_BOOT_SOURCES.includes(kind));
}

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

/** What must be in `allow` for a change to be made. `merged` is the VM with every desired change in it. */
export function holdsOn(change: Change, live: JsonObject, merged: JsonObject): HoldKind[] {
  const { path, live: has, desired } = change;
  if (change.movedFrom) return [];
  const shape = shapeOf(path);
  if (SIZE_FIELDS.test(shape)) return sizeHolds(shape, change, live, merged);
  if (sameEffect(path, has, desired)) return [];
  const device = deviceAt(path);
  if (device?.below.length === 0) {
    if (device.family.name === "disk") return [desired === undefined ? "removeDisk" : "addDisk"];
    // A VM that lists no NIC has an implicit one on the pod network, which the first listed one replaces.
    const implicit =
      !getAt(live, INTERFACES) && getAt(live, [...DOMAIN, "devices", "autoattachPodInterface"]) !== false;
    return desired === undefined ? ["removeNic"] : implicit ? ["nicBinding"] : [];
  }
  if (shape === "volumes[].source") {
    const sameKind = keysOf(has).join() === keysOf(desired).join() || [has, desired].every(isFirstBootSource);
    return sameKind && claimOf(has) === claimOf(desired) ? [] : ["addDisk", "removeDisk"];
  }
  if (shape === "volumes[].name") {
    // Under a new name, a hot-plugged disk is unplugged from the running guest.
    const source = Object.values(getAt(live, [...path.slice(0, -1), SOURCE]) ?? {}) as Json[];
    return source.some((fields) => child(fields, "hotpluggable")) ? ["removeDisk"] : [];
  }
  const kind = BY_SHAPE.find(([pattern]) => pattern.test(shape))?.[1];
  return kind ? [kind] : [];
}

/** The hold on a change at this path that ends a persistent TPM or EFI. Both models must be expanded. */
export function stateHolds(path: Path, before: JsonObject, after: JsonObject): HoldKind[] {
  const kept = persistentDevices(getAt(after, SPEC));
  const lost = persistentDevices(getAt(before, SPEC)).filter((device) => !kept.includes(device));
  return overlaps(lost, path) ? ["removePersistentState"] : [];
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
  { live: has, desired }: Change,
  live: JsonObject,
  merged: JsonObject,
): HoldKind[] {
  const [kind, total] = /memory/.test(shape)
    ? (["lessMemory", guestMemory] as const)
    : (["lessCpu", guestCpus] as const);
  // The fields count together: 4 x 1 to 2 x 2 loses nothing, and dropping a limit may shrink a guest that it sized.
  if (total(merged) < total(live)) return [kind];
  const before = parseQuantity(has);
  const after = parseQuantity(desired);
  if (shape.includes(".limits.")) return (after ?? Infinity) < (before ?? Infinity) ? [kind] : [];
  if (!shape.includes(".requests.")) return [];
  // Without a request, KubeVirt asks for all of the guest's memory, and by default for a tenth of its CPUs.
  const implied = kind === "lessMemory" ? total(merged) : total(merged) / 10;
  const request = after ?? (kind === "lessMemory" ? Infinity : 0);
  return request < (before ?? implied) ? [kind] : [];
}

/** All holds on one field of a VM that goes from one expanded model to another. The gravest is first. */
export function holdsOnExpanded(change: Change, before: JsonObject, after: JsonObject): HoldKind[] {
  return [...stateHolds(change.path, before, after), ...holdsOn(change, before, after)];
}

/** The same for all that differs, as under a new instancetype or preference. */
export function holdsBetween(before: JsonObject, after: JsonObject, paths?: Path[]): HoldKind[] {
  return [
    ...new Set(
      changesBetween(before, after, paths).flatMap((change) => holdsOnExpanded(change, before, after)),
    ),
  ];
}
