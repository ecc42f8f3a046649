import type * as pulumi from "@pulumi/pulumi";
import { orUnknown } from "../../platform/pulumi/component.ts";
import { DynamicResource } from "../../platform/pulumi/dynamic-resource.ts";
import { kubernetesProvider } from "../../platform/pulumi/cluster/kubernetes-provider.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import type { Spec } from "../config/resolve.ts";
import type { Plan } from "../plan/plan.ts";
import type { GuardState } from "./guard.ts";
import type { Memory } from "./load-memory.ts";
import { WatcherObjects } from "./objects.ts";

const GUARD = { name: "WatcherGuard", module: "template-watcher/guard", outputs: ["cluster"] } as const;

export async function declareResources(
  scope: Scope,
  spec: Spec,
  plan: Plan,
  { kept, resource: memory }: Memory,
): Promise<Record<"namespace" | "name", pulumi.Output<string>>> {
  // After a lost state the objects exist. Preflight and the memory have refused any that are not this stack's.
  const provider = await kubernetesProvider(scope, spec.cluster, kept.cluster, { upsert: true });
  const { deployment } = new WatcherObjects(scope, spec, plan, orUnknown(kept.passphrase), {
    provider,
    dependsOn: memory,
  });
  const state = { cluster: scope.storedCluster(spec.cluster), identity: kept.cluster };
  new DynamicResource<GuardState>(scope, "guard", GUARD, state, { dependsOn: deployment });
  return { namespace: deployment.metadata.namespace, name: deployment.metadata.name };
}
