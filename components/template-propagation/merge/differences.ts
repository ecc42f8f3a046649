// The three-way comparison: where has the template changed since the base, and what has the VM there?
import { isObject, type Json, type JsonObject } from "../../platform/json.ts";
import type { Comparison, Move, AlignedVm } from "./comparison.ts";
import { equal, sameAt, sameEffect } from "./model/equality.ts";
import { deviceAt, isContainer, isEntryKey, isIndivisible, put, shapeOf } from "./model/model.ts";
import { type Bindings, type Parameters, recover, parameterUses } from "./parameters/parameters.ts";
import { references, renameReferences, substitute, type Values } from "./parameters/substitute.ts";
import { child, getAt, keysOf, type Path, setAt } from "./model/tree.ts";

type Value = Json | undefined;

export interface Difference {
  /** The place in the VM. */
  path: Path;
  /** The same place in the next base. It differs from `path` only under a key that holds a parameter. */
  basePath: Path;
  /** The base's and the template's values, unrendered. */
  was: Value;
  now: Value;
  live: Value;
  /** The base's value for this VM. */
  had: Value;
  /** The template's value for this VM. Undefined removes the field. */
  wanted: Value;
  /** Whether the VM's owner has changed or removed what the base has there. */
  edited: boolean;
  /** Parameters that `wanted` needs, and whose values cannot be recovered from the VM. */
  unknown: string[];
  /** If set, the value stays as it is and only moves here from that path. */
  movedFrom?: Path;
}

export interface Differences {
  found: Difference[];
  /** Whether the template has also changed in places where the VM needs nothing. */
  hasNoOpChanges: boolean;
}

/** `mayMove` lets the caller forbid a move, which is then seen as a removal and an addition. */
export function differences(
  comparison: Comparison,
  aligned: AlignedVm,
  mayMove: (move: Move) => boolean,
): Differences {
  const walk = new Walk(comparison, aligned);
  let { base } = comparison;
  let { live } = aligned;
  for (const { from, to } of comparison.moves.filter(mayMove)) {
    const [was, value] = [getAt(base, from), getAt(live, from)];
    // A VM that sets both fields does so on purpose, so nothing is moved.
    if (value !== undefined && getAt(live, to) !== undefined) continue;
    base = moved(base, { from, to });
    walk.result.hasNoOpChanges = true;
    if (value === undefined) continue;
    live = moved(live, { from, to });
    const common = { was, now: was, live: value, had: value, wanted: value, edited: false, unknown: [] };
    walk.result.found.push({ path: to, basePath: to, movedFrom: from, ...common });
  }
  walk.visit([], [], base, comparison.template, live);
  return walk.result;
}

function moved(model: JsonObject, { from, to }: Move): JsonObject {
  return put(setAt(model, to, getAt(model, from)), from, undefined);
}

// KubeVirt fills these in when they are empty, so a value that the base lacks is not the owner's.
const DEFAULTED = new Set(["architecture", "domain.machine.type"]);

class Walk {
  readonly result: Differences = { found: [], hasNoOpChanges: false };
  readonly #comparison: Comparison;
  readonly #aligned: AlignedVm;

  constructor(comparison: Comparison, aligned: AlignedVm) {
    this.#comparison = comparison;
    this.#aligned = aligned;
  }

  visit(path: Path, basePath: Path, was: Value, now: Value, live: Value): void {
    const { redefined } = this.#comparison;
    const sameText = equal(was, now);
    if (sameText && (redefined.size === 0 || !references(now).some((name) => redefined.has(name)))) return;
    if (!divisible(path, was, now, live)) return this.#compare(path, basePath, was, now, live, sameText);

    const { before, after } = this.#aligned;
    const [oldKeys, newKeys] = [renderedKeys(was, before), renderedKeys(now, after)];
    for (const key of new Set([...newKeys.keys(), ...oldKeys.keys()])) {
      const [oldKey, newKey] = [oldKeys.get(key), newKeys.get(key)];
      const baseKey = newKey ?? this.#keptKey(oldKey ?? key);
      const at = (value: Value, field: string | undefined) =>
        field === undefined ? field : child(value, field);
      this.visit([...path, key], [...basePath, baseKey], at(was, oldKey), at(now, newKey), child(live, key));
    }
  }

