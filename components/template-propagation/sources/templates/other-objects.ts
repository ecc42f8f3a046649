// The objects that a Template makes beside its VM. They are not propagated, so an older VM may lack them.
import type { Json } from "../../../platform/json.ts";
import type { LabelSelector } from "../../../platform/kube/label-selector.ts";
import { child, getAt } from "../../vm/model/tree.ts";
import { type KindName, KINDS, type OtherObject, selectorOf } from "../../vm/other-objects.ts";
import { substitute } from "./parameters/substitute.ts";
import type { TemplateBody, TemplateVm } from "./template-vm.ts";

export function otherObjectsOf(
  { objects, parameters }: TemplateBody,
  vms: readonly TemplateVm[],
): OtherObject[] {
  // A parameter that no VM uses cannot be recovered from one, so its default is the best guess.
  const unused = (parameters ?? []).filter(
    ({ name }) => !vms.some((vm) => Object.hasOwn(vm.parameters, name)),
  );
  const defaults = new Map(unused.map(({ name, value }) => [name, value ?? ""]));
  return (objects ?? []).flatMap((object) => {
    const kind = child(object, "kind");
    const name = getAt(object, ["metadata", "name"]);
    if (!isKindName(kind) || typeof name !== "string") return [];
    return [renderOtherObject({ kind, name, selector: selectorOf(kind, child(object, "spec")) }, defaults)];
  });
}

export function renderOtherObject(
  { kind, name, selector }: OtherObject,
  values: ReadonlyMap<string, string>,
): OtherObject {
  return {
    kind,
    name: String(substitute(name, values)),
    selector: selector && (substitute(selector as Json, values) as LabelSelector),
  };
}

function isKindName(kind: Json | undefined): kind is KindName {
  return typeof kind === "string" && Object.hasOwn(KINDS, kind);
}
