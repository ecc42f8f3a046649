import { isObject, type Json } from "../../../platform/json.ts";
import { isLabel, shapeOf } from "./model.ts";
import { sameQuantity } from "./quantity.ts";
import { child, getAt, type Path, setAt } from "./tree.ts";
import { withoutDropped } from "./zero-values.ts";

type Value = Json | undefined;

const QUANTITIES = new Set([
  "memory",
  "guest",
  "maxGuest",
  "pageSize",
  "cpu",
  "storage",
  "capacity",
  "ephemeral-storage",
]);

/** Deep equality in which null is absent. Under a `key` that holds a quantity, 1.5Gi equals 1536Mi. */
export function equal(a: Value, b: Value, key = ""): boolean {
  if (a === b) return true;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (!isObject(a) || !isObject(b)) return QUANTITIES.has(key) && sameQuantity(a, b);
  for (const field in a) if (!equal(child(a, field), child(b, field), field)) return false;
  for (const field in b) if (child(a, field) === undefined && b[field] !== null) return false;
  return true;
}

/** Whether the field at this path of a VM is a quantity. `domain.cpu` and `domain.memory` are maps. */
export function holdsQuantity(path: Path): boolean {
  const [parent = "", key = ""] = path.slice(-2);
  return (
    /^(requests|limits)$/.test(parent) ||
    (/^(memory|hugepages|emptyDisk|hostDisk)$/.test(parent) && QUANTITIES.has(key))
  );
}

/** Equality at a path of a VM, once KubeVirt has stored both. A label is text, whatever its name. */
export function sameAt(path: Path, a: Value, b: Value): boolean {
  const key = isLabel(path) ? "" : path.at(-1);
  return equal(a, b, key) || equal(withoutDropped(path, a), withoutDropped(path, b), key);
}

const orElse = (fallback: Json) => (value: Value) => value ?? fallback;
const filled = (path: Path, fallback: Json) => (value: Value) =>
  getAt(value, path.slice(0, -1)) && getAt(value, path) === undefined ? setAt(value, path, fallback) : value;
const enabled = filled(["enabled"], true);

// What KubeVirt gives a guest where the VM says nothing.
const DEFAULTS = new Map<string, (value: Value) => Value>([
  ["architecture", orElse("amd64")],
  ["domain.cpu.sockets", orElse(1)],
  ["domain.cpu.cores", orElse(1)],
  ["domain.cpu.threads", orElse(1)],
  ["domain.devices.interfaces[].model", orElse("virtio")],
  ["domain.devices.disks[].device", (value) => filled(["disk", "bus"], "sata")(value ?? { disk: {} })],
  ["domain.devices.autoattachPodInterface", orElse(true)],
  ["domain.devices.autoattachGraphicsDevice", orElse(true)],
  ["domain.devices.autoattachSerialConsole", orElse(true)],
  ["domain.devices.autoattachMemBalloon", orElse(true)],
  ["domain.devices.tpm", enabled],
  ["domain.devices.tpm.enabled", orElse(true)],
  ["domain.devices.tpm.persistent", orElse(false)],
  ["domain.features.acpi", (value) => enabled(value ?? {})],
  ["domain.features.smm", enabled],
  ["domain.features.smm.enabled", orElse(true)],
  ["domain.firmware.bootloader", (value) => filled(["efi", "secureBoot"], true)(value ?? { bios: {} })],
]);

/** Whether two values give the guest the same thing, though one may spell out a default. */
export function sameEffect(path: Path, a: Value, b: Value): boolean {
  const fill = DEFAULTS.get(shapeOf(path));
  return fill
    ? sameAt(path, fill(withoutDropped(path, a)), fill(withoutDropped(path, b)))
    : sameAt(path, a, b);
}
