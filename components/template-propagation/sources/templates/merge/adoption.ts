// Choosing a base for a VM that has none.
import { sum } from "../../../../platform/collections.ts";
import { canonical, type JsonObject } from "../../../../platform/json.ts";
import { isContainer, isEntryKey } from "../../../vm/model/model.ts";
import { parseQuantity } from "../../../vm/model/quantity.ts";
import { getAt, leaves } from "../../../vm/model/tree.ts";
import { sameParameter } from "../parameters/parameters.ts";
import { fitsPattern } from "../parameters/pattern.ts";
import { substitute } from "../parameters/substitute.ts";
import type { TemplateVm } from "../template-vm.ts";
import type { Candidate } from "../versions.ts";
import type { AlignedVm, Comparison } from "./comparison.ts";

export function releaseOf(vm: JsonObject): string | undefined {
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
  const version = releaseOf(vm);
  // A version that is a parameter fits any VM.
  const named = candidates.filter(
    ({ templateVm }) => !templateVm.hasSiblings || couldBeNamed(vm, templateVm),
  );
  const ofVersion = named.filter(({ templateVm }) => {
    const own = releaseOf(templateVm.vm);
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
  return fitsPattern(pattern, name);
}

export function bestFit(
  vm: JsonObject,
  templateVms: readonly TemplateVm[],
  comparisonOf: (templateVm: TemplateVm) => Comparison,
): TemplateVm | undefined {
  if (templateVms.length < 2) return templateVms[0];
  const fits = templateVms.map((templateVm) => {
    const comparison = comparisonOf(templateVm);
    const aligned = comparison.align(vm);
    const vagueness = templateVm.hasSiblings ? unexplainedLength(comparison, aligned) : 0;
    return { templateVm, distance: distance(comparison, aligned), vagueness };
  });
  return fits.sort((a, b) => a.distance - b.distance || a.vagueness - b.vagueness)[0]?.templateVm;
}

/** How much of a VM's name is not the Template's own text. `${NAME}-db` explains more of shop-db than `${NAME}`. */
function unexplainedLength({ naming, oldParameters }: Comparison, { before }: AlignedVm): number {
  const own = [...before].filter(
    ([name, value]) => naming.has(name) && !sameParameter(value, oldParameters.get(name)?.value),
  );
  return sum(own.map(([, value]) => value.length));
}

/** How many values differ between a VM and what this version of the Template makes with its defaults. */
function distance(comparison: Comparison, aligned: AlignedVm): number {
  const values = comparison.withDefaults(aligned);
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
  const made = flat(comparison.base, true);
  const live = flat(aligned.live, false);
  return [...new Set([...made.keys(), ...live.keys()])].filter((path) => made.get(path) !== live.get(path))
    .length;
}
