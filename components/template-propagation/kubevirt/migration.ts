// What in a VM's spec keeps its guest from migrating, after calculateLiveMigrationCondition in pkg/virt-handler.
import type { Json, JsonObject } from "../../platform/json.ts";
import { DATA_VOLUMES, DOMAIN, INTERFACES, NETWORKS, SOURCE, VOLUMES } from "../vm/model/model.ts";
import { child, getAt, keysOf, type Path } from "../vm/model/tree.ts";

export const ALLOWS_BRIDGE = [
  ...["spec", "template", "metadata", "annotations"],
  "kubevirt.io/allow-pod-bridge-network-live-migration",
];

/** The fields of an expanded VM that rule a migration out. A claim's access mode shows only in a running guest. */
export function migrationBlockers(model: JsonObject): Path[] {
  const where = (list: Path, blocks: (entry: Json | undefined, key: string) => unknown) =>
    keysOf(getAt(model, list))
      .filter((key) => blocks(getAt(model, [...list, key]), key))
      .map((key) => [...list, key]);
  const hyperv = [...DOMAIN, "features", "hypervPassthrough"];
  return [
    ...passedThrough(model),
    ...(getAt(model, [...DOMAIN, "launchSecurity"]) ? [[...DOMAIN, "launchSecurity"]] : []),
    ...(getAt(model, [...hyperv, "enabled"]) ? [hyperv] : []),
    ...where(
      INTERFACES,
      (nic, key) =>
        getAt(nic, ["(binding)", "bridge"]) &&
        getAt(model, [...NETWORKS, key, SOURCE, "pod"]) &&
        getAt(model, ALLOWS_BRIDGE) === undefined,
    ),
    ...where(VOLUMES, (volume) => {
      const disk = getAt(volume, [SOURCE, "hostDisk"]);
      return disk && !child(disk, "shared");
    }),
    ...where(DATA_VOLUMES, (entry) => {
      const modes =
        getAt(entry, ["spec", "storage", "accessModes"]) ?? getAt(entry, ["spec", "pvc", "accessModes"]);
      return Array.isArray(modes) && modes.length > 0 && !modes.includes("ReadWriteMany");
    }).map((path) => [...VOLUMES, ...path.slice(-1)]),
  ];
}

/** A VM's GPUs and host devices. */
export function passedThrough(model: JsonObject): Path[] {
  return ["gpus", "hostDevices"].flatMap((name) => {
    const list = [...DOMAIN, "devices", name];
    return keysOf(getAt(model, list)).map((key) => [...list, key]);
  });
}
