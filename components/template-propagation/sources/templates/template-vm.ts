import { isObject, type Json, type JsonObject } from "../../../platform/json.ts";
import type { Template } from "../../config/template-documents.ts";
import { LAST_RESTORE_ANNOTATION, PROPAGATE_MARK, VM_RECORDS } from "../../vm/annotations.ts";
import { isVirtualMachine } from "../../vm/kinds.ts";
import { DISKS, DOMAIN, isContainer, VOLUMES } from "../../vm/model/model.ts";
import { mergeableParts } from "../../vm/model/parts.ts";
import { getAt, objectsIn, type Path, samePath, setAt } from "../../vm/model/tree.ts";
import { JSON_REFERENCE, references, TEXT_REFERENCE } from "./parameters/substitute.ts";

/** With no `value`, a parameter is generated or required. */
export interface Parameter {
  value?: string;
  generated?: true;
}

/** What a Template says about one VM: the unrendered object, and the parameters that it uses. */
export interface TemplateVm {
  vm: JsonObject;
  parameters: Record<string, Parameter>;
  /** The names of the Template's other parameters, if it has any. An owner may have given them values too. */
  declaredOnly?: string[] | undefined;
  /** Its Template holds other VMs too, which this one must never be mistaken for. */
  hasSiblings?: true | undefined;
}

/** The parts of a Template that make VMs. */
export type TemplateBody = Pick<Template, "objects" | "labels" | "parameters">;

/** The VMs in a Template; nearly always one. */
export function templateVmsOf(template: TemplateBody): TemplateVm[] {
  const parameters = (template.parameters ?? []).map(
    ({ name, value, generate, required }): [string, Parameter] => [
      name,
      value ? { value } : generate ? { generated: true } : required ? {} : { value: "" },
    ],
  );
  const declared = parameters.map(([name]) => name);
  const vms = (template.objects ?? []).filter(isVirtualMachine);
  return vms.map((object) => {
    let vm = object;
    for (const [key, value] of Object.entries(template.labels ?? {})) {
      // In these labels, both forms of reference give text.
      vm = setAt(vm, ["metadata", "labels", key], value.replace(JSON_REFERENCE, "${$1}"));
    }
    return {
      ...toTemplateVm(vm, Object.fromEntries(parameters), declared),
      ...(vms.length > 1 && { hasSiblings: true }),
    };
  });
}

/** Keeps only what can be propagated, so that a change to anything else is no change. */
export function toTemplateVm(
  object: JsonObject,
  parameters: Record<string, Parameter>,
  declared: readonly string[] = [],
): TemplateVm {
  const namespace = getAt(object, ["metadata", "namespace"]);
  const fixedNamespace = String(namespace).search(TEXT_REFERENCE) < 0;
  const dropped = [...NEVER_STORED, ...(fixedNamespace ? [["metadata", "namespace"]] : [])];
  const vm = tidy(
    dropped.reduce((rest, path) => setAt(rest, path, undefined), joinVolumes(mergeableParts(object))),
    [],
  );
  const used = new Set(references(vm));
  const declaredOnly = [...new Set(declared)].filter((name) => !used.has(name)).sort();
  return {
    // A spec with nothing to propagate is still a spec.
    vm: { ...(isObject(object.spec) && { spec: {} }), ...(isObject(vm) && vm) },
    parameters: Object.fromEntries(Object.entries(parameters).filter(([name]) => used.has(name))),
    ...(declaredOnly.length > 0 && { declaredOnly }),
  };
}

const NEVER_STORED: Path[] = [
  ["spec", "running"],
  ["spec", "runStrategy"],
  ["spec", "instancetype", "revisionName"],
  ["spec", "preference", "revisionName"],
  // A VM that was opted out is never written again, so its Template could not take the mark back.
  ...["labels", "annotations"].map((map) => ["metadata", map, PROPAGATE_MARK]),
  ...[
    ...VM_RECORDS,
    LAST_RESTORE_ANNOTATION,
    "kubevirt.io/latest-observed-api-version",
    "kubevirt.io/storage-observed-api-version",
    "kubemacpool.io/transaction-timestamp",
    "kubectl.kubernetes.io/last-applied-configuration",
  ].map((key) => ["metadata", "annotations", key]),
  ...["kubevirt.io/pci-topology-version", "kubevirt.io/pci-interface-slot-count"].map((key) => [
    "spec",
    "template",
    "metadata",
    "annotations",
    key,
  ]),
];

// Nulls, empty containers and an empty machine type are how Go writes "nothing".
function tidy(value: Json, path: Path): Json | undefined {
  if (value === null || (value === "" && samePath(path, [...DOMAIN, "machine", "type"]))) return undefined;
  if (typeof value !== "object") return value;
  const entries = Object.entries(value).flatMap(([key, item]) => {
    const kept = tidy(item, [...path, key]);
    return kept === undefined ? [] : [[key, kept] as const];
  });
  if (entries.length === 0 && isContainer(path)) return undefined;
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}

// In v1alpha2 a disk pointed to its volume by `volumeName`. Since then the two share a name.
function joinVolumes(vm: JsonObject): JsonObject {
  const disks = objectsIn(getAt(vm, DISKS));
  if (!disks.some((disk) => disk.volumeName)) return vm;
  const volumes = objectsIn(getAt(vm, VOLUMES)).map((volume) => ({
    ...volume,
    name: disks.find((disk) => disk.volumeName === volume.name)?.name ?? volume.name ?? null,
  }));
  return setAt(
    setAt(vm, VOLUMES, volumes),
    DISKS,
    disks.map(({ volumeName, ...disk }) => disk),
  );
}
