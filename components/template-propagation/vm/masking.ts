// The fields of a VM that may hold any text, and so a password. No pattern can tell one from other words.
import type { Json } from "../../platform/json.ts";
import { urlLogins } from "../../platform/redaction.ts";
import type { Path } from "./model/tree.ts";

/** What a base has in place of text that may be a password: its length and digest. */
export const SEAL = /<sealed:(\d{1,7}):[0-9a-f]{16}>/g;

export const FIRST_BOOT_SOURCES = ["cloudInitNoCloud", "cloudInitConfigDrive", "sysprep"];
/** Fields that are never shown: first-boot data, and the HTTP headers of a disk's download or a probe. */
export const SECRET_FIELDS = new Set([
  ...FIRST_BOOT_SOURCES,
  "kubevirt.io/ignitiondata",
  "extraHeaders",
  "httpHeaders",
]);
/** A value in a URL's query that is named like a credential, as in a signed download link. */
export const URL_CREDENTIAL =
  /([?&][\w-]{0,30}(?:sig|token|pass|secret|key|credential)[\w-]{0,30}=)[^\s&"',}]+/gi;

/** Kernel arguments, a probe's command, and the SMBIOS strings that are used to hand data to a guest. */
const FREE_TEXT_FIELDS = new Set(["kernelArgs", "command", "chassis"]);
/** Annotations whose values are settings, in a form that KubeVirt, the console or Shiftyard lays down. */
const SETTINGS =
  /^(vm\.kubevirt\.io\/|(\w+\.)*template\.kubevirt\.io\/|shiftyard\/(keep|propagate|no-restart)$|k8s\.v1\.cni\.cncf\.io\/networks$)/;
export const SWITCH = /^(true|false|\d{0,3})$/i;

/** Whether the value at this path is free text. A map or list never is, though its parts may be. */
export function isFreeText(path: Path, value: Json): boolean {
  if (typeof value === "object" || SWITCH.test(String(value))) return false;
  const at = path.indexOf("annotations");
  return at < 0 ? path.some((key) => FREE_TEXT_FIELDS.has(key)) : !SETTINGS.test(path[at + 1] ?? "");
}

/** A download link or a probe may name its token as it likes, so its whole query and fragment count as secret. */
export function queryOf(path: Path, value: Json): string | undefined {
  const isUrl = typeof value === "string" && ["url", "path"].includes(path.at(-1) ?? "");
  if (!isUrl) return undefined;
  // The whole value is one URL, so a space does not end it.
  const [start = Infinity, end] = urlLogins(value.replace(/\s/g, "_"))[0] ?? [];
  const mark = value.search(/[?#]/);
  if (mark >= 0 && mark < start) return value.slice(mark + 1) || undefined;
  // This is either an odd password or a query with an `@`, so both count.
  if (/[?#\s]/.test(value.slice(start, end))) return value.slice(start);
  return (mark >= 0 && value.slice(mark + 1)) || undefined;
}

/** Whether a text may be or hold a password. The name of a Secret or of a header does not. */
export function mayHoldSecret(path: Path, text: string): boolean {
  return (
    (path.some((key) => SECRET_FIELDS.has(key)) && path.at(-1) !== "name") ||
    isFreeText(path, text) ||
    queryOf(path, text) !== undefined ||
    urlLogins(text).length > 0 ||
    text.search(URL_CREDENTIAL) >= 0
  );
}
