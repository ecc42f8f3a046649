// What a trip through KubeVirt's Go types does to JSON. A CRD's schema does not tell.
import { isObject, type Json } from "../../../components/platform/json.ts";
import { parseQuantity } from "../../../components/template-propagation/vm/model/quantity.ts";

const words = (text: string) => new Set(text.split(/\s+/));

/** Fields that are `omitempty` and not pointers, as `field` or, where the name has other uses, `parent.field`. */
const DROPPED_WHEN_ZERO = words(`acpiIndex action architecture asset bootFileName bus cache containerName
  contentType cores dedicatedCpuPlacement default deviceName dhCert disableHotplug dnsPolicy effect
  endOfInterrupt failureThreshold finalCheckpoint hidden host hostname hotpluggable imagePullPolicy
  imagePullSecret inferFromVolume initialDelaySeconds initrdPath io isolateEmulatorThread kernelArgs kernelPath
  logical macAddress manufacturer mask maxSockets msdmNameRef networkData networkDataBase64
  overcommitGuestOverhead pageSize pciAddress periodSeconds physical policy priorityClassName requestName
  reservation revisionName schedulerName scheme serial serviceAccountName session sku slicNameRef sockets state
  subdomain successThreshold tag tftpServerName threads tickPolicy timeoutSeconds track tray userData
  userDataBase64 uuid vendorid version vmIPv6NetworkCIDR vmNetworkCIDR volumeLabel volumeName
  instancetype.name instancetype.kind preference.name preference.kind ports.name ports.protocol options.name
  secretRef.name networkDataSecretRef.name configMap.name secret.name secret.secretName interfaces.model
  sound.model cpu.model disk.readonly lun.readonly persistentVolumeClaim.readOnly memoryDump.readOnly video.type
  tolerations.key tolerations.operator tolerations.value httpGet.path containerDisk.path http.secretRef
  http.certConfigMap s3.secretRef s3.certConfigMap`);

/** Go maps. Their entries stay whatever they hold, and an empty one is left out. */
const MAPS = words("labels annotations nodeSelector matchLabels requests limits");
const QUANTITIES = words("guest maxGuest capacity");

export function throughGoTypes(value: Json, parent = ""): Json {
  if (Array.isArray(value)) return value.map((item) => throughGoTypes(item, parent));
  if (!isObject(value)) return value;
  const entries = Object.entries(value);
  if (parent === "requests" || parent === "limits")
    return Object.fromEntries(entries.map(([key, amount]) => [key, respell(amount)]));
  if (MAPS.has(parent)) return value;
  return Object.fromEntries(
    entries
      .filter(([key, item]) => !isOmitted(parent, key, item))
      .map(([key, item]) => [key, QUANTITIES.has(key) ? respell(item) : throughGoTypes(item, key)]),
  );
}

function isOmitted(parent: string, key: string, value: Json): boolean {
  if (value === null) return true;
  if (typeof value === "object") return (Array.isArray(value) || MAPS.has(key)) && !Object.keys(value).length;
  return !value && (DROPPED_WHEN_ZERO.has(key) || DROPPED_WHEN_ZERO.has(`${parent}.${key}`));
}

export function amountOf(quantity: Json | undefined): number {
  return parseQuantity(quantity) ?? 0;
}

/** A quantity in its canonical form, with the largest unit that leaves a whole number. */
export function quantityOf(amount: number, binary: boolean): string {
  if (!Number.isInteger(amount)) return `${Math.round(amount * 1000)}m`;
  const [base, units] = binary ? [1024, ["Ki", "Mi", "Gi", "Ti"]] : [1000, ["k", "M", "G", "T"]];
  const index = amount === 0 ? -1 : units.findLastIndex((_, power) => amount % base ** (power + 1) === 0);
  return `${amount / base ** (index + 1)}${units[index] ?? ""}`;
}

function respell(quantity: Json): Json {
  const amount = parseQuantity(quantity);
  return amount === undefined ? quantity : quantityOf(amount, String(quantity).endsWith("i"));
}
