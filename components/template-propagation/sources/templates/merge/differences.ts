// The three-way comparison: where has the template changed since the base, and what has the VM there?
import { isObject, type Json, type JsonObject } from "../../../../platform/json.ts";
import type { Change, Move } from "../../../vm/change.ts";
import { equal, sameAt, sameEffect } from "../../../vm/model/equality.ts";
import { deviceAt, isDivisible, isEntryKey, put, shapeOf } from "../../../vm/model/model.ts";
import { child, getAt, type Path, setAt } from "../../../vm/model/tree.ts";
import { type Parameters, parameterUses } from "../parameters/parameters.ts";
import { recover } from "../parameters/recover.ts";
import { references, renameReferences, render, renderedKeys, type Values } from "../parameters/substitute.ts";
import { uncertainParameters, type VmValues } from "../parameters/vm-values.ts";
import type { AlignedVm, Comparison } from "./comparison.ts";
import { withInferredMatchers } from "./inferred.ts";
import type { OwnerFields } from "./owner-fields.ts";

type Value = Json | undefined;

export interface Difference extends Change {
  /** The same place in the next base. It differs from `path` only under a key that holds a parameter. */
  basePath: Path;
  /** The base's and the template's values, unrendered. */
  base: Value;
  template: Value;
  /** The base's value for this VM. */
  renderedBase: Value;
  /** Whether the VM's owner has changed or removed what the base has there. */
  edited: boolean;
  /** Parameters that `desired` needs, and whose values cannot be recovered from the VM. */
  unknown: string[];
  /** Parameters that `desired` needs, and for which the VM's text allows more than one value. */
  unclear: string[];
  /** Whether `desired` takes a parameter's default, though the owner may have given a value that left no trace. */
  assumesDefault?: boolean;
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
  let baseModel = withInferredMatchers(comparison.base, comparison.template, aligned.live);
  let { live } = aligned;
  for (const { from, to } of comparison.moves.filter(mayMove)) {
    const base = getAt(baseModel, from);
    const value = getAt(live, from);
    // A VM that sets both fields does so on purpose, so nothing is moved.
    if (value !== undefined && getAt(live, to) !== undefined) continue;
    baseModel = moved(baseModel, { from, to });
    walk.result.hasNoOpChanges = true;
    if (value === undefined) continue;
    live = moved(live, { from, to });
    const values = { base, template: base, live: value, renderedBase: value, desired: value };
    walk.result.found.push({ path: to, basePath: to, movedFrom: from, ...values, ...UNEDITED });
  }
  walk.visit([], [], baseModel, comparison.template, live);
  return walk.result;
}

const UNEDITED = { edited: false, unknown: [], unclear: [] };

function moved(model: JsonObject, { from, to }: Move): JsonObject {
  return put(setAt(model, to, getAt(model, from)), from, undefined);
}

