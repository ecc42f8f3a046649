// Mistakes that leave a Template unable to make any VM. The API server stores a Template's objects unchecked, and
// a merge would read a field that has slipped to the wrong level as the removal of that field.
// The tables follow KubeVirt's schema as of v1.9. Fields that they do not know are left to the server's dry run.
import { isObject, type Json, type JsonObject } from "../../../platform/json.ts";
import { oneLine } from "../../../platform/text.ts";
import { holdsQuantity } from "../../vm/model/equality.ts";
import { DOMAIN, isContainer, pathLabel, SPEC } from "../../vm/model/model.ts";
import { parseQuantity } from "../../vm/model/quantity.ts";
import { getAt, type Path } from "../../vm/model/tree.ts";
import { JSON_REFERENCE, references, substitute } from "./parameters/substitute.ts";
import type { TemplateVm } from "./template-vm.ts";

const DEVICES: Path = [...DOMAIN, "devices"];
const words = (...lines: string[]) => lines.join(" ").split(" ");
const homeOf = (home: Path, ...lines: string[]) => words(...lines).map((field) => [field, home] as const);

/** The one map in which each of these fields can stand, apart from `SECOND_HOMES`. */
const HOMES = new Map([
  ...homeOf(["spec"], "template dataVolumeTemplates instancetype preference updateVolumesStrategy"),
  ...homeOf(
    SPEC,
    "accessCredentials affinity architecture dnsConfig dnsPolicy domain evictionStrategy hostname livenessProbe",
    "networks nodeSelector priorityClassName readinessProbe resourceClaims schedulerName startStrategy subdomain",
    "terminationGracePeriodSeconds tolerations topologySpreadConstraints utilityVolumes volumes",
  ),
  ...homeOf(
    DOMAIN,
    "chassis clock cpu devices features firmware ioThreads ioThreadsPolicy launchSecurity machine memory resources",
  ),
  ...homeOf(
    DEVICES,
    "blockMultiQueue disks filesystems gpus hostDevices inputs interfaces logSerialConsole",
    "networkInterfaceMultiqueue rng sound tpm video watchdog",
  ),
]);
const SECOND_HOMES =
  /^(affinity\..*\.preference|domain\.cpu\.features|spec\.dataVolumeTemplates\[\d+\]\.spec\.(priorityClassName|(pvc|storage)\.resources|.*\.platform\.architecture))$/;

/** Maps whose keys are the user's own words. */
const TEXT_MAPS = new Set(words("labels annotations nodeSelector matchLabels"));
const SIZE_MAPS = new Set(words("requests limits"));
const WHOLE_NUMBERS = new Set(
  words(
    "sockets cores threads maxSockets bootOrder acpiIndex terminationGracePeriodSeconds tolerationSeconds weight",
    "maxSkew initialDelaySeconds periodSeconds timeoutSeconds failureThreshold successThreshold",
  ),
);
const BOOLEANS =
  /^(autoattach\w+|\w+Multi[Qq]ueue|dedicatedCpuPlacement|dedicatedIOThread|isolateEmulatorThread|logSerialConsole|secureBoot|persistent|enabled|read[oO]nly|shareable|optional|hotpluggable)$/;

/** What is wrong with a Template's VM as it is written, once its parameters have their defaults. */
export function shapeErrors(vm: JsonObject, parameters: TemplateVm["parameters"]): string[] {
  const defaults = new Map(
    Object.entries(parameters).flatMap(([name, { value }]) => (value ? [[name, value]] : [])),
  );
  const isOpen = (value: Json) =>
    typeof value === "string" && references(value).some((name) => Object.hasOwn(parameters, name));
  const rendered = substitute({ ...vm, status: null }, defaults);

  function* visit(value: Json, path: Path): Generator<string> {
    const written = getAt(vm, path) ?? value;
    const problem = whyMisplaced(path, rendered) ?? whyWrongType(path, value, written, isOpen(value));
    if (problem) yield `${oneLine(pathLabel(path), 120)} ${problem}`;
    else if (typeof value === "object" && value !== null)
      for (const [key, item] of Object.entries(value))
        if (item !== null) yield* visit(item, [...path, Array.isArray(value) ? `[${key}]` : key]);
  }
  const errors = [...visit(rendered, [])];
  if (errors.length > 0) return errors;
  // The first of these that is no map must be a parameter, which may give all the rest.
  const required = DOMAIN.map((_key, index) => DOMAIN.slice(0, index + 1));
  const missing = required.find((path) => !isObject(getAt(rendered, path)));
  return missing && getAt(rendered, missing) === undefined
    ? [`its VirtualMachine has no ${missing.join(".")}.`]
    : [];
}

function whyMisplaced(path: Path, vm: Json): string | undefined {
  const [field = "", parent = ""] = path.toReversed();
  if (TEXT_MAPS.has(parent) || SIZE_MAPS.has(parent)) return undefined;
  const isSpec = field === "spec" && path.slice(0, 2).join() === "spec,template";
  const home = isSpec && parent === "metadata" ? SPEC.slice(0, -1) : HOMES.get(field);
  // A field that also stands where it belongs has not slipped, and may be one that a later KubeVirt knows.
  if (!home || getAt(vm, [...home, field]) !== undefined || SECOND_HOMES.test(pathLabel(path)))
    return undefined;
  return `belongs directly under ${home.join(".")}. Check its indentation.`;
}

/** `isOpen` says that the value has a parameter without a default, which only a VM's owner can fill in. */
function whyWrongType(path: Path, value: Json, written: Json, isOpen: boolean): string | undefined {
  const [field = "", parent = ""] = path.toReversed();
  if (isOpen && JSON_REFERENCE.test(String(value))) return undefined;
  if (TEXT_MAPS.has(parent))
    return typeof value === "string"
      ? undefined
      : "must be text. Put it in quotes, or check its indentation.";
  if (holdsQuantity(path)) {
    const isValid = isOpen || parseQuantity(value) !== undefined;
    return isValid
      ? undefined
      : `is ${quoted(value)}, which is not a quantity. Write one such as 4Gi or 500m.`;
  }
  if (isContainer(path) && typeof value !== "object")
    return `is ${quoted(value)}, and must be a map or a list.`;
  const isNumber = WHOLE_NUMBERS.has(field) || (field === "port" && path.at(-3) === "ports");
  if (isNumber ? Number.isInteger(value) : !BOOLEANS.test(field) || typeof value === "boolean")
    return undefined;
  const name = typeof written === "string" && /^\$\{(\w+)\}$/.exec(written)?.[1];
  if (name) return `is "\${${name}}", which always gives text. Write "\${{${name}}}".`;
  return `is ${quoted(value)}, and must be ${isNumber ? "a whole number" : "true or false"}, without quotes.`;
}

// A map or a long text may be something else that has slipped here, such as cloud-init with a password.
function quoted(value: Json): string {
  if (typeof value === "object") return "a map or a list";
  return String(value).length > 20 ? "a long text" : oneLine(JSON.stringify(value));
}
