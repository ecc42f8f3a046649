// Which sets may be the source of a pool, and which one is in each zone.
import {
  architectureOf,
  architectureOfType,
  hasAccelerators,
  whyNotClonable,
  whyNotClonedByDefault,
} from "../../machine-api/clones/eligibility.ts";
import { awsOf, CLUSTER_LABEL, type MachineSet, zoneOf } from "../../machine-api/objects.ts";
import { isClone } from "../../machine-api/ownership.ts";
import { isLeftOut } from "../../machine-api/clones/sources.ts";
import { managedPools, type PoolSpec, type Spec } from "../config/resolve.ts";

export function whyNotSource(
  set: MachineSet,
  spec: Spec,
  matching: readonly string[] | undefined,
): string | undefined {
  const { name } = set.metadata;
  const { sources } = spec;
  if (managedPools(spec).some(([, { adopt }]) => adopt.includes(name))) return "a pool adopts it";
  if (isClone(set)) return "it is a clone itself";
  if (isLeftOut(name, sources) || matching?.includes(name) === false)
    return "workerPools.sources leaves it out";
  const askedFor = matching !== undefined || sources.names.includes(name);
  return whyNotUsable(set) ?? (askedFor ? undefined : whyNotPlain(set));
}

/** Why no pool can be made from this set, whatever the config says. */
export function whyNotUsable(set: MachineSet): string | undefined {
  return whyNotClonable(set) ?? (zoneOf(set.spec) ? undefined : "it has no placement.availabilityZone");
}

/** An empty set counts: the installer makes one for each zone, and a cluster may run on its pools alone. */
function whyNotPlain(set: MachineSet): string | undefined {
  const reason = whyNotClonedByDefault(set, "it is spot");
  if (reason) return reason;
  if (set.spec.template?.spec.taints?.length) return "it has taints";
  return hasAccelerators(awsOf(set)?.instanceType) ? "it is a GPU set" : undefined;
}

/** One source for each zone: by preference of the pool's architecture, and then the installer's own. */
export function sourcesByZone(candidates: readonly MachineSet[], pool: PoolSpec): Map<string, MachineSet> {
  const wanted = pool.instanceType ? architectureOfType(pool.instanceType) : pool.architecture;
  const rank = (set: MachineSet) => 2 * Number(architectureOf(set) === wanted) + Number(isInstallers(set));
  // The last entry for a zone wins.
  const bestLast = candidates.toSorted(
    (a, b) => rank(a) - rank(b) || (a.metadata.name < b.metadata.name ? 1 : -1),
  );
  return new Map(bestLast.map((set) => [zoneOf(set.spec), set]));
}

export function isInstallers({ metadata, spec }: MachineSet): boolean {
  return metadata.name === `${spec.template?.metadata.labels?.[CLUSTER_LABEL]}-worker-${zoneOf(spec)}`;
}