// KubeVirt fills these in when they are empty, so a value that the base lacks is not the owner's.
export const DEFAULTED = new Set(["architecture", "domain.machine.type"]);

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

  visit(path: Path, basePath: Path, base: Value, template: Value, live: Value): void {
    const { redefined } = this.#comparison;
    const sameText = equal(base, template);
    if (sameText && (redefined.size === 0 || !references(template).some((name) => redefined.has(name))))
      return;
    const isEntry = isEntryKey(path.at(-1) ?? "");
    // What the owner added first is merged as if the base had never gained it. An entry's fields count singly.
    if (
      base !== undefined &&
      live !== undefined &&
      this.#ownerFields.isAdded(path) &&
      (!isEntry || !template)
    ) {
      this.#release(path, live);
      return this.visit(path, basePath, undefined, template, live);
    }
    // An entry that both the template and the owner have added is merged field by field.
    if (!isDivisible(path, base ?? (isEntry ? {} : undefined), template, live))
      return this.#compare(path, basePath, base, template, live, sameText);
    if (base === undefined && isEntry) {
      const values = { base, template, live, renderedBase: base, desired: live };
      this.result.agreed.push({ path, basePath, ...values, ...UNEDITED });
    }

    const { before, after } = this.#aligned;
    const oldKeys = renderedKeys(base, before);
    const newKeys = renderedKeys(template, after);
    for (const key of new Set([...newKeys.keys(), ...oldKeys.keys()])) {
      const oldKey = oldKeys.get(key);
      const newKey = newKeys.get(key);
      const baseKey = newKey ?? this.#keptKey(oldKey ?? key);
      this.visit(
        [...path, key],
        [...basePath, baseKey],
        child(base, oldKey),
        child(template, newKey),
        child(live, key),
      );
    }
  }

  #keptKey(key: string): string {
    return isEntryKey(key) ? key : String(renameReferences(key, this.#comparison.aliases(this.#aligned)));
  }

  #compare(path: Path, basePath: Path, base: Value, template: Value, live: Value, sameText: boolean): void {
    // Parameter values are read from this field alone in two cases: where only a default has changed, and
    // in a volume's source, where a clone still has the name of its original.
    const readsAlone =
      (sameText || shapeOf(path) === "volumes[].source") &&
      !sameAt(path, render(base, this.#aligned.before), live);
    const values = readsAlone ? this.#comparison.valuesAt(base, live, this.#aligned) : this.#aligned;
    const { after } = values.readings[0];
    const renderedBase = comparable(path, render(base, values.before));
    const desired = comparable(path, render(template, after));
    const has = comparable(path, live);
    const key = basePath.slice(-1).filter((each) => !isEntryKey(each));
    const uncertain = uncertainParameters(
      [base ?? null, base === undefined ? [] : key],
      [template ?? null, key],
      values,
    );
    if (uncertain.length === 0 && sameAt(path, renderedBase, desired)) return;
    if (live !== undefined && this.#ownerFields.wouldUndo(path, desired)) return this.#release(path, live);

    const needed = references([template ?? null, key]);
    const dropsChoice = references(base).some(
      (name) =>
        values.readings.some(({ chosen }) => chosen.has(name)) &&
        !needed.includes(name) &&
        !this.#comparison.relocated.has(name),
    );
    const notTheOwners = this.#isNotTheOwners(path, base, live);
    const untouched = notTheOwners || sameEffect(path, has, renderedBase);
    const edited =
      !untouched || (dropsChoice && uncertain.length === 0) || this.#ownerFields.hasAnyIn(path, live);
    const unknown = missing(needed, this.#comparison.newParameters, after);
    const unclear = [...new Set([...uncertain, ...needed.filter((name) => values.unreadable.has(name))])];
    const difference = {
      path,
      basePath,
      base,
      template,
      live,
      renderedBase,
      desired,
      edited,
      unknown,
      unclear,
    };
    // A change that only spells out a default is skipped where the owner has edited the field.
    const onlySpelling = sameEffect(path, renderedBase, desired) || sameEffect(path, has, desired);
    if (
      uncertain.length === 0 &&
      (sameAt(path, has, desired) || (onlySpelling && !sameAt(path, has, renderedBase)))
    ) {
      this.result.hasNoOpChanges = true;
      if (has !== undefined && !notTheOwners && sameAt(path, has, desired))
        this.result.agreed.push(difference);
    } else if (unclear.length === 0) {
      const assumesDefault = needed.some((name) => this.#comparison.assumesDefault(name));
      this.result.found.push({ ...difference, assumesDefault });
    } else if (!untouched && this.#isMadeByHand(difference, values)) {
      this.result.hasNoOpChanges = true;
    } else {
      // No guess is shown, let alone written.
      const certain = new Map([...after].filter(([name]) => !unclear.includes(name)));
      this.result.found.push({ ...difference, desired: render(template, certain) });
    }
  }

  /** The base is about to show that the field is the owner's, so it need not be listed any longer. */
  #release(path: Path, live: Value): void {
    this.#ownerFields.remove(path, live);
    this.result.hasNoOpChanges = true;
  }

  /** Whether the VM has what the template would give for some values. */
  #isMadeByHand({ path, template, live }: Difference, { inPlaceOnly }: VmValues): boolean {
    const { newParameters } = this.#comparison;
    const { readings } = recover(parameterUses(template, newParameters), live, newParameters, (name) =>
      inPlaceOnly.has(name),
    );
    return sameAt(path, render(template, readings[0]), live);
  }

  #isNotTheOwners(path: Path, base: Value, live: Value): boolean {
    const shape = shapeOf(path);
    if (DEFAULTED.has(shape)) return !base;
    if (live === undefined) return false;
    // An entry that no longer matters to its DataVolume, and a device's name after a clone.
    if (shape === "spec.dataVolumeTemplates[]") return base !== undefined;
    return (
      deviceAt(path)?.below.join() === "name" &&
      references(base).some((name) => this.#comparison.naming.has(name))
    );
  }
}

// A MAC belongs to the VM: it is no edit of a NIC, and a NIC that is added gets none from the template.
function comparable(path: Path, value: Value): Value {
  const isNic = isObject(value) && shapeOf(path) === "domain.devices.interfaces[]";
  return isNic ? setAt(value, ["macAddress"], undefined) : (value ?? undefined);
}

function missing(names: string[], parameters: Parameters, values: Values): string[] {
  return [...new Set(names)].filter((name) => parameters.has(name) && !values.has(name));
}
