// What can be known to go wrong before any instance is paid for, or any Node is lost.
import { grows, regionOf } from "../../machine-api/clones/clone.ts";
import { shrinkErrors } from "../../machine-api/guard/node-loss.ts";
import { hasFailed, NAMESPACE, zoneOf } from "../../machine-api/objects.ts";
import { isOwnedBy, isReleased, labelCommand, OWNER_ANNOTATION } from "../../machine-api/ownership.ts";
import {
  checkClones,
  rootDiskErrors,
  sourceReservationOf,
  tagWarnings,
} from "../../machine-api/preflight.ts";
import { countErrors } from "../../machine-api/clones/replicas.ts";
import { misnamedCloneErrors, unknownSourceErrors } from "../../machine-api/clones/sources.ts";
import { Finding } from "../../platform/findings.ts";
import { sameJson } from "../../platform/json.ts";
import { keyOf } from "../../platform/kube/objects.ts";
import { count, someOf } from "../../platform/text.ts";
import { CONFIG_PATH, poolPath } from "../config/path.ts";
import { countPath, managedPools, type PoolSpec, type Spec } from "../config/resolve.ts";
import type { CurrentState } from "./current-state.ts";
import { BOOT_IMAGES } from "./image.ts";
import { changesArchitecture } from "./manifest.ts";
import { type Plan, setsOf } from "./plan.ts";
import type { PoolSet } from "./pool-set.ts";
import { sourcesByZone, whyNotSource } from "./sources.ts";
import { COREOS_ROOT_DEVICE } from "./template.ts";

type Cluster = Omit<CurrentState, "api">;

export function checkPlan(spec: Spec, current: Cluster, plan: Plan): Finding[] {
  const pools = managedPools(spec).flatMap(([name, pool]) => {
    const sets = setsOf(plan, name);
    const path = poolPath(name);
    const { replicas } = pool;
    const withoutSurge = sets.map((set) => ({ ...set, replicas: set.replicas - set.surge }));
    const disk = { rootDisk: pool.rootDisk, rootDeviceName: COREOS_ROOT_DEVICE };
    const errors = [
      ...zoneErrors(sets, pool, path, spec, current),
      ...(replicas ? countErrors(withoutSurge, replicas, `${path}.replicas`) : []),
      ...(spec.deleteJoined
        ? []
        : shrinkErrors(sets, current, replicas ?? { bySource: {} }, countPath(name, pool))),
      ...new Set(sets.flatMap(({ template }) => rootDiskErrors(template, disk, path))),
    ];
    return [
      ...errors.map(Finding.error),
      ...checkArchitecture(sets, pool, path, current),
      ...checkAutoscaling(sets, pool, path, current),
      ...checkUpdate(plan, name, pool, current),
      ...leftBehindNotes(sets, path).map(Finding.note),
      ...[
        ...tagWarnings(pool.tags, path),
        ...sets.flatMap(reservationWarnings),
        ...sets.flatMap((set) => movedSourceWarnings(set, current)),
      ].map(Finding.warning),
    ];
  });
  return [
    ...[...sourceErrors(spec, current, plan), ...nameErrors(current, plan)].map(Finding.error),
    ...pools,
    ...checkClones(plan, current, spec, CONFIG_PATH),
  ];
}

function sourceErrors({ sources }: Spec, { sets, owner }: Cluster, { clones, skipped }: Plan): string[] {
  const own = sets.filter((set) => isOwnedBy(set, owner));
  return [
    ...misnamedCloneErrors(own, sources, CONFIG_PATH),
    ...unknownSourceErrors(sources, sets, clones, CONFIG_PATH),
    ...skipped
      .filter(({ name, reason }) => reason && sources.names.includes(name))
      .map(({ name, reason }) => `workerPools.sources.names: ${name} cannot be cloned: ${reason}.`),
  ];
}

