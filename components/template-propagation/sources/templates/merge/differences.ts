// The three-way comparison: where has the template changed since the base, and what has the VM there?
import { isObject, type Json, type JsonObject } from "../../../../platform/json.ts";
import type { Comparison, Move, AlignedVm } from "./comparison.ts";
import { equal, sameAt, sameEffect } from "../../../vm/model/equality.ts";
import { deviceAt, isContainer, isEntryKey, isIndivisible, put, shapeOf } from "../../../vm/model/model.ts";
import type { OwnerFields } from "./owner-fields.ts";
import { type Parameters, parameterUses } from "../parameters/parameters.ts";
import { recover } from "../parameters/recover.ts";
import { uncertainParameters, type VmValues } from "../parameters/vm-values.ts";
import { references, renameReferences, substitute, type Values } from "../parameters/substitute.ts";
import { child, getAt, keysOf, type Path, setAt } from "../../../vm/model/tree.ts";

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
  /** Parameters that `wanted` needs, and for which the VM's text allows more than one value. */
  unclear: string[];
  /** Whether `wanted` takes a parameter's default, though the owner may have given a value that left no trace. */
  assumesDefault?: boolean;
  /** If set, the value stays as it is and only moves here from that path. */
  movedFrom?: Path;
}

export interface Differences {
  found: Difference[];
  /** Whether the template has also changed in places where the VM needs nothing. */
  hasNoOpChanges: boolean;
  /** Where the template has come to say what the VM's owner had set already. */
  agreed: Difference[];
}

/** `mayMove` lets the caller forbid a move, which is then seen as a removal and an addition. */
export function differences(
  comparison: Comparison,
  aligned: AlignedVm,
  mayMove: (move: Move) => boolean,
  ownerFields: OwnerFields,
): Differences {
  const walk = new Walk(comparison, aligned, ownerFields);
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
    const values = { was, now: was, live: value, had: value, wanted: value };
    walk.result.found.push({ path: to, basePath: to, movedFrom: from, ...values, ...UNEDITED });
  }
  walk.visit([], [], base, comparison.template, live);
  return walk.result;
}

const UNEDITED = { edited: false, unknown: [], unclear: [] };

function moved(model: JsonObject, { from, to }: Move): JsonObject {
  return put(setAt(model, to, getAt(model, from)), from, undefined);
}

// KubeVirt fills these in when they are empty, so a value that the base lacks is not the owner's.
const DEFAULTED = new Set(["architecture", "domain.machine.type"]);

class Walk {
  readonly result: Differences = { found: [], hasNoOpChanges: false, agreed: [] };
  readonly #comparison: Comparison;
  readonly #aligned: AlignedVm;
  readonly #ownerFields: OwnerFields;

  constructor(comparison: Comparison, aligned: AlignedVm, ownerFields: OwnerFields) {
    this.#ownerFields = ownerFields;
    this.#comparison = comparison;
    this.#aligned = aligned;
  }

  visit(path: Path, basePath: Path, was: Value, now: Value, live: Value): void {
    const { redefined } = this.#comparison;
    const sameText = equal(was, now);
    if (sameText && (redefined.size === 0 || !references(now).some((name) => redefined.has(name)))) return;
    const isEntry = isEntryKey(path.at(-1) ?? "");
    // What the owner added first is merged as if the base had never gained it. An entry's fields count singly.
    if (was !== undefined && live !== undefined && this.#ownerFields.isAdded(path) && (!isEntry || !now)) {
      this.#release(path, live);
      return this.visit(path, basePath, undefined, now, live);
    }
    if (!divisible(path, was, now, live)) return this.#compare(path, basePath, was, now, live, sameText);
    if (was === undefined && isEntry)
      this.result.agreed.push({ path, basePath, was, now, live, had: was, wanted: live, ...UNEDITED });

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
    const readsAlone =
      (sameText || shapeOf(path) === "volumes[].source") &&
      !sameAt(path, render(was, this.#aligned.before), live);
    const values = readsAlone ? this.#comparison.valuesAt(was, live, this.#aligned) : this.#aligned;
    const { after } = values.readings[0];
    const had = comparable(path, render(was, values.before));
    const wanted = comparable(path, render(now, after));
    const has = comparable(path, live);
    const key = basePath.slice(-1).filter((each) => !isEntryKey(each));
    const uncertain = uncertainParameters(
      [was ?? null, was === undefined ? [] : key],
      [now ?? null, key],
      values,
    );
    if (uncertain.length === 0 && sameAt(path, had, wanted)) return;
    if (live !== undefined && this.#ownerFields.wouldUndo(path, wanted)) return this.#release(path, live);

    const needed = references([now ?? null, key]);
    const dropsChoice = references(was).some(
      (name) =>
        values.readings.some(({ chosen }) => chosen.has(name)) &&
        !needed.includes(name) &&
        !this.#comparison.relocated.has(name),
    );
    const notTheOwners = this.#isNotTheOwners(path, was, live);
    const untouched = notTheOwners || sameEffect(path, has, had);
    const edited =
      !untouched || (dropsChoice && uncertain.length === 0) || this.#ownerFields.hasAnyIn(path, live);
    const unknown = missing(needed, this.#comparison.newParameters, after);
    const unclear = [...new Set([...uncertain, ...needed.filter((name) => values.unreadable.has(name))])];
    const difference = { path, basePath, was, now, live, had, wanted, edited, unknown, unclear };
    // A change that only spells out a default is skipped where the owner has edited the field.
    const onlySpelling = sameEffect(path, had, wanted) || sameEffect(path, has, wanted);
    if (uncertain.length === 0 && (sameAt(path, has, wanted) || (onlySpelling && !sameAt(path, has, had)))) {
      this.result.hasNoOpChanges = true;
      if (has !== undefined && !notTheOwners && sameAt(path, has, wanted))
        this.result.agreed.push(difference);
    } else if (unclear.length === 0) {
      const assumesDefault = needed.some((name) => this.#comparison.assumesDefault(name));
      this.result.found.push({ ...difference, assumesDefault });
    } else if (!untouched && this.#isMadeByHand(difference, values)) {
      this.result.hasNoOpChanges = true;
    } else {
      // No guess is shown, let alone written.
      const certain = new Map([...after].filter(([name]) => !unclear.includes(name)));
      this.result.found.push({ ...difference, wanted: render(now, certain) });
    }
  }

  /** The base is about to show that the field is the owner's, so it need not be listed any longer. */
  #release(path: Path, live: Value): void {
    this.#ownerFields.remove(path, live);
    this.result.hasNoOpChanges = true;
  }

  /** Whether the VM has what the template would give for some values. */
  #isMadeByHand({ path, now, live }: Difference, { inPlaceOnly }: VmValues): boolean {
    const { newParameters } = this.#comparison;
    const { readings } = recover(parameterUses(now, newParameters), live, newParameters, (name) =>
      inPlaceOnly.has(name),
    );
    return sameAt(path, render(now, readings[0]), live);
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

function render(value: Value, values: Values): Value {
  return value === undefined ? value : substitute(value, values);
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
