// What a template has renamed since a base: parameters, disks and NICs. None of this depends on a VM.
import { getOrMake } from "../../../../platform/collections.ts";
import { canonical, type JsonObject } from "../../../../platform/json.ts";
import { DISKS, FAMILIES, type Family, SOURCE } from "../../../vm/model/model.ts";
import { getAt, keysOf, leaves, setAt } from "../../../vm/model/tree.ts";
import { references, renameReferences } from "../parameters/substitute.ts";
import type { TemplateVm } from "../template-vm.ts";

/** Pairs each of `from` with the one of `to` that shares a trait with it, if the match is unique both ways. */
export function pairUp(
  from: readonly string[],
  to: readonly string[],
  traitsOfFrom: (item: string) => readonly string[],
  traitsOfTo: (item: string) => readonly string[],
): Map<string, string> {
  const holders = new Map<string, string[]>();
  for (const item of to)
    for (const trait of traitsOfTo(item))
      holders.set(trait, [...(holders.get(trait) ?? []).slice(0, 2), item]);
  const pairs = from.flatMap((item): [string, string][] => {
    const [partner, ...others] = new Set(traitsOfFrom(item).flatMap((trait) => holders.get(trait) ?? []));
    return partner !== undefined && others.length === 0 ? [[item, partner]] : [];
  });
  const byPartner = Map.groupBy(pairs, ([, partner]) => partner);
  return new Map(pairs.filter(([, partner]) => byPartner.get(partner)?.length === 1));
}

/** The base, with its parameters under the names that the template gives them now. */
export function followParameterRenames(base: TemplateVm, template: TemplateVm): TemplateVm {
  const onlyIn = (a: TemplateVm, b: TemplateVm) =>
    Object.keys(a.parameters).filter((name) => !Object.hasOwn(b.parameters, name));
  const gone = onlyIn(base, template);
  const fresh = onlyIn(template, base);
  if (gone.length === 0 || fresh.length === 0) return base;
  const renames = pairUp(gone, fresh, surroundingsIn(base), surroundingsIn(template));
  const parameters = Object.entries(base.parameters).map(([name, parameter]) => [
    renames.get(name) ?? name,
    parameter,
  ]);
  return {
    vm: renameReferences(base.vm, renames) as JsonObject,
    parameters: Object.fromEntries(parameters) as TemplateVm["parameters"],
  };
}

// A parameter is known by where it stands: the field, and the words around it on its line.
function surroundingsIn({ vm, parameters }: TemplateVm): (name: string) => string[] {
  const places = new Map<string, string[]>();
  const blank = new Map(Object.keys(parameters).map((name) => [name, "_"]));
  for (const [path, value] of leaves(vm)) {
    // Memory is the same place in either of its fields.
    const field = path.join().replace(/,\d+/g, "").replace("resources,requests,memory", "memory,guest");
    for (const line of typeof value === "string" ? value.split("\n") : []) {
      references(line).forEach((name, index) => {
        if (!blank.has(name)) return;
        getOrMake(places, name, () => []).push(`${field} ${index} ${String(renameReferences(line, blank))}`);
      });
    }
  }
  return (name) => places.get(name) ?? [];
}

export function entriesOf(model: JsonObject, family: Family): string[] {
  return [...new Set(family.lists.flatMap((list) => keysOf(getAt(model, list))))];
}

/** A trait for `pairUp`: a device's volume source or network. */
export function sourceOf(model: JsonObject, family: Family, key: string): string[] {
  const source = getAt(model, [...family.sources, key, SOURCE]);
  return source === undefined ? [] : [canonical(source)];
}

/** A trait for `pairUp`: the first disk is the one that boots. */
export function bootTrait(model: JsonObject, key: string): string[] {
  return keysOf(getAt(model, DISKS))[0] === key ? ["boot"] : [];
}

/** Files a family's entries under other keys, in the same order. The names inside them stay. */
export function rekey(
  model: JsonObject,
  family: Pick<Family, "lists">,
  keys: ReadonlyMap<string, string>,
): JsonObject {
  if (keys.size === 0) return model;
  return family.lists.reduce((result, list) => {
    const entries = keysOf(getAt(model, list)).map((key) => [
      keys.get(key) ?? key,
      getAt(model, [...list, key]),
    ]);
    return entries.length === 0 ? result : setAt(result, list, Object.fromEntries(entries) as JsonObject);
  }, model);
}

/** The base, with renamed devices filed under the template's keys, so that a rename is not a removal. */
export function followDeviceRenames(base: JsonObject, template: JsonObject): JsonObject {
  const clues = [
    sourceOf,
    (model: JsonObject, family: Family, key: string) => (family.name === "disk" ? bootTrait(model, key) : []),
  ];
  let result = base;
  for (const family of FAMILIES) {
    for (const clue of clues) {
      const old = result;
      const [before = [], after = []] = [old, template].map((model) => entriesOf(model, family));
      const pairs = pairUp(
        before.filter((key) => !after.includes(key)),
        after.filter((key) => !before.includes(key)),
        (key) => clue(old, family, key),
        (key) => clue(template, family, key),
      );
      result = rekey(old, family, pairs);
    }
  }
  return result;
}
