import { ShiftyardError } from "../../../platform/errors.ts";
import type { JsonObject } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { countLeaves, getAt } from "./tree.ts";

const MAX_VM_VALUES = 5000;

/** The parts of a VM that a source can set. */
export function mergeableParts(vm: KubeObject | JsonObject): JsonObject {
  const object = vm as JsonObject;
  const fields = ["name", "namespace", "labels", "annotations"].map((key) => [
    key,
    getAt(object, ["metadata", key]),
  ]);
  return {
    metadata: Object.fromEntries(fields.filter(([, value]) => value)) as JsonObject,
    spec: object.spec ?? {},
  };
}

/** Refuses a VM that is too large to merge quickly. One with 256 disks has about 2,500 values. */
export function refuseOversized(vm: JsonObject): void {
  if (countLeaves(vm) > MAX_VM_VALUES) throw new ShiftyardError(`it has more than ${MAX_VM_VALUES} values`);
}
