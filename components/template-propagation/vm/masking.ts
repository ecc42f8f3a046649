// The fields of a VM that may hold any text, and so a password. No pattern can tell one from other words.
import type { Json } from "../../platform/json.ts";
import type { Path } from "./model/tree.ts";

/** Kernel arguments, a probe's command, and the SMBIOS strings that are used to hand data to a guest. */
const FREE_TEXT_FIELDS = new Set(["kernelArgs", "command", "chassis"]);
/** Annotations whose values are settings, in a form that KubeVirt, the console or Shiftyard lays down. */
const SETTINGS =
  /^(vm\.kubevirt\.io\/|(\w+\.)*template\.kubevirt\.io\/|shiftyard\/(keep|propagate|no-restart)$|k8s\.v1\.cni\.cncf\.io\/networks$)/;
const SWITCH = /^(true|false|\d{0,3})$/i;

/** Whether the value at this path is free text. A map or list never is, though its parts may be. */
export function isFreeText(path: Path, value: Json): boolean {
  if (typeof value === "object" || SWITCH.test(String(value))) return false;
  const at = path.indexOf("annotations");
  return at < 0 ? path.some((key) => FREE_TEXT_FIELDS.has(key)) : !SETTINGS.test(path[at + 1] ?? "");
}
