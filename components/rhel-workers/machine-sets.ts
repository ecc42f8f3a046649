// The resources that stand for the clones: one MachineSet each, and their guard.
import * as pulumi from "@pulumi/pulumi";
import type { ClusterIdentity } from "../platform/kube/cluster-identity.ts";
import { DynamicResource } from "../platform/pulumi/dynamic-resource.ts";
import { failOn } from "../platform/errors.ts";
import { kubernetesProvider } from "../platform/pulumi/kubernetes-provider.ts";
import type { Scope } from "../platform/pulumi/scope.ts";
import { knownValue } from "../platform/pulumi/sdk-internals.ts";
import { type Common, manifestOf } from "./clone.ts";
import { GUARD } from "./guard.ts";
import type { Clone, Plan } from "./plan.ts";
import type { Spec } from "./config/resolve.ts";

// Deleting a set drains its Nodes, which the provider's own 10 minutes often do not cover.
const DELETE_TIMEOUT = "45m";

/** Gives the guard, which comes after every clone, and whether the engine has applied them all. */
export async function declareClones(
  scope: Scope,
  spec: Spec,
  { clones, retired }: Plan,
  common: Common & { identity: ClusterIdentity; memory: pulumi.Resource },
): Promise<{ guard: pulumi.Resource; applied: boolean }> {
  const { apiextensions } = await import("@pulumi/kubernetes");
  // The plan has refused any set that is someone else's, so one that exists is being taken back or adopted.
  const provider = await kubernetesProvider(scope, spec.cluster, { upsert: true });
  const declared = clones.map((clone) => {
    const manifest = manifestOf(clone, spec, common);
    const set = new apiextensions.CustomResource(
      scope.childName(clone.name),
      { ...manifest, spec: { ...manifest.spec, template: scope.markSecret(manifest.spec.template) } },
      scope.options({
        provider,
        dependsOn: common.memory,
        ignoreChanges: clone.countConfigured ? [] : ["spec.replicas"],
        // The name is fixed, so creating first would delete the replacement.
        deleteBeforeReplace: true,
        customTimeouts: { delete: DELETE_TIMEOUT },
      }),
    );
    return { clone, set };
  });
  const guard = new DynamicResource(scope, "guard", GUARD, {
    cluster: scope.storedCluster(spec.cluster),
    identity: common.identity,
    stack: common.stack,
    sets: Object.fromEntries(declared.map(({ clone, set }) => [clone.name, set.id])),
    retired: retired.map(({ metadata }) => metadata.name),
    deleteJoined: spec.deleteJoined,
  });
  const ids = await knownValue(pulumi.all([guard.id, ...declared.map(({ set }) => set.id)]));
  const unheeded = declared.map(async ({ clone, set }) =>
    unheededCount(clone, await knownValue(set.metadata.generation)),
  );
  failOn((await Promise.all(unheeded)).flat());
  return { guard, applied: ids !== undefined && !pulumi.runtime.isDryRun() };
}

/** The engine compares with its state, not the cluster. If it does write a new count, the generation rises. */
function unheededCount({ name, replicas, live }: Clone, generation = Infinity): string[] {
  if (!live || live.spec.replicas === replicas || generation > (live.metadata.generation ?? 0)) return [];
  return [
    `MachineSet ${name} is scaled to ${live.spec.replicas}, rhelWorkers.replicas says ${replicas}, and this run would leave it so. Run \`pulumi up --refresh\` to scale it back, or change the config.`,
  ];
}
