// Choosing a base for a VM that has none.
import { canonical, type JsonObject } from "../../platform/json.ts";
import type { Blueprint } from "../sources/template-vm.ts";
import type { Comparison } from "./comparison.ts";
import { isContainer, isEntryKey } from "./model/model.ts";
import { defaultsOf } from "./parameters/parameters.ts";
import { matchPattern } from "./parameters/pattern.ts";
import { parseQuantity } from "./model/quantity.ts";
import { substitute } from "./parameters/substitute.ts";
import { getAt, leaves } from "./model/tree.ts";

export interface Candidate {
  blueprint: Blueprint;
  /** Whether the cluster serves this version now. */
  served: boolean;
}

export function versionOf(vm: JsonObject): string | undefined {
  const key = "vm.kubevirt.io/template.version";
  return (getAt(vm, ["metadata", "labels", key]) ?? getAt(vm, ["metadata", "annotations", key]))?.toString();
}

/**
 * The candidate that a VM most likely came from: by its version label, then by fit, and among equals the
 * first. Undefined if none has its version. `madeSinceLastWrite` means that only the served version existed.
 */
export function chooseBase(
  vm: JsonObject,
  candidates: readonly Candidate[],
  madeSinceLastWrite: boolean,
  comparisonOf: (blueprint: Blueprint) => Comparison,
): Blueprint | undefined {
  const version = versionOf(vm);
  // A version that is a parameter fits any VM.
  const named = candidates.filter(({ blueprint }) => !blueprint.hasSiblings || couldBeNamed(vm, blueprint));
  const ofVersion = named.filter(({ blueprint }) => {
    const own = versionOf(blueprint.vm);
    return own === version || own?.includes("${");
  });
  const eligible = ofVersion.length > 0 || version !== undefined ? ofVersion : named;
  const served = eligible.filter((candidate) => candidate.served);
  const pool = madeSinceLastWrite && served.length > 0 ? served : eligible;
  return bestFit(
    vm,
    pool.map(({ blueprint }) => blueprint),
    comparisonOf,
  );
}

function couldBeNamed(vm: JsonObject, blueprint: Blueprint): boolean {
  const [name = "", pattern = ""] = [vm, blueprint.vm].map((each) =>
    getAt(each, ["metadata", "name"])?.toString(),
  );
  return (
    matchPattern(pattern, name, () => true, [defaultsOf(new Map(Object.entries(blueprint.parameters)))]) !==
    undefined
  );
}

export function bestFit(
  vm: JsonObject,
  blueprints: readonly Blueprint[],
  comparisonOf: (blueprint: Blueprint) => Comparison,
): Blueprint | undefined {
  if (blueprints.length < 2) return blueprints[0];
  const misfits = blueprints.map((blueprint) => misfit(vm, comparisonOf(blueprint)));
  return blueprints[misfits.indexOf(Math.min(...misfits))];
}

/** How many values differ between a VM and what the blueprint would make with its defaults. */
function misfit(vm: JsonObject, comparison: Comparison): number {
  const subject = comparison.subject(vm);
  const defaults = [...defaultsOf(comparison.oldParameters)].filter(
    ([name]) => !comparison.identity.has(name),
  );
  const values = new Map([...subject.before, ...defaults]);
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
  const [made, live] = [flat(comparison.base, true), flat(subject.live, false)];
  return [...new Set([...made.keys(), ...live.keys()])].filter((path) => made.get(path) !== live.get(path))
    .length;
}
