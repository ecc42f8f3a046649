// Which MachineSets each pool should have, given the config and the cluster's MachineSets.
import { refuseCopy, sourceRecordOn } from "../../machine-api/clones/annotations.ts";
import { type Clone, cloneName, type ClonePlan } from "../../machine-api/clones/clone.ts";
import { type Architecture, architectureOfType } from "../../machine-api/clones/eligibility.ts";
import { removedNodes } from "../../machine-api/guard/shrink.ts";
import { type MachineSet, type MachineTemplate, NAMESPACE, zoneOf } from "../../machine-api/objects.ts";
import { isOwnedBy } from "../../machine-api/ownership.ts";
import { configuredReplicas } from "../../machine-api/clones/replicas.ts";
import { isLeftOut, recordSource, selectorFor } from "../../machine-api/clones/sources.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { managedPools, type PoolSpec, type Spec } from "../config/resolve.ts";
import type { CurrentState } from "./current-state.ts";
import { chooseImage } from "./image.ts";
import { sourcesByZone, whyNotSource, whyNotUsable } from "./sources.ts";
import { POOL_LABEL, poolTemplate } from "./template.ts";

/** The MachineSet of one pool in one zone. */
export interface PoolSet extends Clone {
  pool: string;
  zone: string;
  /** Unset once the source has been deleted, or has left the zone. */
  source: MachineSet | undefined;
  template: MachineTemplate;
  architecture: Architecture;
}

export interface Plan extends ClonePlan<PoolSet> {
  owner: string;
  released: MachineSet[];
  /** The sets that are not this stack's and are the source of no pool. */
  skipped: { name: string; reason: string | undefined }[];
}

type Cluster = Omit<CurrentState, "api">;
type Draft = Pick<PoolSet, "name" | "record" | "live" | "source">;

export function makePlan(spec: Spec, current: Cluster): Plan {
  const { owner, sets, matching, autoscalers = [] } = current;
  const own = sets.filter((set) => isOwnedBy(set, owner));
  const candidates = sets.filter((set) => !whyNotSource(set, spec, matching));
  const clones = managedPools(spec).flatMap(([name, pool]) => {
    // Only the config retires a set. A source that is deleted, or no longer matches the selector, never does.
    const existing = own
      .filter((set) => poolOf(set) === name)
      .map((set) => existingSet(set, sets, pool))
      .filter(({ record }) => !isLeftOut(record.source, spec.sources));
    const added = [...sourcesByZone(candidates, pool)]
      .filter(
        ([zone, { metadata }]) =>
          !existing.some(({ record }) => zoneOf(record) === zone || record.source === metadata.name),
      )
      .flatMap(([, source]) => newSet(source, name));
    const drafts = [...existing, ...added]
      .filter(({ record }) => pool.zones.length === 0 || pool.zones.includes(zoneOf(record)))
      .toSorted((a, b) => (a.name < b.name ? -1 : 1));
    return withConfig(drafts, name, pool, current);
  });

  const released = own.filter((set) => spec.pools[poolOf(set)]?.release);
  const retired = own.filter((set) => !released.includes(set) && !clones.some(({ live }) => live === set));
  const ownAutoscalers = autoscalers.filter((autoscaler) => isOwnedBy(autoscaler, owner));
  const retiredAutoscalers = ownAutoscalers
    .map(({ metadata }) => metadata.name)
    .filter((name) => !released.some(({ metadata }) => metadata.name === name))
    .filter((name) => !clones.some((clone) => clone.name === name && clone.limits));
  const skipped = sets
    .filter((set) => !own.includes(set) && !clones.some(({ source }) => source === set))
    .map((set) => ({ name: set.metadata.name, reason: whyNotSource(set, spec, matching) }));
  const removed = removedNodes(clones, retired, current);
  return {
    owner,
    clones,
    retired,
    released,
    ownAutoscalers,
    retiredAutoscalers,
    removedNodes: removed,
    skipped,
  };
}

export function setsOf({ clones }: Plan, pool: string): PoolSet[] {
  return clones.filter((clone) => clone.pool === pool);
}

export function poolOf({ metadata: { name, labels } }: MachineSet): string {
  const pool = labels?.[POOL_LABEL];
  if (pool) return pool;
  throw new ShiftyardError(
    `MachineSet ${name} is this stack's, but its label ${POOL_LABEL} is gone. Run \`oc label -n ${NAMESPACE} machineset.machine.openshift.io ${name} ${POOL_LABEL}=POOL\`.`,
  );
}

/** A set follows its source's Machine template for as long as the source exists, but not out of a listed zone. */
function existingSet(live: MachineSet, sets: Cluster["sets"], { zones }: PoolSpec): Draft {
  const stored = sourceRecordOn(live);
  refuseCopy(live.metadata.name, cloneName(stored.source, poolOf(live)));
  const found = sets.find((set) => set.metadata.name === stored.source && !whyNotUsable(set));
  const hasMoved = found && zones.includes(zoneOf(stored)) && zoneOf(found.spec) !== zoneOf(stored);
  const source = hasMoved ? undefined : found;
  const template = source?.spec.template;
  const record = template ? recordSource(stored.source, template, stored.selector) : stored;
  return { name: live.metadata.name, record, live, source };
}

function newSet(source: MachineSet, pool: string): Draft[] {
  const { template } = source.spec;
  const name = cloneName(source.metadata.name, pool);
  if (!template) return [];
  return [
    { name, record: recordSource(source.metadata.name, template, selectorFor(name, template)), source },
  ];
}

function withConfig(drafts: Draft[], name: string, pool: PoolSpec, { releaseImages }: Cluster): PoolSet[] {
  const placed = drafts.map(({ record }) => ({ source: record.source, zone: zoneOf(record) }));
  const spread = (total: number | undefined) => configuredReplicas(placed, { total, bySource: {} });
  const minimums = spread(pool.autoscale?.min);
  const maximums = spread(pool.autoscale?.max);
  const counts = pool.replicas && configuredReplicas(placed, pool.replicas);
  return drafts.map((draft) => {
    const { record, live, source } = draft;
    const template = poolTemplate(record.template, name, pool);
    const { instanceType } = template.spec.providerSpec.value;
    const architecture = architectureOfType(instanceType ?? "");
    const limits = pool.autoscale && {
      min: minimums.get(record.source) ?? 0,
      max: maximums.get(record.source) ?? 0,
    };
    const count = counts?.get(record.source);
    return {
      ...draft,
      ...chooseImage(draft, source, architecture, releaseImages),
      pool: name,
      zone: zoneOf(record),
      template,
      instanceType,
      architecture,
      limits,
      replicas: count ?? live?.spec.replicas ?? limits?.min ?? 1,
      countConfigured: count !== undefined,
    };
  });
}
