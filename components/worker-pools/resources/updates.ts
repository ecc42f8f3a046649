// The resources that look after the Machines which exist: the rollout, and the pools' health checks.
import type { apiextensions } from "@pulumi/kubernetes";
import type * as pulumi from "@pulumi/pulumi";
import { DynamicResource } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { knownValue } from "../../platform/pulumi/sdk-internals.ts";
import type { Spec } from "../config/resolve.ts";
import type { CurrentState } from "../plan/current-state.ts";
import type { Plan } from "../plan/plan.ts";
import { healthCheckManifests } from "../update/health-check.ts";
import { ordersOf } from "../update/plan-update.ts";
import { drainedNodes } from "../update/update-text.ts";
import type { Memory } from "./load-memory.ts";
import { ROLLOUT } from "./rollout.ts";

/** Call this before any set is declared, so that a run which may not drain these Nodes changes nothing. */
export async function announceUpdates(scope: Scope, { updates }: Plan): Promise<void> {
  await scope.willDelete(drainedNodes(updates));
  if (scope.secret) scope.planDependsOn(ordersOf(updates));
}

export async function declareHealthChecks(
  scope: Scope,
  spec: Spec,
  current: CurrentState,
  plan: Plan,
  opts: pulumi.CustomResourceOptions,
): Promise<pulumi.Resource[]> {
  return Promise.all(
    healthCheckManifests(spec, current, plan).map(([pool, manifest]) =>
      declareHealthCheck(scope, pool, manifest, opts),
    ),
  );
}

export async function declareHealthCheck(
  scope: Scope,
  pool: string,
  manifest: apiextensions.CustomResourceArgs,
  opts: pulumi.CustomResourceOptions,
): Promise<pulumi.Resource> {
  const { CustomResource } = (await import("@pulumi/kubernetes")).apiextensions;
  const options = scope.options({ ...opts, deleteBeforeReplace: true });
  return new CustomResource(scope.childName(`${pool}-health-check`), manifest, options);
}

/** Returns once the rollout has finished. A run that has skipped the sets, which are then not `applied`, rolls nothing. */
export async function declareRollout(
  scope: Scope,
  spec: Spec,
  plan: Plan,
  { kept, resource }: Memory,
  applied: boolean,
): Promise<void> {
  const checks = healthCheckManifests(spec, kept, plan).map(
    ([pool, { metadata }]) => [pool, metadata.name] as const,
  );
  const props = {
    cluster: scope.storedCluster(spec.cluster),
    identity: kept.cluster,
    stack: kept.stack,
    pools: applied || scope.isPreview ? ordersOf(plan.updates) : [],
    healthChecks: checks.length > 0 ? Object.fromEntries(checks) : undefined,
  };
  const rollout = new DynamicResource(scope, "rollout", ROLLOUT, props, { dependsOn: resource });
  await knownValue(rollout.output("revision"));
}