function nameErrors({ sets }: Cluster, { clones, owner: stack }: Plan): string[] {
  return clones
    .filter(({ live }) => !live)
    .flatMap((clone) => {
      const start = `${poolPath(clone.pool)}: its MachineSet would be named ${clone.name}`;
      const twin = clones.find((other) => other !== clone && other.name === clone.name);
      if (twin) return `${start}, as is one of the pool ${twin.pool}. Rename a pool.`;
      const taken = sets.find(({ metadata }) => metadata.name === clone.name);
      const owner = taken?.metadata.annotations?.[OWNER_ANNOTATION];
      if (!taken) return [];
      if (isReleased(taken))
        return `${start}, which was released. To manage it again, list it in ${poolPath(clone.pool)}.adopt. For it to follow its source again too, instead run \`${labelCommand(clone.name, stack)}\`, and set ${CONFIG_PATH}.reclaim to true for one \`pulumi up\`.`;
      return `${start}, which exists and ${owner ? `belongs to ${owner}` : "is not this stack's"}. Rename the pool.`;
    });
}

function zoneErrors(sets: PoolSet[], pool: PoolSpec, path: string, spec: Spec, current: Cluster): string[] {
  const candidates = current.sets.filter((set) => !whyNotSource(set, spec, current.matching));
  const zones = [...sourcesByZone(candidates, pool).keys()].sort();
  if (zones.length + sets.length === 0) {
    return [
      `${path}: there is no MachineSet to clone in ${NAMESPACE}. Check the cluster, or choose sets with workerPools.sources.`,
    ];
  }
  return pool.zones
    .filter((zone) => !sets.some((set) => set.zone === zone))
    .map((zone) =>
      zones.includes(zone)
        ? `${path}.zones: the source in ${zone} has moved there, and this pool has its clone in another zone. Give ${zone} a source of its own, or leave one of the two zones out.`
        : `${path}.zones: no source is in ${zone}. The sources are in: ${someOf(zones, 12) || "no zone"}.`,
    );
}

function checkArchitecture(sets: PoolSet[], pool: PoolSpec, path: string, current: Cluster): Finding[] {
  const misfit = sets.find(({ architecture }) => pool.architecture && architecture !== pool.architecture);
  if (misfit) {
    return [
      Finding.error(
        `${path}.architecture: ${pool.architecture} does not fit ${misfit.instanceType}, the instance type of ${misfit.record.source}. Set instanceType.`,
      ),
    ];
  }
  const findings: Finding[] = [];
  const imageless = sets.find(({ amiId, amiQuery }) => !amiId && !amiQuery);
  if (imageless) {
    const cause = current.releaseImages
      ? `has none for ${regionOf(imageless)}. Choose a source of that architecture with workerPools.sources`
      : "cannot be read. Let this login get it";
    findings.push(
      Finding.error(
        `${path}: it needs the release's ${imageless.architecture} image, and the ConfigMap ${keyOf(BOOT_IMAGES)} ${cause}.`,
      ),
    );
  }
  const foreign = sets.find((set) => changesArchitecture(set) && (!set.keepsImage || grows(set)));
  const release = current.releaseArchitecture?.toLowerCase().replace("amd64", "x86_64");
  if (!foreign || release === "multi" || release === foreign.architecture) return findings;
  const need = `${path}: ${foreign.architecture} Nodes can join only a cluster that runs the multi-architecture release`;
  return [
    ...findings,
    release
      ? Finding.error(
          `${need}, and this one runs the ${release} one. Run \`oc adm upgrade --to-multi-arch\` first.`,
        )
      : Finding.note(`${need}. Whether this one does cannot be read.`),
  ];
}