  #keptKey(key: string): string {
    return isEntryKey(key) ? key : String(renameReferences(key, this.#comparison.aliases(this.#aligned)));
  }

  #compare(path: Path, basePath: Path, was: Value, now: Value, live: Value, sameText: boolean): void {
    // Parameter values are read from this field alone in two cases: where only a default has changed, and
    // in a volume's source, where a clone still has the name of its original.
    const bindings =
      sameText || shapeOf(path) === "volumes[].source" ? this.#bindingsAt(was, live) : this.#aligned;
    const had = comparable(path, was === undefined ? was : substitute(was, bindings.before));
    const wanted = comparable(path, now === undefined ? now : substitute(now, bindings.after));
    const has = comparable(path, live);
    if (sameAt(path, had, wanted)) return;

    const needed = references([now ?? null, basePath.slice(-1).filter((key) => !isEntryKey(key))]);
    const dropsChoice = references(was).some(
      (name) => bindings.chosen.has(name) && !needed.includes(name) && !this.#comparison.relocated.has(name),
    );
    const untouched = sameEffect(path, has, had) || this.#isNotTheOwners(path, was, live);
    const edited = !untouched || dropsChoice;
    // A change that only spells out a default is skipped where the owner has edited the field.
    const onlySpelling = sameEffect(path, had, wanted) || sameEffect(path, has, wanted);
    if (sameAt(path, has, wanted) || (onlySpelling && !sameAt(path, has, had))) {
      this.result.hasNoOpChanges = true;
      return;
    }
    const unknown = missing(needed, this.#comparison.newParameters, bindings.after);
    this.result.found.push({ path, basePath, was, now, live, had, wanted, edited, unknown });
  }

  #bindingsAt(was: Value, live: Value): Bindings {
    const { oldParameters } = this.#comparison;
    const here = recover(parameterUses(was, oldParameters), live, oldParameters).values;
    return this.#comparison.bind(new Map([...this.#aligned.before, ...here]));
  }

  #isNotTheOwners(path: Path, was: Value, live: Value): boolean {
    const shape = shapeOf(path);
    if (DEFAULTED.has(shape)) return !was;
    if (live === undefined) return false;
    // An entry that no longer matters to its DataVolume, and a device's name after a clone.
    if (shape === "spec.dataVolumeTemplates[]") return was !== undefined;
    return (
      deviceAt(path)?.below.join() === "name" &&
      references(was).some((name) => this.#comparison.naming.has(name))
    );
  }
}

function divisible(path: Path, was: Value, now: Value, live: Value): boolean {
  const mapOrAbsent = (value: Value) => value === undefined || isObject(value);
  if (isContainer(path)) return [was, now, live].every(mapOrAbsent);
  // An entry that both the template and the owner have added is merged field by field.
  const hasBase = isObject(was) || (was === undefined && isEntryKey(path.at(-1) ?? ""));
  return hasBase && isObject(now) && isObject(live) && !isIndivisible(path);
}

// A MAC belongs to the VM: it is no edit of a NIC, and a NIC that is added gets none from the template.
function comparable(path: Path, value: Value): Value {
  const isNic = isObject(value) && shapeOf(path) === "domain.devices.interfaces[]";
  return isNic ? setAt(value, ["macAddress"], undefined) : (value ?? undefined);
}

function renderKey(key: string, values: Values): string {
  return isEntryKey(key) ? key : String(substitute(key, values));
}

function renderedKeys(map: Value, values: Values): Map<string, string> {
  return new Map(keysOf(map).map((key) => [renderKey(key, values), key]));
}

function missing(names: string[], parameters: Parameters, values: Values): string[] {
  return [...new Set(names)].filter((name) => parameters.has(name) && !values.has(name));
}
