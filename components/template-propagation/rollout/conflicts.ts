// Others write VMs too. Each write names the version that it was worked out for, and is tried only so often.
import { ShiftyardError } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { Annotations } from "../vm/annotations.ts";

export const MAX_CONFLICTS = 10;

export interface VmPatch {
  metadata: { annotations: Annotations; resourceVersion: string | undefined };
}

/** The patch with these annotations added, which the server refuses once the VM has another version. */
export function forVersionOf(vm: KubeObject, patch: JsonObject = {}, added: Annotations = {}): VmPatch {
  const metadata = patch.metadata as Partial<VmPatch["metadata"]> | undefined;
  const annotations = { ...metadata?.annotations, ...added };
  return { ...patch, metadata: { ...metadata, annotations, resourceVersion: vm.metadata.resourceVersion } };
}

export function tooManyConflicts(attempt: string): ShiftyardError {
  return new ShiftyardError(
    `it was changed by someone else ${MAX_CONFLICTS} times while Shiftyard tried to ${attempt}`,
  );
}
