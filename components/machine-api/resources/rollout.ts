// Brings the Machines that exist up to date with their sets: in place where that is harmless, and else by replacement.
import { randomUUID } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";
import { describeError, failOn } from "../../platform/errors.ts";
import { sameJson } from "../../platform/json.ts";
import { connectVerified } from "../../platform/kube/cluster-identity.ts";
import { defineProvider, progress } from "../../platform/pulumi/define-provider.ts";
import type { DynamicType } from "../../platform/pulumi/dynamic-resource.ts";
import { nextRevision } from "../../platform/pulumi/revision.ts";
import { cancelled } from "../../platform/pulumi/stopping.ts";
import { clearCapacity } from "../clones/capacity.ts";
import { HEALTH_CHECKS, NAMESPACE, PAUSED_ANNOTATION } from "../objects.ts";
import { readClusterVersion } from "../read.ts";
import { changeInPlace } from "../rollout/in-place.ts";
import type { PoolOrder } from "../rollout/order.ts";
import { Replacement, type RolloutContext } from "../rollout/replace.ts";
import { OWN_MARK } from "../rollout/step.ts";
import type { CloneOwner } from "./owner.ts";

export interface RolloutProps extends Omit<CloneOwner, "deleteJoined"> {
  /** Only the pools that have work. */
  pools: PoolOrder[];
  healthChecks?: RolloutState["healthChecks"];
}

export interface RolloutState {
  revision: number;
  /** By pool: the name of its MachineHealthCheck, for a preview that cannot plan. Unset if no pool has one. */
  healthChecks?: Record<string, string> | undefined;
}

/** `module` names in runtime.cjs the file that calls `defineRollout`. */
export function rolloutType(name: string, module: string): DynamicType<RolloutState> {
  return { name, module, outputs: ["revision", "healthChecks"] };
}

export function defineRollout(report = progress, signal = cancelled): dynamic.ResourceProvider {
  async function roll({
    pools,
    revision,
    healthChecks,
    ...owner
  }: RolloutProps & RolloutState): Promise<RolloutState> {
    if (pools.length === 0) return { revision, healthChecks };
    const api = await connectVerified(owner.cluster, owner.identity);
    const version = (await readClusterVersion(api))?.version;
    const context = { api, stack: owner.stack, version, signal, report };
    // One pool's failure leaves the others to finish.
    const errors = pools.map((pool) => rollPool(pool, context).then(() => [], describeError));
    failOn((await Promise.all(errors)).flat());
    return { revision, healthChecks };
  }
  return defineProvider<RolloutProps, RolloutProps & RolloutState, RolloutState>({
    check: (given, old) => ({ ...given, revision: nextRevision(old?.revision, given.pools.length > 0) }),
    diff: (old, inputs) => ({
      changes:
        old.revision !== inputs.revision || !sameJson(old.healthChecks ?? {}, inputs.healthChecks ?? {}),
    }),
    create: async (inputs) => ({ id: randomUUID(), outputs: await roll(inputs) }),
    update: (_id, _old, inputs) => roll(inputs),
  });
}

async function rollPool(order: PoolOrder, context: RolloutContext): Promise<void> {
  const { api, signal } = context;
  for (const name of order.staleCapacity) await clearCapacity(api, name);
  await changeInPlace(api, order.changes, signal);
  // A health check would delete a new Machine that fails before the rollout has seen why, and so without end.
  await setPaused(order, context, true);
  try {
    await new Replacement(order, context).run();
  } finally {
    await setPaused(order, context, false);
  }
}

/** A pause that someone else has set stays. */
async function setPaused(
  { healthCheck }: PoolOrder,
  { api }: RolloutContext,
  paused: boolean,
): Promise<void> {
  const check = healthCheck && (await api.get(HEALTH_CHECKS, { namespace: NAMESPACE, name: healthCheck }));
  if (!check || (check.metadata.annotations?.[PAUSED_ANNOTATION] ?? OWN_MARK) !== OWN_MARK) return;
  const annotations = { [PAUSED_ANNOTATION]: paused ? OWN_MARK : null };
  await api.patch(HEALTH_CHECKS, check.metadata, { metadata: { annotations } });
}