function checkAutoscaling(
  sets: PoolSet[],
  { autoscale }: PoolSpec,
  path: string,
  current: Cluster,
): Finding[] {
  const { autoscalers, hasClusterAutoscaler, owner } = current;
  const rivalsOf = ({ name, limits }: PoolSet) =>
    (autoscalers ?? [])
      .filter(
        (other) =>
          !isOwnedBy(other, owner) &&
          // The one that was released with a set comes back with it.
          !(limits && isReleased(other) && other.metadata.name === name) &&
          (other.target === name || (limits && other.metadata.name === name)),
      )
      .map(
        ({ metadata }) =>
          `MachineAutoscaler ${metadata.name} is not this stack's, and conflicts with ${name}.`,
      );
  if (!autoscale) {
    return sets
      .filter(({ countConfigured }) => countConfigured)
      .flatMap(rivalsOf)
      .map((rival) => Finding.warning(`${path}.replicas: ${rival} Delete it, or remove the count.`));
  }

  const place = `${path}.autoscale`;
  const findings = sets
    .flatMap(rivalsOf)
    .map((rival) => Finding.error(`${place}: ${rival} Delete it first.`));
  if (autoscale.max < sets.length) {
    findings.push(
      Finding.error(
        `${place}.max: ${autoscale.max} cannot be spread over ${count(sets.length, "zone")}, as each needs at least 1. Raise it, or list fewer zones in ${path}.zones.`,
      ),
    );
  }
  if (!autoscalers) {
    findings.push(
      Finding.error(
        `${place}: the MachineAutoscalers in ${NAMESPACE} cannot be listed. The cluster must have that kind, and this login the rights to it.`,
      ),
    );
  }
  if (hasClusterAutoscaler === undefined) {
    findings.push(
      Finding.note(`${place}: ClusterAutoscalers cannot be read. Nothing scales without one named default.`),
    );
  } else if (!hasClusterAutoscaler) {
    findings.push(
      Finding.warning(
        `${place}: the cluster has no ClusterAutoscaler named default, so nothing scales this pool. Create one.`,
      ),
    );
  }
  return findings;
}

function checkUpdate({ updates }: Plan, name: string, pool: PoolSpec, current: Cluster): Finding[] {
  const { outdated = [], replaced = [], surplus = [] } = updates.find((update) => update.pool === name) ?? {};
  const findings: Finding[] = [];
  if (!current.mayReplace && [...replaced, ...surplus].some(({ machine }) => !hasFailed(machine))) {
    findings.push(
      Finding.error(
        `${poolPath(name)}.update: to replace Machines, this login must be able to patch machines in ${NAMESPACE}, and to list nodes. Give it those rights.`,
      ),
    );
  }
  if (outdated.some(({ reasons }) => reasons.some(({ kind }) => kind === "cannotPatch"))) {
    findings.push(
      Finding.note(
        `${poolPath(name)}: this login may not patch Machines and Nodes, so labels and taints reach only new Machines.`,
      ),
    );
  }
  if (pool.autoRepair && !current.pausedHealthChecks) {
    findings.push(
      Finding.error(
        `${poolPath(name)}.autoRepair: the MachineHealthChecks in ${NAMESPACE} cannot be listed. Give this login the rights to them.`,
      ),
    );
  }
  return findings;
}

function leftBehindNotes(sets: readonly PoolSet[], path: string): string[] {
  const changing = sets.filter(
    ({ live, template }) => !sameJson(live?.spec.template?.metadata, template.metadata),
  );
  const settings = [...new Set(changing.flatMap(({ leftBehind }) => leftBehind))];
  if (settings.length === 0) return [];
  return [
    `${path}: new Machines do not get the source's ${settings.join(", ")}, which may not fit the pool's instance type or role. To keep one, give it in providerSpec or nodeLabels.`,
  ];
}

function movedSourceWarnings({ name, zone, record, pool }: PoolSet, { sets }: Cluster): string[] {
  if (record.adopted) return [];
  const source = sets.find(({ metadata }) => metadata.name === record.source);
  const moved = source && zoneOf(source.spec);
  if (!moved || moved === zone) return [];
  return [
    `${record.source} is now in ${moved}. Its clone ${name} stays in ${zone}, as ${poolPath(pool)}.zones says, and no longer follows it.`,
  ];
}

function reservationWarnings(set: PoolSet): string[] {
  const reservation = set.template.spec.providerSpec.value.capacityReservationId && sourceReservationOf(set);
  if (!reservation || set.record.adopted) return [];
  return [
    `${set.name} shares the capacity reservation ${reservation} with ${set.record.source}. Its Machines fail once that is used up.`,
  ];
}
