// What KubeVirt's webhook checks between a VM, its instancetype and its preference. A dry run cannot try this,
// since the new revision does not exist yet.
import type { JsonObject } from "../../../platform/json.ts";
import { oneLine } from "../../../platform/text.ts";
import { fromModel, pathLabel, SPEC } from "../../vm/model/model.ts";
import { parseQuantity } from "../../vm/model/quantity.ts";
import { guestCpus, guestMemory } from "../../vm/model/sizes.ts";
import { child, getAt, keysOf, setAt } from "../../vm/model/tree.ts";
import { expand, instancetypeValues, type MatchedSpecs } from "../instancetypes/expand.ts";
import { brokenAdmissionRules } from "./rules.ts";

/** Why KubeVirt would refuse this VM with these specs. */
export function refusalsOf(vm: JsonObject, specs: MatchedSpecs): string[] {
  const expanded = expand(vm, specs);
  return [
    ...conflictsIn(vm, specs).map((path) => `both the VM and the instancetype set ${path}`),
    ...unmetRequirements(expanded, specs).map((need) => `the preference requires ${need}`),
    ...brokenAdmissionRules(setAt(fromModel(expanded), ["spec", "preference"], undefined)),
  ].map((refusal) => oneLine(refusal));
}

function conflictsIn(vm: JsonObject, { instancetype, preference }: MatchedSpecs): string[] {
  if (!instancetype) return [];
  const annotations = child(instancetype, "annotations");
  const differs = (key: string) => {
    const own = getAt(vm, ["spec", "template", "metadata", "annotations", key]);
    return own !== undefined && own !== child(annotations, key);
  };
  return [
    ...instancetypeValues(instancetype, preference)
      .filter(([path, value]) => value !== undefined && getAt(vm, path) && path.at(-1) !== "maxSockets")
      .map(([path]) => pathLabel(path)),
    ...keysOf(annotations)
      .filter(differs)
      .map((key) => `the annotation ${key}`),
  ];
}

function unmetRequirements(expanded: JsonObject, { preference }: MatchedSpecs): string[] {
  const required = (...path: string[]) => getAt(preference, ["requirements", ...path]);
  const [cpus, memory, architecture] = [
    required("cpu", "guest"),
    required("memory", "guest"),
    required("architecture"),
  ];
  return [
    guestCpus(expanded) < Number(cpus) && `${String(cpus)} vCPUs`,
    guestMemory(expanded) < (parseQuantity(memory) ?? 0) && `${String(memory)} of memory`,
    architecture !== undefined &&
      architecture !== (getAt(expanded, [...SPEC, "architecture"]) ?? architecture) &&
      `the architecture ${String(architecture)}`,
  ].filter((need) => need !== false);
}
