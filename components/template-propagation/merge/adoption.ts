// Choosing a base for a VM that has none.
import { canonical, type JsonObject } from "../../platform/json.ts";
import type { TemplateVm } from "../sources/template-vm.ts";
import type { Candidate } from "../sources/versions.ts";
import type { Comparison } from "./comparison.ts";
import { isContainer, isEntryKey } from "./model/model.ts";
import { defaultsOf } from "./parameters/parameters.ts";
import { matchPattern } from "./parameters/pattern.ts";
import { parseQuantity } from "./model/quantity.ts";
import { substitute } from "./parameters/substitute.ts";
import { getAt, leaves } from "./model/tree.ts";

export function versionOf(vm: JsonObject): string | undefined {
  const key = "vm.kubevirt.io/template.version";
  return (getAt(vm, ["metadata", "labels", key]) ?? getAt(vm, ["metadata", "annotations", key]))?.toString();
}

/**
 * The candidate that a VM most likely came from: by its version label, then by fewest differences, then
 * the first. Undefined if none has its version. `madeSinceLastWrite` means that the VM was made after the
 * Template's last edit.
 */
export function chooseBase(
  vm: JsonObject,
  candidates: readonly Candidate[],
  madeSinceLastWrite: boolean,
  comparisonOf: (templateVm: TemplateVm) => Comparison,
): TemplateVm | undefined {
  const version = versionOf(vm);
  // A version that is a parameter fits any VM.
  const named = candidates.filter(
    ({ templateVm }) => !templateVm.hasSiblings || couldBeNamed(vm, templateVm),
  );
  const ofVersion = named.filter(({ templateVm }) => {
    const own = versionOf(templateVm.vm);
    return own === version || own?.includes("${");
  });
  const eligible = ofVersion.length > 0 || version !== undefined ? ofVersion : named;
  const served = eligible.filter((candidate) => candidate.served);
  const pool = madeSinceLastWrite && served.length > 0 ? served : eligible;
  return bestFit(
    vm,
    pool.map(({ templateVm }) => templateVm),
    comparisonOf,
  );
}

function couldBeNamed(vm: JsonObject, templateVm: TemplateVm): boolean {
  const [name = "", pattern = ""] = [vm, templateVm.vm].map((each) =>
    getAt(each, ["metadata", "name"])?.toString(),
  );
  return (
    matchPattern(pattern, name, () => true, [defaultsOf(new Map(Object.entries(templateVm.parameters)))]) !==
    undefined
  );
}

export function bestFit(
  vm: JsonObject,
  templateVms: readonly TemplateVm[],
  comparisonOf: (templateVm: TemplateVm) => Comparison,
): TemplateVm | undefined {
  if (templateVms.length < 2) return templateVms[0];
  const distances = templateVms.map((templateVm) => distance(vm, comparisonOf(templateVm)));
  return templateVms[distances.indexOf(Math.min(...distances))];
}

/** How many values differ between a VM and what this version of the Template makes with its defaults. */
function distance(vm: JsonObject, comparison: Comparison): number {
  const aligned = comparison.align(vm);
  const defaults = [...defaultsOf(comparison.oldParameters)].filter(
    ([name]) => !comparison.identity.has(name),
  );
  const values = new Map([...aligned.before, ...defaults]);
  const flat = (model: JsonObject, rendered: boolean) =>
    new Map(
      [...leaves(model)]
        .filter(([path]) => !isContainer(path))
        .map(([path, leaf]) => {
          const value = rendered ? substitute(leaf, values) : leaf;
          const keys = path.map((key) => (rendered && !isEntryKey(key) ? substitute(key, values) : key));
          return [keys.join(), parseQuantity(value) ?? canonical(value)];
        }),
    );
  const [made, live] = [flat(comparison.base, true), flat(aligned.live, false)];
  return [...new Set([...made.keys(), ...live.keys()])].filter((path) => made.get(path) !== live.get(path))
    .length;
}
