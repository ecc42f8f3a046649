// Taking over MachineSets that someone else has made.
import type { SourceRecord } from "../../machine-api/clones/annotations.ts";
import { otherManagerOf } from "../../machine-api/clones/sources.ts";
import { type MachineSet, type MachineTemplate, NAMESPACE } from "../../machine-api/objects.ts";
import { isOwnedBy, OWNER_ANNOTATION, OWNER_LABEL } from "../../machine-api/ownership.ts";
import { isSameTaint } from "../../machine-api/rollout/in-place.ts";
import { failOn } from "../../platform/errors.ts";
import { isObject, sameJson } from "../../platform/json.ts";
import { oneLine, someOf } from "../../platform/text.ts";
import { poolPath } from "../config/path.ts";
import { managedPools, type PoolSpec, type Spec } from "../config/resolve.ts";
import { whyNotUsable } from "./sources.ts";
import { POOL_LABEL } from "./template.ts";

const isMark = (key: string) => key.startsWith("shiftyard/");

/** For a set that is not this stack's. */
export function whyNotAdoptable(set: MachineSet): string | undefined {
  const { labels, annotations } = set.metadata;
  if (labels?.[OWNER_LABEL] !== undefined)
    return `it belongs to ${oneLine(annotations?.[OWNER_ANNOTATION] ?? "another stack")}, which must release it first`;
  const manager = otherManagerOf(set);
  return manager ? `another tool manages it, as its ${oneLine(manager)} shows` : whyNotUsable(set);
}

export function refuseBadAdoptions(spec: Spec, sets: readonly MachineSet[], owner: string): void {
  const managed = managedPools(spec);
  const errorsOf = (pool: string, name: string) => {
    const set = sets.find(({ metadata }) => metadata.name === name);
    if (!set) {
      const known = someOf(
        sets.map(({ metadata }) => metadata.name),
        12,
      );
      return [`there is no MachineSet ${name} in ${NAMESPACE}. It has: ${known || "none"}.`];
    }
    if (!isOwnedBy(set, owner)) {
      const reason = whyNotAdoptable(set);
      return reason ? [`${name} cannot be adopted: ${reason}.`] : [];
    }
    const holder = managed.find(([other]) => other !== pool && other === set.metadata.labels?.[POOL_LABEL]);
    return holder?.[1].adopt.length === 0
      ? [`${name} is a set of the pool ${holder[0]}. Release that pool.`]
      : [];
  };
  failOn(
    managed.flatMap(([pool, { adopt }]) =>
      adopt.flatMap((name) => errorsOf(pool, name)).map((error) => `${poolPath(pool)}.adopt: ${error}`),
    ),
  );
}

/** The labels and taints that the config gives are left out, so that taking one out of it removes it. */
export function recordAdopted(
  set: MachineSet,
  { metadata, spec }: MachineTemplate,
  pool: PoolSpec,
): SourceRecord {
  const kept = (map: Record<string, string> = {}, given: object = {}) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !isMark(key) && !Object.hasOwn(given, key)));
  const { ami, ...value } = spec.providerSpec.value;
  const taints = spec.taints?.filter((taint) => !pool.taints.some((given) => isSameTaint(given, taint)));
  return {
    source: set.metadata.name,
    adopted: true,
    selector: set.spec.selector,
    template: {
      metadata: { labels: kept(metadata.labels), annotations: kept(metadata.annotations) },
      spec: {
        metadata: { ...spec.metadata, labels: kept(spec.metadata?.labels, pool.nodeLabels) },
        ...(taints?.length && { taints }),
        providerSpec: { value },
      },
    },
  };
}

/** The paths at which two values differ, apart from Shiftyard's own marks. */
export function changedPaths(before: unknown, after: unknown, path: string): string[] {
  if (![before, after].every((side) => side === undefined || isObject(side)))
    return sameJson(before, after) ? [] : [path];
  const [old, now] = [before ?? {}, after ?? {}] as [Record<string, unknown>, Record<string, unknown>];
  return Object.keys({ ...old, ...now })
    .filter((key) => !isMark(key))
    .flatMap((key) =>
      // An empty `spotMarketOptions` asks for spot.
      key === "spotMarketOptions" && !old[key] !== !now[key]
        ? `${path}.${key}`
        : changedPaths(old[key], now[key], `${path}.${oneLine(key)}`),
    );
}
