// Tells which VMs are alike in all that rules look at. Most of a fleet is, and need not be layered one by one.
import { isObject, type Json, type JsonObject } from "../../../platform/json.ts";
import { isContainer, isEntryKey } from "../../vm/model/model.ts";
import { child, getAt, keysOf, type Path } from "../../vm/model/tree.ts";
import type { CompiledRule } from "./compile.ts";
import { LABELS } from "./matching.ts";
import { EACH } from "./paths.ts";
import type { RecordedField } from "./record.ts";

/**
 * What to look at in a value: all of it, or some of its fields. A map's other keys count where they say what kind
 * of entry it is, or whether it would be empty without a rule's field.
 */
type Outline = "whole" | { below: Map<string, Outline>; keysCount: boolean };

/** Gives a function whose text is the same for VMs with this record on which the rules do the same. */
export function likenessFor(
  rules: readonly CompiledRule[],
  record: readonly RecordedField[],
): (model: JsonObject) => string {
  const terms = rules.flatMap(({ selector }) => selector?.matchExpressions ?? []);
  const paths = [
    ...[...rules.flatMap(({ where, actions }) => [...where, ...actions]), ...record].map(({ path }) => path),
    ...terms.filter(({ values }) => values).map(({ key }) => [...LABELS, key]),
  ];
  const outline = paths.reduce<Outline | undefined>((all, path) => withPath(all, path, 0), undefined);
  // A label such as MTV's `vmID` differs on every VM, and a selector may ask only whether it is there.
  const labels = [...new Set(terms.map(({ key }) => key))].map((key) => [...LABELS, key]);
  return (model) =>
    JSON.stringify([extract(model, outline), labels.map((path) => getAt(model, path) !== undefined)]);
}

function withPath(outline: Outline | undefined, path: Path, depth: number): Outline {
  const step = path[depth];
  if (step === undefined || outline === "whole") return "whole";
  const key = isEntryKey(step) ? EACH : step;
  const node = outline ?? { below: new Map(), keysCount: !isContainer(path.slice(0, depth)) };
  node.below.set(key, withPath(node.below.get(key), path, depth + 1));
  return node;
}

function extract(value: Json | undefined, outline: Outline | undefined): unknown {
  if (outline === "whole" || !isObject(value)) return value;
  const parts = [...(outline?.below ?? [])].map(([key, below]) =>
    key === EACH
      ? keysOf(value).map((entry) => [entry, extract(child(value, entry), below)])
      : extract(child(value, key), below),
  );
  return { parts, keys: outline?.keysCount && keysOf(value) };
}
