// A VM reshaped for merging. Lists whose entries have a name or another identity become maps with keys like
// "[rootdisk]", and fields that exclude each other are gathered under one key like "(binding)".
// A merge then needs to know only maps and values.
import { isObject, type Json, type JsonObject } from "../../../platform/json.ts";
import { indexPlaces, mapPlaces } from "./places.ts";
import { child, getAt, keysOf, objectsIn, type Path, samePath, setAt } from "./tree.ts";

export const SPEC: Path = ["spec", "template", "spec"];
export const DOMAIN: Path = [...SPEC, "domain"];
export const DISKS: Path = [...DOMAIN, "devices", "disks"];
export const INTERFACES: Path = [...DOMAIN, "devices", "interfaces"];
export const FILESYSTEMS: Path = [...DOMAIN, "devices", "filesystems"];
export const VOLUMES: Path = [...SPEC, "volumes"];
export const NETWORKS: Path = [...SPEC, "networks"];
export const DATA_VOLUMES: Path = ["spec", "dataVolumeTemplates"];

export const SOURCE = "(source)";
/** The names of the maps whose keys are no fields of the schema. */
export const OPEN_MAP = /^(labels|annotations|nodeSelector|matchLabels|requests|limits)$/;

/** Lists whose entries of one name make one device. `sources` is the list that says what is behind it. */
export interface Family {
  readonly name: "disk" | "nic";
  readonly sources: Path;
  readonly lists: readonly Path[];
}

export const FAMILIES: readonly Family[] = [
  { name: "disk", sources: VOLUMES, lists: [DISKS, FILESYSTEMS, VOLUMES, DATA_VOLUMES] },
  { name: "nic", sources: NETWORKS, lists: [INTERFACES, NETWORKS] },
];

interface OneOf {
  readonly key: string;
  has(field: string): boolean;
}

const oneOf = (key: string, ...fields: string[]): OneOf => ({ key, has: (field) => fields.includes(field) });
const ALL_BUT_NAME: OneOf = { key: SOURCE, has: (field) => field !== "name" };
const CLOCK: Path = [...DOMAIN, "clock"];
const CLOCK_OFFSET = oneOf("(offset)", "utc", "timezone");

const TOLERATIONS: Path = [...SPEC, "tolerations"];
const SPREAD_CONSTRAINTS: Path = [...SPEC, "topologySpreadConstraints"];

/** Lists whose entries have no name, with the fields that tell them apart. Each such entry is one value. */
export const IDENTITIES = new Map<Path, readonly string[]>([
  [TOLERATIONS, ["key", "effect"]],
  [SPREAD_CONSTRAINTS, ["topologyKey", "whenUnsatisfiable"]],
]);

const KEYED_LISTS: readonly (readonly [Path, OneOf?])[] = [
  [DISKS, oneOf("(device)", "disk", "cdrom", "lun", "floppy")],
  [
    INTERFACES,
    oneOf(
      "(binding)",
      "masquerade",
      "bridge",
      "sriov",
      "slirp",
      "macvtap",
      "passt",
      "passtBinding",
      "binding",
    ),
  ],
  [VOLUMES, ALL_BUT_NAME],
  [NETWORKS, ALL_BUT_NAME],
  [DATA_VOLUMES],
  [FILESYSTEMS],
  [[...DOMAIN, "devices", "inputs"]],
  [[...DOMAIN, "devices", "gpus"]],
  [[...DOMAIN, "devices", "hostDevices"]],
  [[...DOMAIN, "cpu", "features"]],
  [[...SPEC, "resourceClaims"]],
  [[...SPEC, "utilityVolumes"]],
  [TOLERATIONS],
  [SPREAD_CONSTRAINTS],
];

export const entryKey = (name: string): string => `[${name}]`;
export const isEntryKey = (key: string): boolean => key.startsWith("[");
export const entryName = (key: string): string => key.slice(1, -1);
export const isOneOfKey = (key: string): boolean => key.startsWith("(");

type Reshaped = (typeof KEYED_LISTS)[number];

/** The places that a model has in another shape. */
const RESHAPED = indexPlaces<Reshaped>([...KEYED_LISTS, [CLOCK, CLOCK_OFFSET]]);

export function toModel(vm: JsonObject): JsonObject {
  return mapPlaces(vm, RESHAPED, (value, [path, group]) => {
    if (path === CLOCK) return isObject(value) ? groupOneOf(value, group) : value;
    if (!Array.isArray(value)) return value;
    const names = namesIn(value, path, vm);
    const entries: JsonObject = {};
    for (const [index, entry] of value.entries()) {
      const name = names[index];
      // Without distinct names it stays a list, which the merge leaves alone.
      if (typeof name !== "string" || entryKey(name) in entries) return value;
      entries[entryKey(name)] = groupOneOf(entry as JsonObject, group);
    }
    return entries;
  });
}

export function fromModel(model: JsonObject): JsonObject {
  return mapPlaces(model, RESHAPED, (value, [path]) => {
    if (path === CLOCK) return ungroupOneOf(value);
    return isObject(value) ? Object.values(value).map(ungroupOneOf) : value;
  });
}

function namesIn(list: Json[], path: Path, vm: JsonObject): (Json | undefined)[] {
  if (path === DATA_VOLUMES) return volumesUsing(list, vm);
  const fields = IDENTITIES.get(path);
  if (!fields) return list.map((entry) => child(entry, "name"));
  // Two tolerations may differ only in their values, so a repeated identity is numbered: `virt`, `virt#2`.
  const seen = new Map<string, number>();
  return objectsIn(list).map((entry) => {
    const [first, second] = fields.map((field) => String(child(entry, field) ?? ""));
    const identity = `${first || "(any)"}${second ? `:${second}` : ""}`;
    const number = (seen.get(identity) ?? 0) + 1;
    seen.set(identity, number);
    return number > 1 ? `${identity}#${number}` : identity;
  });
}

