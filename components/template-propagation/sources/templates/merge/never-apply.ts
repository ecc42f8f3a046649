// Changes that no setting lets through: those that only new VMs get, and those that need a person.
import type { JsonObject } from "../../../../platform/json.ts";
import { LINK_KEYS } from "../links.ts";
import type { Comparison, AlignedVm } from "./comparison.ts";
import type { Difference } from "./differences.ts";
import { SIZE_FIELDS } from "../../../decide/holds.ts";
import { deviceAt, isContainer, shapeOf, SOURCE, VOLUMES } from "../../../vm/model/model.ts";
import { references, substitute } from "../parameters/substitute.ts";
import { getAt, keysOf } from "../../../vm/model/tree.ts";

const IDENTITY =
  /^(metadata\.name(space)?|domain\.firmware\.(uuid|serial)|domain\.devices\.interfaces\[\]\.macAddress)$/;
const PERSISTENT = ["dataVolume", "persistentVolumeClaim", "hostDisk"];
const NAME = ["metadata", "name"];

/** Why a change is never made to an existing VM, if so. `template` is `namespace/name`. */
export function whyNewVmsOnly(
  difference: Difference,
  comparison: Comparison,
  live: JsonObject,
  template: string,
): string | undefined {
  const { path, was, now, wanted } = difference;
  const shape = shapeOf(path);
  if (IDENTITY.test(shape)) return "it identifies the VM";
  if (
    path[0] === "metadata" &&
    LINK_KEYS.includes(path[2] ?? "") &&
    !template.split("/").includes(String(wanted))
  ) {
    return "it ties the VM to its Template";
  }
  if (/^(architecture|domain\.machine\.type)$/.test(shape) && wanted === undefined)
    return "KubeVirt would fill in today's default";
  if (getAt(live, ["spec", "instancetype"]) && SIZE_FIELDS.test(shape))
    return "the VM's instancetype sets it";
  if (touchesData(difference, comparison.template, live)) return "an existing disk is not made again";
  const generated = (name: string) =>
    comparison.oldParameters.get(name)?.generated && !comparison.naming.has(name);
  const replaced =
    now !== undefined && references(was).some((name) => generated(name) && !references(now).includes(name));
  return replaced && !isContainer(path) ? "it would replace a generated value" : undefined;
}

function touchesData({ path, was, now }: Difference, template: JsonObject, live: JsonObject): boolean {
  const shape = shapeOf(path);
  const volume = [...VOLUMES, deviceAt(path)?.key ?? ""];
  const holdsData = keysOf(getAt(live, [...volume, SOURCE])).some((kind) => PERSISTENT.includes(kind));
  if (shape === "volumes[].source") return holdsData;
  if (shape !== "spec.dataVolumeTemplates[]") return shape.startsWith("spec.dataVolumeTemplates[].");
  // An entry comes or goes only with its disk. Otherwise it would change whether the disk dies with the VM.
  return (was !== undefined && now !== undefined) || (holdsData && getAt(template, volume) !== undefined);
}

/** Why a change is held whatever `allow` says, if so. */
export function whyNeedsManualChange(
  { path, now, live: has, wanted }: Difference,
  comparison: Comparison,
  aligned: AlignedVm,
): string | undefined {
  const { live } = aligned;
  if (isContainer(path))
    return "it is replaced as a whole, so its parts cannot be checked; change it by hand";
  const shape = shapeOf(path);
  if (shape === "volumes[]" && has === undefined) {
    const taken = keysOf(getAt(live, VOLUMES)).some(
      (key) => getAt(live, [...VOLUMES, key, "name"]) === getAt(wanted, ["name"]),
    );
    if (taken) return "the VM has another disk of that name";
  }
  if (shape === "spec.dataVolumeTemplates[]" && wanted !== undefined) {
    // VM names are unique in a namespace, so a DataVolume's name is too if it uses all the same parameters.
    const pattern = getAt(comparison.base, NAME) ?? "";
    const own = references(getAt(now, NAME));
    const hasAll = references(pattern).length > 0 && references(pattern).every((name) => own.includes(name));
    if (!hasAll) return "VMs would share one DataVolume; put the VM's name parameters in its name";
    if (substitute(pattern, aligned.after) !== getAt(live, NAME))
      return "the VM's name does not fit the template's, so it could get another VM's DataVolume";
  }
  if (
    /^spec\.(instancetype|preference)\b/.test(shape) &&
    getAt(live, [...path.slice(0, 2), "revisionName"])
  ) {
    return "it is frozen until the owner clears its revisionName";
  }
  return undefined;
}

/** Whether a difference is part of a switch to or from an instancetype, half of which leaves a VM with no size. */
export function switchesSizing(found: readonly Difference[]): (difference: Difference) => boolean {
  const isSwitch = ({ path }: Difference) => shapeOf(path) === "spec.instancetype";
  const switching = found.some(isSwitch);
  return (difference) => switching && (isSwitch(difference) || SIZE_FIELDS.test(shapeOf(difference.path)));
}
