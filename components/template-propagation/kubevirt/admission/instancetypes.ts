// What KubeVirt's webhook checks between a VM, its instancetype and its preference. A dry run cannot try this,
// since the webhook would judge by the VM's old revision. All else is asked of the server: see plan/fleet/dry-run.ts.
import type { JsonObject } from "../../../platform/json.ts";
import { oneLine } from "../../../platform/text.ts";
import { DOMAIN, fromModel, pathLabel, shapeOf, SPEC } from "../../vm/model/model.ts";
import { parseQuantity } from "../../vm/model/quantity.ts";
import { guestCpus, guestMemory } from "../../vm/model/sizes.ts";
import { child, getAt, keysOf, setAt } from "../../vm/model/tree.ts";
import {
  expand,
  instancetypeValues,
  layoutOf,
  type MatchedSpecs,
  OVERRIDING,
  vcpuStep,
} from "../instancetypes/expand.ts";
import { brokenAdmissionRules } from "./rules.ts";

/** Why KubeVirt would refuse this VM with these specs. */
export function refusalsOf(vm: JsonObject, specs: MatchedSpecs): string[] {
  const expanded = expand(vm, specs);
  const vcpus = Number(getAt(specs.instancetype, ["cpu", "guest"]));
  const step = vcpuStep(specs.preference);
  return [
    ...(vcpus % step > 0
      ? [`the preference spreads vCPUs in multiples of ${step}, and ${vcpus} is none`]
      : []),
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
      .filter(([path, value]) => value !== undefined && getAt(vm, path) && !OVERRIDING.test(shapeOf(path)))
      .map(([path]) => pathLabel(path)),
    ...keysOf(annotations)
      .filter(differs)
      .map((key) => `the annotation ${key}`),
  ];
}

function unmetRequirements(expanded: JsonObject, { instancetype, preference }: MatchedSpecs): string[] {
  const required = (...path: string[]) => getAt(preference, ["requirements", ...path]);
  const cpus = required("cpu", "guest");
  const memory = required("memory", "guest");
  const architecture = required("architecture");
  const { uses } = layoutOf(preference);
  return [
    instancetype
      ? Number(getAt(instancetype, ["cpu", "guest"])) < Number(cpus) && `${String(cpus)} vCPUs`
      : vcpusIn(uses, expanded) < Number(cpus) && `${String(cpus)} vCPUs as ${uses.join(" x ")}`,
    guestMemory(expanded) < (parseQuantity(memory) ?? 0) && `${String(memory)} of memory`,
    architecture !== undefined &&
      architecture !== (getAt(expanded, [...SPEC, "architecture"]) ?? architecture) &&
      `the architecture ${String(architecture)}`,
  ].filter((need) => need !== false);
}

/** Without an instancetype, only the preferred parts of the topology count, and one that is left out counts as 0. */
function vcpusIn(parts: string[], model: JsonObject): number {
  const own = (part: string) => Number(getAt(model, [...DOMAIN, "cpu", part]) ?? 0);
  const byDefault = (part: string) => (part === "sockets" ? guestCpus(model) : 1);
  const count = ["sockets", "cores", "threads"].some(own) ? own : byDefault;
  return parts.reduce((product, part) => product * count(part), 1);
}
