// A set's manifest as its resource gets it, and the fields of it that are left to the cluster.
import { isObject } from "../../platform/json.ts";
import { orUnknown } from "../../platform/pulumi/component.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import type { Clone } from "../clones/clone.ts";
import type { Manifest } from "../clones/manifest.ts";
import { FIELD_MANAGER, isAppliedByShiftyard } from "../ownership.ts";

const AMI_PATH = "spec.template.spec.providerSpec.value.ami.id";
/** The Kubernetes plugin takes over these managers' fields, and unsets those that it lacks. See also field-owners.ts. */
const ABSORBED_MANAGERS = /^(before-first-apply|pulumi-)/;

export interface SetInputs {
  inputs: Omit<Manifest, "spec"> & { spec: object };
  ignoreChanges: string[];
}

export function setInputs(scope: Scope, clone: Clone, manifest: Manifest): SetInputs {
  const template = scope.isPartial ? orUnknown(undefined) : scope.markSecret(manifest.spec.template);
  const { replicas, ...spec } = manifest.spec;
  const count = countHandling(clone);
  return {
    inputs: { ...manifest, spec: { ...spec, ...(count !== "omit" && { replicas }), template } },
    ignoreChanges: [
      ...(count === "ignore" ? ["spec.replicas"] : []),
      ...(clone.keepsImage && !scope.isPartial ? [AMI_PATH] : []),
    ],
  };
}

/**
 * When the engine replaces a set, an ignored count is applied as the state remembers it, which would remove the
 * Nodes that were added since. So it is ignored only until someone else has changed it, and then left to them.
 */
function countHandling({ countConfigured, live }: Clone): "write" | "ignore" | "omit" {
  if (countConfigured) return "write";
  if (!live || !isAppliedByShiftyard(live)) return "ignore";
  const holders = (live.metadata.managedFields ?? []).flatMap(({ manager = "", operation, fieldsV1 }) => {
    const spec = isObject(fieldsV1) && fieldsV1["f:spec"];
    return isObject(spec) && "f:replicas" in spec ? { manager, operation } : [];
  });
  if (holders.some(({ manager, operation }) => manager === FIELD_MANAGER && operation === "Apply"))
    return "ignore";
  return holders.every(({ manager }) => ABSORBED_MANAGERS.test(manager)) ? "write" : "omit";
}
