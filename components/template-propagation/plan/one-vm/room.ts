// Whether the server has room for a patched VM.
import { sum } from "../../../platform/collections.ts";
import { applyMergePatch, type JsonObject } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { setAt } from "../../vm/model/tree.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";

const ETCD_LIMIT_BYTES = 1536 * 1024;
/** Each leaves some room for what a write adds: the restart mark, and etcd's keys and encryption. */
const MAX_ANNOTATION_BYTES = 256 * 1024 - 128;
const MAX_OBJECT_BYTES = ETCD_LIMIT_BYTES - 1024;

/**
 * Why the server would have no room for the patched VM, if so. A dry run cannot be relied on for this: it tries
 * one VM of a group, and never reaches etcd.
 */
export function whyNoRoom(vm: KubeObject, patch: JsonObject): Reason | undefined {
  const after = patched(vm, patch);
  if (annotationBytes(after) > MAX_ANNOTATION_BYTES) return { kind: "noRoom", for: "annotations" };
  // A VM that is over the limit already shows that this cluster has a higher one.
  if (storedBytes(after) > MAX_OBJECT_BYTES && storedBytes(vm) <= ETCD_LIMIT_BYTES)
    return { kind: "noRoom", for: "object" };
  return undefined;
}

/** How long the value of one more annotation, or a new value for it, may be in the patched VM. */
export function roomFor(annotation: string, vm: KubeObject, patch: JsonObject): number {
  const after = patched(vm, setAt(patch, ["metadata", "annotations", annotation], ""));
  const left = MAX_OBJECT_BYTES - storedBytes(after);
  // Escaping makes a text up to six times as long. A VM that is over the limit shows that there is a higher one.
  const inObject = left < 0 && storedBytes(vm) > ETCD_LIMIT_BYTES ? Infinity : left / 6;
  return Math.min(MAX_ANNOTATION_BYTES - annotationBytes(after), inObject);
}

function annotationBytes({ metadata }: KubeObject): number {
  const texts = Object.entries(metadata.annotations ?? {}).flat();
  return sum(texts.map((text) => Buffer.byteLength(text)));
}

function patched(vm: KubeObject, patch: JsonObject): KubeObject {
  return applyMergePatch(vm as unknown as JsonObject, patch) as unknown as KubeObject;
}

// The server drops managedFields from an object that is too large, and Go writes each of <, > and & in six bytes.
function storedBytes(vm: KubeObject): number {
  const text = JSON.stringify({ ...vm, metadata: { ...vm.metadata, managedFields: undefined } });
  return Buffer.byteLength(text) + 5 * (text.match(/[<>&]/g)?.length ?? 0);
}
