import { apiextensions } from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { recheckRemovals } from "../../machine-api/guard/recheck.ts";
import { declareClones } from "../../machine-api/resources/declare-clones.ts";
import { orUnknown } from "../../platform/pulumi/component.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { CONFIG_PATH, poolPath } from "../config/path.ts";
import type { Spec } from "../config/resolve.ts";
import { autoscalerManifest } from "../plan/autoscalers.ts";
import type { CurrentState } from "../plan/current-state.ts";
import { poolManifest } from "../plan/manifest.ts";
import { type PoolStatuses, unchangedPools, waitForNodes } from "../plan/nodes.ts";
import { describePools } from "../plan/plan-text.ts";
import type { Plan } from "../plan/plan.ts";
import { CLEANUP } from "./cleanup.ts";
import { GUARD } from "./guard.ts";
import type { Memory } from "./load-memory.ts";

export async function declareResources(
  scope: Scope,
  spec: Spec,
  current: CurrentState,
  plan: Plan,
  memory: Memory,
): Promise<{ pools: pulumi.Output<PoolStatuses> }> {
  const { guard, applied } = await declareClones(scope, plan, {
    cluster: spec.cluster,
    deleteJoined: spec.deleteJoined,
    cleanupType: CLEANUP,
    guardType: GUARD,
    memory,
    manifestOf: (set) => poolManifest(set, plan.owner),
    replicasPathOf: ({ pool }) => `${poolPath(pool)}.replicas`,
    declareAutoscaler: ({ name, limits }, set, provider) =>
      limits &&
      new apiextensions.CustomResource(
        scope.childName(`${name}-autoscaler`),
        autoscalerManifest(name, limits, plan.owner),
        scope.options({ provider, dependsOn: set, deleteBeforeReplace: true }),
      ),
  });

  const pools = applied
    ? await waitForNodes(current.api, spec, plan, scope.status)
    : unchangedPools(spec, current, plan);
  if (pools) scope.info(describePools(pools));
  if (applied) scope.report(await recheckRemovals(current.api, plan, spec, CONFIG_PATH));
  return { pools: pulumi.all([orUnknown(pools), guard.urn]).apply(([statuses]) => statuses) };
}
