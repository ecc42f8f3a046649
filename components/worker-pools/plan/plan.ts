// Which MachineSets each pool should have, given the config and the cluster's MachineSets.
import { refuseCopy, type SourceRecord, sourceRecordOn } from "../../machine-api/clones/annotations.ts";
import { cloneName, type ClonePlan } from "../../machine-api/clones/clone.ts";
import { architectureOfType } from "../../machine-api/clones/eligibility.ts";
import { removedNodes } from "../../machine-api/guard/shrink.ts";
import {
  type MachineSet,
  type MachineTemplate,
  NAMESPACE,
  type Selector,
  zoneOf,
} from "../../machine-api/objects.ts";
import { isClone, isOwnedBy } from "../../machine-api/ownership.ts";
import { configuredReplicas } from "../../machine-api/clones/replicas.ts";
import { isLeftOut, recordSource, selectorFor } from "../../machine-api/clones/sources.ts";
import { surgeOn } from "../../machine-api/rollout/surge.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { managedPools, type PoolSpec, type Spec } from "../config/resolve.ts";
import { planUpdates, type PoolUpdate } from "../update/plan-update.ts";
import { recordAdopted, refuseBadAdoptions } from "./adoption.ts";
import type { CurrentState } from "./current-state.ts";
import { chooseImage } from "./image.ts";
import type { PoolSet } from "./pool-set.ts";
import { sourcesByZone, whyNotSource, whyNotUsable } from "./sources.ts";
import { POOL_LABEL, poolTemplate } from "./template.ts";

export interface Plan extends ClonePlan<PoolSet> {
  owner: string;
  released: MachineSet[];
  updates: PoolUpdate[];
  /** The sets that are not this stack's and are the source of no pool. */
  skipped: { name: string; reason: string | undefined }[];
}

type Cluster = Omit<CurrentState, "api">;
type Draft = Pick<PoolSet, "name" | "record" | "live" | "source" | "isBeingAdopted">;

export function makePlan(spec: Spec, current: Cluster, now = Date.now()): Plan {
  const { owner, sets, matching, autoscalers = [] } = current;
  const own = sets.filter((set) => isOwnedBy(set, owner));
  refuseBadAdoptions(spec, sets, owner);
  const adopted = managedPools(spec).flatMap(([, { adopt }]) => adopt);
  const isAdopted = ({ metadata }: MachineSet) => adopted.includes(metadata.name);
  const candidates = sets.filter((set) => !whyNotSource(set, spec, matching));
  const clones = managedPools(spec).flatMap(([name, pool]) => {
    if (pool.adopt.length > 0) {
      const drafts = sets
        .filter(({ metadata }) => pool.adopt.includes(metadata.name))
        .flatMap((set) => adoptedSet(set, own.includes(set) && poolOf(set) === name, pool));
      return withConfig(drafts, name, pool, current);
    }
    // Only the config retires a set. A source that is deleted, or no longer matches the selector, never does.
    const existing = own
      .filter((set) => poolOf(set) === name && !sourceRecordOn(set).adopted)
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

  const released = own.filter((set) => spec.pools[poolOf(set)]?.release && !isAdopted(set));
  const retired = own.filter((set) => !released.includes(set) && !clones.some(({ live }) => live === set));
  const ownAutoscalers = autoscalers.filter((autoscaler) => isOwnedBy(autoscaler, owner));
  const retiredAutoscalers = ownAutoscalers
    .map(({ metadata }) => metadata.name)
    .filter((name) => !released.some(({ metadata }) => metadata.name === name))
    .filter((name) => !clones.some((clone) => clone.name === name && clone.limits));
  const skipped = sets
    .filter((set) => !own.includes(set) && !isAdopted(set) && !clones.some(({ source }) => source === set))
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
    updates: planUpdates(spec, current, clones, now),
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
  const found = sets.find(
    (set) => set.metadata.name === stored.source && !whyNotUsable(set) && !isClone(set),
  );
  const hasMoved = found && zones.includes(zoneOf(stored)) && zoneOf(found.spec) !== zoneOf(stored);
  const source = hasMoved ? undefined : found;
  const template = source?.spec.template;
  const record = template ? recordWithKeyPair(stored.source, template, stored.selector) : stored;
  return { name: live.metadata.name, record, live, source };
}

function adoptedSet(live: MachineSet, isInPool: boolean, pool: PoolSpec): Draft[] {
  const { metadata, spec } = live;
  const draft = { name: metadata.name, live, source: undefined };
  const stored = isInPool ? sourceRecordOn(live) : undefined;
  if (stored?.adopted) return [{ ...draft, record: stored }];
  return spec.template
    ? [{ ...draft, record: recordAdopted(live, spec.template, pool), isBeingAdopted: true }]
    : [];
}

function recordWithKeyPair(source: string, template: MachineTemplate, selector: Selector): SourceRecord {
  const record = recordSource(source, template, selector);
  const { keyName } = template.spec.providerSpec.value;
  if (keyName) record.template.spec.providerSpec.value.keyName = keyName;
  return record;
}

function newSet(source: MachineSet, pool: string): Draft[] {
  const { template } = source.spec;
  const name = cloneName(source.metadata.name, pool);
  if (!template) return [];
  return [
    { name, record: recordWithKeyPair(source.metadata.name, template, selectorFor(name, template)), source },
  ];
}

function withConfig(drafts: Draft[], name: string, pool: PoolSpec, { releaseImages }: Cluster): PoolSet[] {
  const placed = drafts.map(({ record }) => ({ source: record.source, zone: zoneOf(record) }));
  const spread = (total: number | undefined) => configuredReplicas(placed, { total, bySource: {} });
  const minimums = spread(pool.autoscale?.min);
  const maximums = spread(pool.autoscale?.max);
  const counts = pool.replicas && configuredReplicas(placed, pool.replicas);
  return drafts.map((draft) => {
    const { record, live } = draft;
    const templates = poolTemplate(record, name, pool);
    const { instanceType, ami } = templates.template.spec.providerSpec.value;
    const architecture = architectureOfType(instanceType ?? "");
    const limits = pool.autoscale && {
      min: minimums.get(record.source) ?? 0,
      max: maximums.get(record.source) ?? 0,
    };
    const surge = surgeOn(live)?.count ?? 0;
    const found = live && live.spec.replicas - surge;
    // The autoscaler never brings a set back that is outside its limits.
    const allowed = limits && found !== undefined ? Math.min(Math.max(found, limits.min), limits.max) : found;
    const count = counts?.get(record.source) ?? (allowed === found ? undefined : allowed);
    return {
      ...draft,
      ...templates,
      ...chooseImage(draft, ami, architecture, releaseImages),
      pool: name,
      zone: zoneOf(record),
      instanceType,
      architecture,
      limits,
      surge,
      // With the surge in it, applying the set never undoes a rollout's step.
      replicas: Math.max(0, (count ?? found ?? limits?.min ?? 1) + surge),
      countConfigured: count !== undefined,
      keepsDeletePolicy: record.adopted === true && !pool.replicas && !pool.autoscale,
    };
  });
}
