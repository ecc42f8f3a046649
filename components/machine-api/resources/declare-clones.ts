// The resources that stand for the clones: their cleanup, one MachineSet each, and their Node guard.
import * as pulumi from "@pulumi/pulumi";
import type { apiextensions } from "@pulumi/kubernetes";
import { failOn } from "../../platform/errors.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";
import { DynamicResource, type DynamicType } from "../../platform/pulumi/dynamic-resource.ts";
import { kubernetesProvider } from "../../platform/pulumi/kubernetes-provider.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { knownValue } from "../../platform/pulumi/sdk-internals.ts";
import type { Clone, ClonePlan } from "../clones/clone.ts";
import type { Manifest } from "../clones/manifest.ts";
import { declaredClones } from "../guard/inherited.ts";
import { deletionsOf, lowerCountsOf } from "../guard/losses.ts";
import { awsOf } from "../objects.ts";
import { type CleanupState, DELETE_MINUTES } from "./cleanup.ts";
import type { GuardState } from "./guard.ts";
import type { CloneMemory } from "./memory.ts";

const AMI_PATH = "spec.template.spec.providerSpec.value.ami.id";

export interface DeclareOptions<Planned extends Clone> {
  cluster: ClusterRef;
  deleteJoined: boolean;
  cleanupType: DynamicType<CleanupState>;
  guardType: DynamicType<GuardState>;
  /** The component's memory, which must be stored before any clone is made. */
  memory: { kept: CloneMemory; resource: pulumi.Resource };
  manifestOf(clone: Planned): Manifest;
  /** The config key that gives the clone's count, for messages. */
  replicasPathOf(clone: Planned): string;
  /** Declares the clone's MachineAutoscaler, if it has one. */
  declareAutoscaler?(
    clone: Planned,
    set: apiextensions.CustomResource,
    provider: pulumi.ProviderResource,
  ): pulumi.CustomResource | undefined;
}

/** Gives the guard, which comes after every clone, and whether the engine has applied them all. */
export async function declareClones<Planned extends Clone>(
  scope: Scope,
  plan: ClonePlan<Planned>,
  options: DeclareOptions<Planned>,
): Promise<{ guard: pulumi.Resource; applied: boolean }> {
  const { clones, retired, retiredAutoscalers } = plan;
  await scope.willDelete(deletionsOf(plan, (set) => scope.childName(set)));
  await scope.willDisrupt(lowerCountsOf(plan));
  const { apiextensions } = await import("@pulumi/kubernetes");
  const { cluster: identity, stack, hasCleanup, inherited = [] } = options.memory.kept;
  // The plan has refused any set that is someone else's, so one that exists is being taken back or adopted.
  const provider = await kubernetesProvider(scope, options.cluster, identity, { upsert: true });
  const { deleteJoined, memory } = options;
  const guarded = { cluster: scope.storedCluster(options.cluster), identity, stack, deleteJoined };
  const cleanup = hasCleanup
    ? new DynamicResource(
        scope,
        "cleanup",
        options.cleanupType,
        { ...guarded, inherited },
        { dependsOn: memory.resource },
      )
    : undefined;
  const declared = declaredClones(clones, memory.kept).map((clone) => {
    const manifest = options.manifestOf(clone);
    const set = new apiextensions.CustomResource(
      scope.childName(clone.name),
      { ...manifest, spec: { ...manifest.spec, template: scope.markSecret(manifest.spec.template) } },
      scope.options({
        provider,
        dependsOn: cleanup ?? memory.resource,
        deletedWith: cleanup,
        ignoreChanges: [
          ...(clone.countConfigured ? [] : ["spec.replicas"]),
          ...(clone.keepsImage ? [AMI_PATH] : []),
        ],
        // The name is fixed, so creating first would delete the replacement.
        deleteBeforeReplace: true,
        customTimeouts: { delete: `${DELETE_MINUTES}m` },
      }),
    );
    return { clone, manifest, set };
  });
  const autoscalers = declared.flatMap(
    ({ clone, set }) => options.declareAutoscaler?.(clone, set, provider) ?? [],
  );
  const guardProps = {
    ...guarded,
    sets: Object.fromEntries(declared.map(({ clone, set }) => [clone.name, set.id])),
    retired: retired.map(({ metadata }) => metadata.name),
    retiredAutoscalers,
    inherited: memory.kept.inherited,
  };
  const guard = new DynamicResource(scope, "guard", options.guardType, guardProps, {
    dependsOn: autoscalers,
  });
  const ids = await knownValue(pulumi.all([guard.id, ...declared.map(({ set }) => set.id)]));
  const errors = declared.map(async ({ clone, manifest, set }) =>
    missedDriftErrors(
      clone,
      manifest,
      options.replicasPathOf(clone),
      await knownValue(set.metadata.generation),
    ),
  );
  failOn((await Promise.all(errors)).flat());
  return { guard, applied: ids !== undefined && !pulumi.runtime.isDryRun() };
}

/**
 * The engine compares the config with its state, so it misses a count or an AMI that was changed on the cluster.
 * Whether it has written the set shows in the set's generation, which then rises.
 */
export function missedDriftErrors(
  { name, replicas, live }: Clone,
  manifest: Manifest,
  replicasPath: string,
  generation = Infinity,
): string[] {
  if (!live || generation > (live.metadata.generation ?? 0)) return [];
  const [liveAmi, ami] = [awsOf(live)?.ami?.id, manifest.spec.template.spec.providerSpec.value.ami?.id];
  const errors: string[] = [];
  if (live.spec.replicas !== replicas) {
    errors.push(
      `MachineSet ${name} is scaled to ${live.spec.replicas}, ${replicasPath} says ${replicas}, and this run would leave it so. Run \`pulumi up --refresh\` to scale it back, or change the config.`,
    );
  }
  if (liveAmi !== ami) {
    errors.push(
      `MachineSet ${name} has the AMI ${liveAmi} in place of ${ami}, and this run would leave it so. Run \`pulumi up --refresh\` to put it back. If the cluster's boot image updates rewrote it, turn them off for this set first.`,
    );
  }
  return errors;
}
