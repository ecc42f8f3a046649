// For a preview that cannot plan: the clones' resources as the state has them, with their content unknown.
import type * as pulumi from "@pulumi/pulumi";
import { orUnknown } from "../../platform/pulumi/component.ts";
import { type DynamicType, redeclared } from "../../platform/pulumi/dynamic-resource.ts";
import { redeclaredProvider } from "../../platform/pulumi/cluster/kubernetes-provider.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { knownValue } from "../../platform/pulumi/sdk-internals.ts";
import { MACHINE_AUTOSCALERS, MACHINE_SETS, NAMESPACE } from "../objects.ts";
import type { CloneTypes } from "./declare-clones.ts";
import { retainedObject } from "./retained-object.ts";

/** Gives the clones' Kubernetes provider. */
export async function redeclareClones(
  scope: Scope,
  memory: Omit<DynamicType<never>, "outputs">,
  types: CloneTypes,
): Promise<pulumi.ProviderResource> {
  redeclared(scope, "memory", { ...memory, outputs: [] });
  redeclared(scope, "cleanup", types.cleanup);
  redeclared(scope, "removal", types.removal);
  const guard = redeclared(scope, "guard", types.guard);
  const provider = await redeclaredProvider(scope);
  const object = (role: string, name: string, type: { apiVersion: string; kind: string }) => {
    const manifest = { ...type, metadata: { name, namespace: NAMESPACE }, spec: orUnknown(undefined) };
    return retainedObject(scope, role, manifest, { provider, ignoreChanges: ["metadata"] });
  };
  for (const name of Object.keys((await knownValue(guard.output("sets"))) ?? {}))
    await object(name, name, { apiVersion: MACHINE_SETS.apiVersion, kind: "MachineSet" });
  for (const name of (await knownValue(guard.output("autoscalers"))) ?? [])
    await object(`${name}-autoscaler`, name, {
      apiVersion: MACHINE_AUTOSCALERS.apiVersion,
      kind: "MachineAutoscaler",
    });
  return provider;
}
