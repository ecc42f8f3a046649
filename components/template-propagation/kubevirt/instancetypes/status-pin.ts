import type { Json } from "../../../platform/json.ts";
import { child, getAt } from "../../vm/model/tree.ts";

/**
 * Whether KubeVirt keeps a VM's revision when its `spec.instancetype` or `spec.preference` goes from one value to
 * another. It compares `kind` as text, so even another spelling gets today's object, and leaving it out does not.
 */
export function keepsRevision(from: Json | undefined, to: Json | undefined): boolean {
  const kind = child(to, "kind");
  return child(from, "name") === child(to, "name") && (!kind || kind === child(from, "kind"));
}

/** The revision in `status.instancetypeRef` or `status.preferenceRef`, if it holds for this value in the spec. */
export function pinInStatus(ref: Json | undefined, value: Json | undefined): string | undefined {
  const name = getAt(ref, ["controllerRevisionRef", "name"]);
  return keepsRevision(ref, value) && typeof name === "string" ? name : undefined;
}
