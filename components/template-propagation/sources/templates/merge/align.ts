// Matches a VM's disks and NICs to the template's. Names alone are not enough: they hold parameters,
// clones and restored VMs carry the names of their originals, and owners rename things.
import { canonical, type JsonObject } from "../../../../platform/json.ts";
import { equal } from "../../../vm/model/equality.ts";
import {
  DATA_VOLUMES,
  entryKey,
  entryName,
  FAMILIES,
  type Family,
  IDENTITIES,
  SOURCE,
  VOLUMES,
} from "../../../vm/model/model.ts";
import { fitsPattern } from "../parameters/pattern.ts";
import { bootTrait, entriesOf, pairUp, rekey, sourceOf } from "./renames.ts";
import { references, substitute, type Values } from "../parameters/substitute.ts";
import { getAt, keysOf, type Path } from "../../../vm/model/tree.ts";

type Traits = (key: string) => string[];

/** The live model, with its devices filed under the keys that the base and the template use. */
export function alignDevices(
  live: JsonObject,
  base: JsonObject,
  template: JsonObject,
  values: Values,
): JsonObject {
  const aligned = FAMILIES.reduce(
    (result, family) => rekey(result, family, keysFor(family, live, base, template, values)),
    live,
  );
  return [...IDENTITIES.keys()].reduce(
    (result, list) => rekey(result, { lists: [list] }, parameterKeys(list, live, [base, template], values)),
    aligned,
  );
}

/** An entry such as a toleration may have a parameter in the fields that identify it. */
function parameterKeys(
  list: Path,
  live: JsonObject,
  models: JsonObject[],
  values: Values,
): Map<string, string> {
  const known = [...new Set(models.flatMap((model) => keysOf(getAt(model, list))))];
  const keys = new Map<string, string>();
  // The base's keys come first, so that the VM's entry goes with the one that it was made from.
  for (const key of known.filter((each) => references(each).length > 0)) {
    const free = keysOf(getAt(live, list)).filter((each) => !known.includes(each) && !keys.has(each));
    const isFromBase = getAt(models[0], [...list, key]) !== undefined;
    const liveKey =
      free.find((each) => each === substitute(key, values)) ??
      free.find((each) => isFromBase && fitsPattern(entryName(key), entryName(each)));
    if (liveKey) keys.set(liveKey, key);
  }
  return keys;
}

function keysFor(family: Family, live: JsonObject, base: JsonObject, template: JsonObject, values: Values) {
  const nameIn = (model: JsonObject, key: string) =>
    getAt(model, [...family.sources, key, "name"]) ?? entryName(key);
  const byName = (model: JsonObject) => (key: string) => [
    entryKey(String(substitute(nameIn(model, key), values))),
  ];
  const kind = (model: JsonObject, key: string) => keysOf(getAt(model, [...family.sources, key, SOURCE]));
  const renderedSource: Traits = (key) => {
    const source = getAt(base, [...family.sources, key, SOURCE]);
    return source === undefined ? [] : [canonical(substitute(source, values))];
  };
  const itself: Traits = (key) => [key];
  // A clone's disk has the name that the same pattern gave to its original.
  const fitsName = (key: string, liveKey: string) =>
    fitsPattern(String(nameIn(base, key)), entryName(liveKey));
  // An owner's disk that merely has the name of a new one stays theirs, or a revert would remove it.
  const isSameDevice = (key: string, liveKey: string) =>
    family.name === "nic" ||
    entriesOf(base, family).includes(key) ||
    [VOLUMES, DATA_VOLUMES].every((list) =>
      equal(substitute(getAt(template, [...list, key]) ?? {}, values), getAt(live, [...list, liveKey]) ?? {}),
    );
  const clues: [JsonObject, Traits, Traits, typeof fitsName?][] = [
    [base, byName(base), itself],
    [base, renderedSource, (key) => sourceOf(live, family, key)],
    [template, byName(template), itself, isSameDevice],
    [base, (key) => bootTrait(base, key), (key) => bootTrait(live, key), fitsName],
    [base, (key) => kind(base, key), (key) => kind(live, key), fitsName],
  ];

  const liveKeys = entriesOf(live, family);
  const keys = new Map<string, string>();
  for (const [model, traits, liveTraits, plausible = () => true] of clues) {
    const taken = new Set(keys.values());
    const open = entriesOf(model, family).filter((key) => !taken.has(key));
    if (open.length === 0) continue;
    const free = liveKeys.filter((key) => !keys.has(key));
    for (const [key, liveKey] of pairUp(open, free, traits, liveTraits)) {
      if (plausible(key, liveKey)) keys.set(liveKey, key);
    }
  }
  // The owner's own devices get keys that no template can use.
  for (const key of liveKeys) if (!keys.has(key)) keys.set(key, entryKey(`own ${entryName(key)}`));
  return new Map([...keys].filter(([from, to]) => from !== to));
}
