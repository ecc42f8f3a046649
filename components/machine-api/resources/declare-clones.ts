// The resources that stand for the clones: their cleanup, one MachineSet each, their Node guard, and their removal.
import * as pulumi from "@pulumi/pulumi";
import { failOn } from "../../platform/errors.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";
import { DynamicResource, type DynamicType } from "../../platform/pulumi/dynamic-resource.ts";
import { kubernetesProvider } from "../../platform/pulumi/cluster/kubernetes-provider.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { isProtected, knownValue } from "../../platform/pulumi/sdk-internals.ts";
import { publishUnhealthy } from "../../platform/run-report.ts";
import { autoscalerManifest } from "../clones/autoscaler.ts";
import type { Clone, ClonePlan } from "../clones/clone.ts";
import { settleFieldOwners } from "../clones/field-owners.ts";
import type { Manifest } from "../clones/manifest.ts";
import { declaredClones } from "../guard/inherited.ts";
import { deletionsOf, lowerCountsOf } from "../guard/losses.ts";
import { healthProblemOf } from "../health.ts";
import { awsOf, type Machine, machinesOf } from "../objects.ts";
import type { CleanupState } from "./cleanup.ts";
import type { GuardState } from "./guard.ts";
import type { CloneMemory } from "./memory.ts";
import { cleanupProps, guardProps, removalProps } from "./props.ts";
import type { RemovalState } from "./removal.ts";
import { retainedObject } from "./retained-object.ts";
import { setInputs } from "./set-inputs.ts";

/** The types of one component's dynamic resources. */
export interface CloneTypes {
  cleanup: DynamicType<CleanupState>;
  guard: DynamicType<GuardState>;
  removal: DynamicType<RemovalState>;
}

export interface DeclareOptions<Planned extends Clone> {
  spec: { cluster: ClusterRef; deleteJoined: boolean; reclaim: boolean };
  types: CloneTypes;
  /** The component's memory, which must be stored before any clone is made. */
  memory: { kept: CloneMemory; resource: pulumi.Resource };
  manifestOf(clone: Planned): Manifest;
  /** The config key that gives the clone's count, for messages. */
  replicasPathOf(clone: Planned): string;
  current: { api: KubeApi; machines: readonly Machine[] };
  /** Declares the component's other objects on the cluster. A refused `destroy` leaves them too. */
  declareOthers?(opts: pulumi.CustomResourceOptions): Promise<pulumi.Resource[]>;
}

export interface DeclaredClones {
  /** It comes after every clone. */
  guard: pulumi.Resource;
  /** Whether the engine has applied them all. */
  applied: boolean;
  /** Deletes the retired clones. Call it last, once the others can take their load. */
  declareRemoval: () => void;
}

export async function declareClones<Planned extends Clone>(
  scope: Scope,
  plan: ClonePlan<Planned>,
  options: DeclareOptions<Planned>,
): Promise<DeclaredClones> {
  const { spec, types, memory, current } = options;
  const { cluster: identity, stack } = memory.kept;
  if (isProtected(scope.parent)) failOn(protectedErrors(scope.name, plan));
  await scope.willDelete(deletionsOf(plan, (set) => scope.childName(set)));
  await scope.willDisrupt(lowerCountsOf(plan));
  const machines = plan.clones.flatMap(({ live }) => (live ? machinesOf(live, current.machines) : []));
  publishUnhealthy(machines.flatMap((machine) => healthProblemOf(machine)?.machine ?? []));

  // The plan has refused any set that is someone else's, so one that exists is being taken back or adopted.
  const provider = await kubernetesProvider(scope, spec.cluster, identity, { upsert: true });
  const owner = {
    cluster: scope.storedCluster(spec.cluster),
    identity,
    stack,
    deleteJoined: spec.deleteJoined,
  };
  const dynamic = (role: keyof CloneTypes, props: object, dependsOn: pulumi.Resource[]) =>
    new DynamicResource<never>(
      scope,
      role,
      types[role],
      { ...owner, ...props },
      {
        dependsOn,
        // An old guard that outlasted its successor's run would refuse in every later one.
        deleteBeforeReplace: role === "guard",
      },
    );

  // A set's template is its source's, with the args merged in.
  if (scope.secret) scope.planDependsOn(plan.clones.map(({ record }) => record.template));
  const cleanup = dynamic("cleanup", cleanupProps(plan, memory.kept, spec), [memory.resource]);
  if (!scope.isPreview) await settleFieldOwners(current.api, declaredClones(plan.clones, memory.kept));
  const declared = await Promise.all(
    declaredClones(plan.clones, memory.kept).map(async (clone) => {
      const { name, limits } = clone;
      const manifest = options.manifestOf(clone);
      const { inputs, ignoreChanges } = setInputs(scope, clone, manifest);
      const set = await retainedObject(scope, name, inputs, { provider, dependsOn: cleanup, ignoreChanges });
      const autoscaler =
        limits &&
        (await retainedObject(scope, `${name}-autoscaler`, autoscalerManifest(name, limits, stack), {
          provider,
          dependsOn: set,
        }));
      return { clone, manifest, set, autoscaler };
    }),
  );
  const sets = Object.fromEntries(declared.map(({ clone, set }) => [clone.name, set.id]));
  const autoscalers = declared.flatMap(({ autoscaler }) => autoscaler ?? []);
  const others = (await options.declareOthers?.({ provider, dependsOn: cleanup })) ?? [];
  const guard = dynamic("guard", { ...guardProps(plan, memory.kept), sets }, [
    cleanup,
    ...autoscalers,
    ...others,
  ]);

  const ids = await knownValue(pulumi.all([guard.id, ...Object.values(sets)]));
  const errors = declared.map(async ({ clone, manifest, set }) =>
    missedDriftErrors(
      clone,
      manifest,
      options.replicasPathOf(clone),
      await knownValue(set.metadata.generation),
    ),
  );
  failOn((await Promise.all(errors)).flat());
  const { isPreview } = scope;
  const applied = ids !== undefined && !isPreview;
  // A run that has skipped the new sets keeps the old ones.
  const removal = applied || isPreview ? removalProps(plan) : { retired: [] };
  return { guard, applied, declareRemoval: () => void dynamic("removal", removal, [cleanup]) };
}

/** The engine refuses to drop a protected resource only at the end of a run, by when its set would be gone. */
function protectedErrors(component: string, { retired, released = [] }: ClonePlan): string[] {
  return [...retired, ...released].map(
    ({ metadata }) =>
      `MachineSet ${metadata.name} would leave the stack, but ${component} has the option protect. If you mean that, first run \`pulumi up\` with the old config and without that option.`,
  );
}

/**
 * The engine compares the config with its state, so it misses a count, an AMI or an instance type that was changed on the cluster.
 * Whether it has written the set shows in the set's generation, which then rises.
 */
export function missedDriftErrors(
  { name, replicas, instanceType, live }: Clone,
  manifest: Manifest,
  replicasPath: string,
  generation = Infinity,
): string[] {
  if (!live || generation > (live.metadata.generation ?? 0)) return [];
  const liveAmi = awsOf(live)?.ami?.id;
  const ami = manifest.spec.template.spec.providerSpec.value.ami?.id;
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
  const liveType = awsOf(live)?.instanceType;
  if (instanceType && liveType !== instanceType) {
    errors.push(
      `MachineSet ${name} has the instance type ${liveType} in place of ${instanceType}, and this run would leave it so. Run \`pulumi up --refresh\` to put it back, or set instanceType to ${liveType}.`,
    );
  }
  return errors;
}
