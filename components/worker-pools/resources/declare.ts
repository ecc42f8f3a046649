import * as pulumi from "@pulumi/pulumi";
import { checkDrains } from "../../machine-api/guard/drains.ts";
import { declareClones } from "../../machine-api/resources/declare-clones.ts";
import { orUnknown } from "../../platform/pulumi/component.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { CONFIG_PATH } from "../config/path.ts";
import { countPath, type Spec } from "../config/resolve.ts";
import type { CurrentState } from "../plan/current-state.ts";
import { poolManifest } from "../plan/manifest.ts";
import { type PoolStatuses, unchangedPools, waitForNodes } from "../plan/nodes.ts";
import { describePools } from "../plan/plan-text.ts";
import type { Plan } from "../plan/plan.ts";
import { publishPools } from "../update/standing.ts";
import type { Memory } from "./load-memory.ts";
import { TYPES } from "./types.ts";
import { announceUpdates, declareHealthChecks, declareRollout } from "./updates.ts";

export async function declareResources(
  scope: Scope,
  spec: Spec,
  current: CurrentState,
  plan: Plan,
  memory: Memory,
): Promise<{ pools: pulumi.Output<PoolStatuses> }> {
  await announceUpdates(scope, plan);
  const { guard, applied, declareRemoval } = await declareClones(scope, plan, {
    spec,
    types: TYPES,
    memory,
    manifestOf: (set) => poolManifest(set, plan.owner),
    replicasPathOf: ({ pool }) => countPath(pool, spec.pools[pool]),
    current,
    declareOthers: (opts) => declareHealthChecks(scope, spec, current, plan, opts),
  });
  await declareRollout(scope, spec, plan, memory, applied);

  const pools = applied
    ? await waitForNodes(spec, current, plan, scope.status)
    : unchangedPools(spec, current, plan);
  if (pools && plan.clones.length > 0 && !scope.isPartial) scope.info(describePools(pools, spec));
  if (pools && !scope.isPartial) publishPools(spec, current, plan, pools);
  if (applied) scope.report(await checkDrains(current.api, plan, CONFIG_PATH));
  declareRemoval();
  return { pools: pulumi.all([orUnknown(pools), guard.urn]).apply(([statuses]) => statuses) };
}
