// The MachineHealthCheck of a pool with `autoRepair`.
import { sum } from "../../platform/collections.ts";
import { ownMetadata } from "../../machine-api/clones/manifest.ts";
import { declaredClones } from "../../machine-api/guard/inherited.ts";
import { HEALTH_CHECKS, NAMESPACE, SET_LABEL } from "../../machine-api/objects.ts";
import { ownerLabel } from "../../machine-api/ownership.ts";
import type { Spec } from "../config/resolve.ts";
import type { CurrentState } from "../plan/current-state.ts";
import type { PoolSet } from "../plan/pool-set.ts";

/** Longer than a Node takes to reboot into a new MachineConfig. */
const UNREADY_FOR = "15m";

export interface HealthCheckManifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace: string; annotations: Record<string, string> };
  spec: object;
}

export function healthCheckName(pool: string, owner: string): string {
  return `shiftyard-${pool}-${ownerLabel(owner).slice(0, 8)}`;
}

/** Each with its pool's name. */
export function healthCheckManifests(
  spec: Spec,
  memory: Pick<CurrentState, "inherited">,
  { clones, owner }: { clones: readonly PoolSet[]; owner: string },
): [pool: string, manifest: HealthCheckManifest][] {
  return [...Map.groupBy(declaredClones(clones, memory), ({ pool }) => pool)]
    .filter(([pool]) => spec.pools[pool]?.autoRepair)
    .map(([pool, sets]) => [
      pool,
      manifestOf(healthCheckName(pool, owner), owner, sets, spec.timeouts.nodesMinutes),
    ]);
}

function manifestOf(
  name: string,
  owner: string,
  sets: readonly PoolSet[],
  nodesMinutes: number,
): HealthCheckManifest {
  const values = sets.map((set) => set.template.metadata.labels?.[SET_LABEL] ?? set.name);
  const size = sum(sets.map(({ limits, replicas, surge }) => limits?.max ?? replicas - surge));
  return {
    apiVersion: HEALTH_CHECKS.apiVersion,
    kind: "MachineHealthCheck",
    metadata: { name, namespace: NAMESPACE, annotations: ownMetadata(name, owner).annotations },
    spec: {
      selector: { matchExpressions: [{ key: SET_LABEL, operator: "In", values }] },
      unhealthyConditions: ["False", "Unknown"].map((status) => ({
        type: "Ready",
        status,
        timeout: UNREADY_FOR,
      })),
      // A percentage is rounded down, so it would never let a pool of two repair anything.
      maxUnhealthy: size < 3 ? 1 : "40%",
      // `up` gives up first, and can then say what the Machine waits for.
      nodeStartupTimeout: `${Math.ceil(nodesMinutes) + 5}m`,
    },
  };
}
