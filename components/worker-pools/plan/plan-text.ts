// What preview and `up` print about the plan and the pools.
import { sum } from "../../platform/collections.ts";
import { sourceRecordOn } from "../../machine-api/clones/annotations.ts";
import { CAPACITY_LABELS, isSpot } from "../../machine-api/clones/eligibility.ts";
import { NAMESPACE, ROLE_LABEL } from "../../machine-api/objects.ts";
import { cloneRow, formatRows, removedNodeLines, type Row } from "../../machine-api/plan-text.ts";
import { count, someOf } from "../../platform/text.ts";
import type { Spec } from "../config/resolve.ts";
import { replacementLines, updateLines } from "../update/update-text.ts";
import { changedPaths } from "./adoption.ts";
import { changesArchitecture, poolManifest } from "./manifest.ts";
import type { PoolStatuses } from "./nodes.ts";
import { type Plan, poolOf } from "./plan.ts";
import type { PoolSet } from "./pool-set.ts";
import { isMadeFrom } from "./template.ts";

export function describePlan(plan: Plan, server: string): string {
  const { clones, retired, released, skipped } = plan;
  const pools = new Set(clones.map(({ pool }) => pool));
  const rows = [
    ...retired.map((set): Row => {
      const reason = pools.has(poolOf(set))
        ? sourceRecordOn(set).adopted
          ? "adopt no longer lists it"
          : "its zone or source is left out"
        : `there is no pool ${poolOf(set)}`;
      return ["-", set.metadata.name, `deleted: ${reason}`];
    }),
    ...released.map(({ metadata }): Row => [
      "/",
      metadata.name,
      "released: it runs on, and is no longer this stack's",
    ]),
    ...clones.map(rowOf),
    ...skipped.map(({ name, reason = "no pool needs it" }): Row => [" ", name, `skipped: ${reason}`]),
  ];
  const machines = count(sum(clones.map(({ replicas, surge }) => replicas - surge)), "Machine");
  return [
    `${server}: ${count(pools.size, "pool")}, ${count(clones.length, "MachineSet")}, ${machines}`,
    ...removedNodeLines(plan),
    ...plan.updates.flatMap(replacementLines),
    ...formatRows(rows),
    ...clones.flatMap((set) => adoptionLines(set, plan.owner)),
    ...plan.updates.flatMap(updateLines),
  ].join("\n");
}

export function describePools(pools: PoolStatuses, spec: Spec): string {
  const statuses = Object.entries(pools);
  const lines = statuses.map(([name, { nodes, outdatedMachines: old }]) => {
    const outdated = old.length > 0 ? `; made before the last change: ${someOf(old, 8)}` : "";
    return `${name}: ${count(nodes.length, "Node")}${outdated}`;
  });
  if (
    statuses.some(
      ([name, { outdatedMachines }]) =>
        outdatedMachines.length > 0 && spec.pools[name]?.update.strategy === "onDelete",
    )
  ) {
    lines.push(
      `Outdated Machines stay until they are replaced. Give their pool update: { strategy: rolling }, or delete them in turn with \`oc delete -n ${NAMESPACE} machine.machine.openshift.io NAME\`.`,
    );
  }
  return lines.join("\n");
}

function adoptionLines(set: PoolSet, owner: string): string[] {
  if (!set.isBeingAdopted || !set.live) return [];
  const { metadata, spec } = poolManifest(set, owner);
  const capacity = metadata.annotations[CAPACITY_LABELS];
  const paths = changedPaths(set.live.spec, { ...set.live.spec, ...spec }, "spec");
  if (capacity && capacity !== set.live.metadata.annotations?.[CAPACITY_LABELS])
    paths.push(`metadata.annotations.${CAPACITY_LABELS}`);
  return paths.map((path) => `  ~ ${set.name}: adopting it changes ${path}`);
}

function rowOf(set: PoolSet): Row {
  const { live, template, limits } = set;
  const role = template.metadata.labels?.[ROLE_LABEL];
  const changed = live && !set.isBeingAdopted && !isMadeFrom(template, live.spec.template?.metadata);
  const details = [
    changesArchitecture(set) && `${set.architecture}${live || !set.amiId ? "" : ` on ${set.amiId}`}`,
    isSpot(template.spec.providerSpec.value) && "spot",
    role && role !== "worker" && `role ${role}`,
    limits && `autoscaled from ${limits.min} to ${limits.max}`,
    changed && "changed for new Machines",
    set.isBeingAdopted && `adopted by ${set.pool}`,
    set.surge !== 0 && "in the middle of a rollout",
  ];
  const [sign, name, ...facts] = cloneRow(
    set,
    details.filter((detail) => typeof detail === "string"),
  );
  return [changed || set.isBeingAdopted ? "~" : sign, name, ...facts];
}
