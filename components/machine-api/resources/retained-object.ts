import type { apiextensions } from "@pulumi/kubernetes";
import type * as pulumi from "@pulumi/pulumi";
import type { Scope } from "../../platform/pulumi/scope.ts";

/**
 * An object that the Kubernetes plugin writes and never deletes. To replace it, the engine only forgets it and
 * applies it again. See delete.ts for what does delete it.
 */
export async function retainedObject(
  scope: Scope,
  role: string,
  manifest: apiextensions.CustomResourceArgs,
  opts: pulumi.CustomResourceOptions,
): Promise<apiextensions.CustomResource> {
  const { CustomResource } = (await import("@pulumi/kubernetes")).apiextensions;
  // Only if it deletes first does the engine ask the guard, which knows whether the stored object is retained too.
  const options = scope.options({ ...opts, retainOnDelete: true, deleteBeforeReplace: true });
  return new CustomResource(scope.childName(role), manifest, options);
}
