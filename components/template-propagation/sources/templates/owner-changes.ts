// Where a VM differs from its base, apart from what KubeVirt and Shiftyard put on every VM.
import type { Json, JsonObject } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import type { OwnerChange } from "../../vm/change.ts";
import { sameEffect } from "../../vm/model/equality.ts";
import { isDivisible, pathLabel, shapeOf } from "../../vm/model/model.ts";
import { child, keysOf, type Path } from "../../vm/model/tree.ts";
import { Comparison } from "./merge/comparison.ts";
import { valueText } from "./merge/describe.ts";
import { references, render, renderedKeys } from "./parameters/substitute.ts";
import { type TemplateVm, toTemplateVm } from "./template-vm.ts";

type Value = Json | undefined;

/** What KubeVirt or the console fills in where a Template says nothing. */
const FILLED_IN =
  /^(metadata\.namespace|architecture|domain\.machine\.type|domain\.firmware\.(uuid|serial)|domain\.devices\.interfaces\[\]\.macAddress|metadata\.(labels|annotations)\.(shiftyard\/|vm\.kubevirt\.io\/template).*)$/;

export function ownerChanges(
  vm: KubeObject,
  templateVm: TemplateVm,
  comparison = new Comparison(templateVm, templateVm),
): OwnerChange[] {
  const aligned = comparison.align(toTemplateVm(vm as unknown as JsonObject, {}).vm);
  // A parameter that is not at its default was its owner's choice too.
  const values = comparison.withDefaults(aligned);

  function compare(path: Path, base: Value, live: Value): OwnerChange[] {
    if (isDivisible(path, base, live)) {
      const own = renderedKeys(base, values);
      const keys = new Set([...own.keys(), ...keysOf(live)]);
      return [...keys].flatMap((key) => compare([...path, key], child(base, own.get(key)), child(live, key)));
    }
    const renderedBase = render(base, values);
    if (sameEffect(path, renderedBase, live) || (base === undefined && FILLED_IN.test(shapeOf(path))))
      return [];
    const show = (value: Value) => valueText(path, value, references(base), comparison, aligned);
    return [{ path: oneLine(pathLabel(path), 120), from: show(renderedBase), to: show(live) }];
  }
  return compare([], comparison.base, aligned.live);
}
