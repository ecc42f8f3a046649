// The rules that KubeVirt's admission applies across fields, which a CRD's schema cannot express.
import type { Json, JsonObject } from "../../../platform/json.ts";
import {
  claimNameOf,
  DATA_VOLUMES,
  DISKS,
  DOMAIN,
  FILESYSTEMS,
  INTERFACES,
  NETWORKS,
  VOLUMES,
} from "../../vm/model/model.ts";
import { parseQuantity } from "../../vm/model/quantity.ts";
import { child, getAt, objectsIn, type Path } from "../../vm/model/tree.ts";

const CLOUD_INIT_LIMIT = 2048;

/** The rules that a VM breaks. The text names no value, so similar VMs group together and no secret leaks. */
export function brokenAdmissionRules(vm: JsonObject): string[] {
  const list = (path: Path) => objectsIn(getAt(vm, path));
  const names = (path: Path) => list(path).map((entry) => entry.name);
  const domain = (...path: string[]) => getAt(vm, [...DOMAIN, ...path]);
  const quantity = (...path: string[]) => parseQuantity(domain(...path));
  const exceeds = (a: number | undefined, b: number | undefined) =>
    a !== undefined && b !== undefined && a > b;
  const volumes = list(VOLUMES);
  const claims = volumes.map(claimNameOf);
  const dataVolumes = list(DATA_VOLUMES).map((entry) => getAt(entry, ["metadata", "name"]));
  const bootOrders = [...list(DISKS), ...list(INTERFACES)].flatMap((device) => device.bootOrder ?? []);
  const cloudInit = volumes.flatMap(
    (volume) => child(volume, "cloudInitNoCloud") ?? child(volume, "cloudInitConfigDrive") ?? [],
  );
  const efi = domain("firmware", "bootloader", "efi");
  const smm = domain("features", "smm");
  // A preference may supply SMM, and a CD-ROM drive may be empty.
  const smmOn =
    (smm !== undefined && child(smm, "enabled") !== false) || getAt(vm, ["spec", "preference"]) !== undefined;
  const disks = [...list(DISKS).filter((disk) => !disk.cdrom), ...list(FILESYSTEMS)].map((disk) => disk.name);
  const sized = [
    quantity("memory", "guest"),
    ...["sockets", "cores", "threads"].map((field) => quantity("cpu", field)),
  ];

  const rules: Record<string, boolean> = {
    "each disk needs a volume": lacks(names(VOLUMES), disks),
    "each interface needs a network, and each network an interface":
      lacks(names(NETWORKS), names(INTERFACES)) || lacks(names(INTERFACES), names(NETWORKS)),
    "names of disks, volumes, interfaces and networks must be unique": [DISKS, VOLUMES, INTERFACES, NETWORKS]
      .map(names)
      .some(repeats),
    "only one network may be the pod network": list(NETWORKS).filter((network) => network.pod).length > 1,
    "boot orders must be unique": repeats(bootOrders),
    "secure boot needs SMM": efi !== undefined && child(efi, "secureBoot") !== false && !smmOn,
    "only one volume may be cloud-init": cloudInit.length > 1,
    [`inline cloud-init may have at most ${CLOUD_INIT_LIMIT} bytes`]: cloudInit.some((source) =>
      ["userData", "networkData"].some(
        (field) => Buffer.byteLength(String(child(source, field))) > CLOUD_INIT_LIMIT,
      ),
    ),
    "each dataVolumeTemplate needs a name of its own, and a volume that uses it":
      lacks(claims, dataVolumes) || repeats(dataVolumes),
    "each dataVolumeTemplate needs exactly one of pvc and storage": list(DATA_VOLUMES).some(
      ({ spec }) => !child(spec, "pvc") === !child(spec, "storage"),
    ),
    "a request may not exceed its limit": ["cpu", "memory"].some((resource) =>
      exceeds(quantity("resources", "requests", resource), quantity("resources", "limits", resource)),
    ),
    "guest memory may not exceed the memory limit or maxGuest": [
      quantity("resources", "limits", "memory"),
      quantity("memory", "maxGuest"),
    ].some((limit) => exceeds(quantity("memory", "guest"), limit)),
    "a VM needs memory, or an instancetype": ![
      getAt(vm, ["spec", "instancetype"]),
      domain("memory", "guest"),
      domain("memory", "hugepages"),
      domain("resources", "requests", "memory"),
      domain("resources", "limits", "memory"),
    ].some(Boolean),
    "sockets may not exceed maxSockets": exceeds(quantity("cpu", "sockets"), quantity("cpu", "maxSockets")),
    "a VM with an instancetype may not set its CPU or memory":
      getAt(vm, ["spec", "instancetype"]) !== undefined && sized.some(Boolean),
  };
  return Object.keys(rules).filter((rule) => rules[rule]);
}

function lacks(offered: (Json | undefined)[], needed: (Json | undefined)[]): boolean {
  const available = new Set(offered);
  return needed.some((name) => !available.has(name));
}

function repeats(values: (Json | undefined)[]): boolean {
  return new Set(values).size < values.length;
}
