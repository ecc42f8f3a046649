// Changes that no setting lets through: those that only new VMs get, and those that need a person.
import type { JsonObject } from "../../../../platform/json.ts";
import { matcherAt } from "../../../kubevirt/instancetypes/expand.ts";
import { deviceAt, isContainer, shapeOf, SOURCE, VOLUMES } from "../../../vm/model/model.ts";
import { SIZE_FIELDS } from "../../../vm/model/sizes.ts";
import { getAt, keysOf } from "../../../vm/model/tree.ts";
import type { Reason } from "../../../vm/reasons/reasons.ts";
import { LINK_KEYS } from "../links.ts";
import { references, substitute } from "../parameters/substitute.ts";
import type { AlignedVm, Comparison } from "./comparison.ts";
import { DEFAULTED, type Difference } from "./differences.ts";

export const IDENTITY =
  /^(metadata\.name(space)?|domain\.firmware\.(uuid|serial)|domain\.devices\.interfaces\[\]\.macAddress)$/;
const PERSISTENT = ["dataVolume", "persistentVolumeClaim", "hostDisk"];
const NAME = ["metadata", "name"];

/** Why a change is never made to an existing VM, if so. `key` is the Template's `namespace/name`. */
export function whyNewVmsOnly(
  difference: Difference,
  comparison: Comparison,
  live: JsonObject,
  key: string,
): Reason | undefined {
  const { path, base, template, desired } = difference;
  const shape = shapeOf(path);
  if (IDENTITY.test(shape)) return { kind: "identity" };
  if (
    path[0] === "metadata" &&
    LINK_KEYS.includes(path[2] ?? "") &&
    !key.split("/").includes(String(desired))
  ) {
    return { kind: "templateLink" };
  }
  if (DEFAULTED.has(shape) && desired === undefined) return { kind: "kubeVirtDefault" };
  if (getAt(live, ["spec", "instancetype"]) && SIZE_FIELDS.test(shape)) return { kind: "setByInstancetype" };
  const infers = (model: JsonObject) =>
    matcherAt(path) && getAt(model, [...path.slice(0, 2), "inferFromVolume"]);
  if (infers(comparison.base) && infers(comparison.template)) return { kind: "inferredOnce" };
  if (touchesData(difference, comparison.template, live)) return { kind: "existingDisk" };
  const generated = (name: string) =>
    comparison.oldParameters.get(name)?.generated && !comparison.naming.has(name);
  const replaced =
    template !== undefined &&
    references(base).some((name) => generated(name) && !references(template).includes(name));
  return replaced && !isContainer(path) ? { kind: "generatedValue" } : undefined;
}

function touchesData({ path, base, template }: Difference, model: JsonObject, live: JsonObject): boolean {
  const shape = shapeOf(path);
  const volume = [...VOLUMES, deviceAt(path)?.key ?? ""];
  const holdsData = keysOf(getAt(live, [...volume, SOURCE])).some((kind) => PERSISTENT.includes(kind));
  if (shape === "volumes[].source") return holdsData;
  if (shape !== "spec.dataVolumeTemplates[]") return shape.startsWith("spec.dataVolumeTemplates[].");
  // An entry comes or goes only with its disk. Otherwise it would change whether the disk dies with the VM.
  return (base !== undefined && template !== undefined) || (holdsData && getAt(model, volume) !== undefined);
}

/** Why a change is held whatever `allow` says, if so. */
export function whyNeedsPerson(
  { path, template, live: has, desired, unknown, unclear }: Difference,
  comparison: Comparison,
  aligned: AlignedVm,
): Reason | undefined {
  const { live } = aligned;
  if (unknown.length > 0) return { kind: "unknownParameter", names: unknown };
  if (unclear.length > 0) return { kind: "unclearParameter", names: unclear };
  if (isContainer(path)) return { kind: "replacedWhole" };
  const shape = shapeOf(path);
  if (shape === "volumes[]" && has === undefined) {
    const taken = keysOf(getAt(live, VOLUMES)).some(
      (key) => getAt(live, [...VOLUMES, key, "name"]) === getAt(desired, ["name"]),
    );
    if (taken) return { kind: "diskNameTaken" };
  }
  if (shape === "spec.dataVolumeTemplates[]" && desired !== undefined) {
    // VM names are unique in a namespace, so a DataVolume's name is too if it uses all the same parameters.
    const pattern = getAt(comparison.base, NAME) ?? "";
    const own = references(getAt(template, NAME));
    const hasAll = references(pattern).length > 0 && references(pattern).every((name) => own.includes(name));
    if (!hasAll) return { kind: "sharedDataVolume" };
    if (substitute(pattern, aligned.after) !== getAt(live, NAME)) return { kind: "foreignDataVolume" };
  }
  if (
    /^spec\.(instancetype|preference)\b/.test(shape) &&
    getAt(live, [...path.slice(0, 2), "revisionName"])
  ) {
    return { kind: "frozenByRevision" };
  }
  return undefined;
}