/** Whether the model has this list as a map of its entries. */
export function isKeyedList(path: Path): boolean {
  return KEYED_LISTS.some(([list]) => samePath(list, path));
}

/** The fields of the map at this path that exclude each other, if it has such. */
export function oneOfIn(path: Path): OneOf | undefined {
  if (samePath(path, CLOCK)) return CLOCK_OFFSET;
  return KEYED_LISTS.find(([list]) => samePath(list, path.slice(0, -1)))?.[1];
}

export function claimNameOf(volume: Json): Json | undefined {
  return getAt(volume, ["dataVolume", "name"]) ?? getAt(volume, ["persistentVolumeClaim", "claimName"]);
}

// A DataVolume's own name changes when its VM is cloned or restored, so it goes by its volume's name.
function volumesUsing(dataVolumes: Json[], vm: JsonObject): (Json | undefined)[] {
  const byClaim = Map.groupBy(objectsIn(getAt(vm, VOLUMES)), claimNameOf);
  return dataVolumes.map((dataVolume) => {
    const name = getAt(dataVolume, ["metadata", "name"]);
    return name && (byClaim.get(name)?.[0]?.name ?? `unused ${String(name)}`);
  });
}

function groupOneOf(entry: JsonObject, group: OneOf | undefined): JsonObject {
  if (!group) return entry;
  const grouped: JsonObject = {};
  let inside: JsonObject | undefined;
  for (const field in entry) (group.has(field) ? (inside ??= {}) : grouped)[field] = entry[field] as Json;
  if (!inside) return entry;
  grouped[group.key] = inside;
  return grouped;
}

/** Puts the fields of an entry's one-of groups back in their place. */
export function ungroupOneOf(entry: Json): Json {
  if (!isObject(entry)) return entry;
  const plain: JsonObject = {};
  for (const field in entry) {
    if (isOneOfKey(field)) Object.assign(plain, entry[field]);
    else plain[field] = entry[field] as Json;
  }
  return plain;
}

/** A path as people read it: `domain.devices.disks[rootdisk].device`. `spec.template.spec.` is left out. */
export function pathLabel(path: Path): string {
  return labelOf(path);
}

function labelOf(path: Path, entry?: string): string {
  const inSpec = path.length > SPEC.length && SPEC.every((key, index) => path[index] === key);
  let label = "";
  for (const key of inSpec ? path.slice(SPEC.length) : path)
    label += isEntryKey(key) ? (entry ?? key) : `.${isOneOfKey(key) ? key.slice(1, -1) : key}`;
  return label.slice(1);
}

/** A path's label without entry names, for looking it up in tables: `volumes[].source`. */
export function shapeOf(path: Path): string {
  return labelOf(path, "[]");
}

const CONTAINERS = new Set([
  "",
  "spec",
  "spec.template",
  "spec.template.spec",
  "nodeSelector",
  "domain",
  ...["metadata", "spec.template.metadata"].flatMap((shape) => [
    shape,
    `${shape}.labels`,
    `${shape}.annotations`,
  ]),
  ...["cpu", "memory", "devices", "firmware", "features", "machine"].map((field) => `domain.${field}`),
  "domain.resources",
  "domain.resources.requests",
  "domain.resources.limits",
  ...KEYED_LISTS.map(([path]) => shapeOf(path)),
]);

/** Whether a map only holds things, so that empty and absent mean the same. `rng: {}` is no such map. */
export function isContainer(path: Path): boolean {
  return CONTAINERS.has(shapeOf(path));
}

const INDIVISIBLE = new Set([
  "affinity",
  "livenessProbe",
  "readinessProbe",
  "domain.firmware.bootloader",
  "domain.devices.watchdog",
  "domain.launchSecurity",
  ...[...IDENTITIES.keys()].map((list) => `${shapeOf(list)}[]`),
]);

/** Whether a map is one value, because half of one version and half of another would make no sense. */
export function isIndivisible(path: Path): boolean {
  return isOneOfKey(path.at(-1) ?? "") || INDIVISIBLE.has(shapeOf(path));
}

/** Whether these values of one place are compared field by field, and not as wholes. */
export function isDivisible(path: Path, ...values: (Json | undefined)[]): boolean {
  return isContainer(path)
    ? values.every((value) => value === undefined || isObject(value))
    : values.every(isObject) && !isIndivisible(path);
}

/** Whether the path is that of a label or the like, whose key is the user's own word and whose value is text. */
export function isLabel(path: Path): boolean {
  return /^(labels|annotations|nodeSelector)$/.test(path.at(-2) ?? "");
}

/** Sets or removes a value, and then any container that the removal has left empty. */
export function put(model: JsonObject, path: Path, value: Json | undefined): JsonObject {
  if (value === undefined && getAt(model, path) === undefined) return model;
  const result = setAt(model, path, value);
  const parent = path.slice(0, -1);
  // KubeVirt's schema requires `devices`, and all that is above it.
  const removable =
    parent.length > 1 &&
    isContainer(parent) &&
    !/^(spec\.template(\.spec)?|domain(\.devices)?)$/.test(shapeOf(parent));
  return removable && keysOf(getAt(result, parent)).length === 0 ? put(result, parent, undefined) : result;
}

/** The device that a path lies in, if any, and the rest of the path below its entry. */
export function deviceAt(path: Path): { family: Family; key: string; below: Path } | undefined {
  const index = path.findIndex(isEntryKey);
  const list = path.slice(0, index);
  const family = FAMILIES.find(({ lists }) => index > 0 && lists.some((known) => samePath(known, list)));
  return family && { family, key: path[index] ?? "", below: path.slice(index + 1) };
}
