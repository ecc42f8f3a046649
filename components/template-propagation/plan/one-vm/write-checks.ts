// Last checks on a VM's patch: the VM must stay linked to its Template, and the server must have room for it.
import { type JsonObject, sameJson } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { BASE_ANNOTATION } from "../../vm/annotations.ts";
import { applyMergePatch, getAt, setAt } from "../../vm/model/tree.ts";
import { LINK_LABELS, type Linker, linkOf, nameOf, namespaceOf } from "../../sources/templates/links.ts";

/** Each leaves some room for what a write adds: the restart mark, and etcd's keys and encryption. */
const MAX_ANNOTATION_BYTES = 256 * 1024 - 128;
const MAX_OBJECT_BYTES = 1536 * 1024 - 1024;

/**
 * The patch with both link labels, if it would otherwise part the VM from its Template. That happens when it
 * changes the label by which a rule selects the VM, or gives it a successor's name beside the old namespace.
 */
export function withLinkKept(
  vm: KubeObject,
  patch: JsonObject,
  template: string,
  linker: Linker,
): JsonObject | undefined {
  if (!getAt(patch, ["metadata", "labels"])) return undefined;
  const { metadata } = patched(vm, patch);
  const link = linkOf(metadata);
  const halfMoved =
    link?.name !== linkOf(vm.metadata)?.name &&
    (link?.namespace ?? namespaceOf(template)) !== namespaceOf(template);
  const wasLinked = sameJson(linker.resolve(vm.metadata), { template });
  if (!wasLinked || (!halfMoved && sameJson(linker.resolve(metadata), { template }))) return undefined;
  const named = setAt(patch, ["metadata", "labels", LINK_LABELS.name], nameOf(template));
  return setAt(named, ["metadata", "labels", LINK_LABELS.namespace], namespaceOf(template));
}

/**
 * Why the server would have no room for the patched VM, if so. A dry run cannot be relied on for this: it tries
 * one VM of a group, and never reaches etcd.
 */
export function whyNoRoom(vm: KubeObject, patch: JsonObject): string | undefined {
  const after = patched(vm, patch);
  if (annotationBytes(after) > MAX_ANNOTATION_BYTES)
    return `the server has no room for it: with ${BASE_ANNOTATION}, its annotations would exceed 256 KiB. Remove or shorten some`;
  // A VM that is over the limit already shows that this cluster has a higher one.
  if (storedBytes(after) > MAX_OBJECT_BYTES && storedBytes(vm) <= 1536 * 1024)
    return `the server has no room for it: with ${BASE_ANNOTATION}, the VM would exceed etcd's limit of 1.5 MiB. Make it smaller`;
  return undefined;
}

/** How long the value of one more annotation, or a new value for it, may be in the patched VM. */
export function roomFor(annotation: string, vm: KubeObject, patch: JsonObject): number {
  const after = patched(vm, setAt(patch, ["metadata", "annotations", annotation], ""));
  const left = MAX_OBJECT_BYTES - storedBytes(after);
  // Escaping makes a text up to six times as long. A VM that is over the limit shows that there is a higher one.
  const inObject = left < 0 && storedBytes(vm) > 1536 * 1024 ? Infinity : left / 6;
  return Math.min(MAX_ANNOTATION_BYTES - annotationBytes(after), inObject);
}

function annotationBytes({ metadata }: KubeObject): number {
  return Object.entries(metadata.annotations ?? {})
    .flat()
    .reduce((sum, text) => sum + Buffer.byteLength(text), 0);
}

function patched(vm: KubeObject, patch: JsonObject): KubeObject {
  return applyMergePatch(vm as unknown as JsonObject, patch) as unknown as KubeObject;
}

// The server drops managedFields from an object that is too large, and Go writes each of <, > and & in six bytes.
function storedBytes(vm: KubeObject): number {
  const text = JSON.stringify({ ...vm, metadata: { ...vm.metadata, managedFields: undefined } });
  return Buffer.byteLength(text) + 5 * (text.match(/[<>&]/g)?.length ?? 0);
}
