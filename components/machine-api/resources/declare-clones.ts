// The resources that stand for the clones: one MachineSet each, and their Node guard.
import * as pulumi from "@pulumi/pulumi";
import { failOn } from "../../platform/errors.ts";
import type { ClusterIdentity } from "../../platform/kube/cluster-identity.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";
import { DynamicResource, type DynamicType } from "../../platform/pulumi/dynamic-resource.ts";
import { kubernetesProvider } from "../../platform/pulumi/kubernetes-provider.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { knownValue } from "../../platform/pulumi/sdk-internals.ts";
import type { Clone, ClonePlan } from "../clone.ts";
import type { Manifest } from "../manifest.ts";
import type { GuardState } from "./guard.ts";

// Deleting a set drains its Nodes, which the provider's own 10 minutes often do not cover.
const DELETE_TIMEOUT = "45m";

export interface DeclareOptions {
  configPath: string;
  cluster: ClusterRef;
  identity: ClusterIdentity;
  owner: string;
  deleteJoined: boolean;
  guardType: DynamicType<GuardState>;
  /** The component's memory, which must be stored before any clone is made. */
  memory: pulumi.Resource;
  manifestOf(clone: Clone): Manifest;
}

/** Gives the guard, which comes after every clone, and whether the engine has applied them all. */
export async function declareClones(
  scope: Scope,
  { clones, retired }: ClonePlan,
  options: DeclareOptions,
): Promise<{ guard: pulumi.Resource; applied: boolean }> {
  const { apiextensions } = await import("@pulumi/kubernetes");
  // The plan has refused any set that is someone else's, so one that exists is being taken back or adopted.
  const provider = await kubernetesProvider(scope, options.cluster, { upsert: true });
  const declared = clones.map((clone) => {
    const manifest = options.manifestOf(clone);
    const set = new apiextensions.CustomResource(
      scope.childName(clone.name),
      { ...manifest, spec: { ...manifest.spec, template: scope.markSecret(manifest.spec.template) } },
      scope.options({
        provider,
        dependsOn: options.memory,
        ignoreChanges: clone.countConfigured ? [] : ["spec.replicas"],
        // The name is fixed, so creating first would delete the replacement.
        deleteBeforeReplace: true,
        customTimeouts: { delete: DELETE_TIMEOUT },
      }),
    );
    return { clone, set };
  });
  const guard = new DynamicResource(scope, "guard", options.guardType, {
    cluster: scope.storedCluster(options.cluster),
    identity: options.identity,
    stack: options.owner,
    sets: Object.fromEntries(declared.map(({ clone, set }) => [clone.name, set.id])),
    retired: retired.map(({ metadata }) => metadata.name),
    deleteJoined: options.deleteJoined,
  });
  const ids = await knownValue(pulumi.all([guard.id, ...declared.map(({ set }) => set.id)]));
  const countErrors = declared.map(async ({ clone, set }) =>
    ignoredCountErrors(clone, options.configPath, await knownValue(set.metadata.generation)),
  );
  failOn((await Promise.all(countErrors)).flat());
  return { guard, applied: ids !== undefined && !pulumi.runtime.isDryRun() };
}

/**
 * The engine compares the config with its state, so it misses a count that was changed by hand. Whether it has
 * written the configured count shows in the set's generation, which then rises.
 */
function ignoredCountErrors(
  { name, replicas, live }: Clone,
  configPath: string,
  generation = Infinity,
): string[] {
  if (!live || live.spec.replicas === replicas || generation > (live.metadata.generation ?? 0)) return [];
  return [
    `MachineSet ${name} is scaled to ${live.spec.replicas}, ${configPath}.replicas says ${replicas}, and this run would leave it so. Run \`pulumi up --refresh\` to scale it back, or change the config.`,
  ];
}
