// KubeVirt's webhook writes each VM back from its Go types, which omit a zero value unless the field is a
// pointer. So `dedicatedCpuPlacement: false` is never stored, while `autoattachGraphicsDevice: false` is.
// The tables follow kubevirt.io/api/core/v1 as of v1.9, and the Kubernetes and CDI types that it embeds.
import { isObject, type Json } from "../../../platform/json.ts";
import { isEntryKey, isOneOfKey, OPEN_MAP } from "./model.ts";
import type { Path } from "./tree.ts";

/** Matches `parent.field` against names with or without their parent. */
const fields = (...names: string[]) => new RegExp(`(^|\\.)(${names.join("|").replaceAll(".", "\\.")})$`);

// Most booleans and numbers are pointers, so one that is not listed counts as stored.
const DROPS_FALSE = fields(
  "dedicatedCpuPlacement|isolateEmulatorThread|overcommitGuestOverhead|disableHotplug|hotpluggable",
  "apic.endOfInterrupt|kvm.hidden|multus.default|finalCheckpoint|disk.readonly|lun.readonly|lun.reservation",
  "persistentVolumeClaim.readOnly|memoryDump.readOnly|utilityVolumes.readOnly",
);
const DROPS_ZERO = fields(
  "cpu.sockets|cpu.cores|cpu.threads|cpu.maxSockets|acpiIndex|custom.logical|custom.physical",
  "initialDelaySeconds|timeoutSeconds|periodSeconds|successThreshold|failureThreshold",
);
// Few strings are pointers. Quantities are listed too, since they cannot be empty.
const KEEPS_EMPTY_TEXT = fields(
  "evictionStrategy|startStrategy|updateVolumesStrategy|inferFromVolumeFailurePolicy|ioThreadsPolicy",
  "rebootPolicy|errorPolicy|timezone|memLock|panicDevices.model|utilityVolumes.type|options.value",
  "resourceClaimName|resourceClaimTemplateName|nodeAffinityPolicy|nodeTaintsPolicy",
  "storageClassName|volumeMode|volumeAttributesClassName|apiGroup|sourceRef.namespace|dataSourceRef.namespace",
  "registry.(url|imageStream|pullMethod|secretRef|certConfigMap)",
  "guest|maxGuest|capacity|addedOverhead",
);

function isZero(value: Json): boolean {
  return Array.isArray(value) ? value.length === 0 : value === false || value === 0 || value === "";
}

function hasZero(value: Json): boolean {
  return isZero(value) || (typeof value === "object" && value !== null && Object.values(value).some(hasZero));
}

/** Whether KubeVirt stores nothing for this value at this path. */
export function isDropped(path: Path, value: Json): boolean {
  if (!isZero(value) || OPEN_MAP.test(path.at(-2) ?? "")) return false;
  const field = path
    .filter((key) => !isEntryKey(key) && !isOneOfKey(key) && !/^\d+$/.test(key))
    .slice(-2)
    .join(".");
  if (value === "") return !KEEPS_EMPTY_TEXT.test(field);
  return Array.isArray(value) || (value === false ? DROPS_FALSE : DROPS_ZERO).test(field);
}

/** A value as KubeVirt stores it. */
export function withoutDropped(path: Path, value: Json | undefined): Json | undefined {
  if (value === undefined || !hasZero(value)) return value;
  if (isDropped(path, value)) return undefined;
  if (Array.isArray(value))
    return value.map((item) => (isObject(item) && withoutDropped(path, item)) || item);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) => {
      const kept = withoutDropped([...path, key], item);
      return kept === undefined ? [] : [[key, kept]];
    }),
  );
}
