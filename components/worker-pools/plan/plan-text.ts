// What preview and `up` print about the plan and the pools.
import { isSpot } from "../../machine-api/clones/eligibility.ts";
import { NAMESPACE, ROLE_LABEL } from "../../machine-api/objects.ts";
import { cloneRow, formatRows, removedNodeLines, type Row } from "../../machine-api/plan-text.ts";
import { sum } from "../../machine-api/clones/replicas.ts";
import { count, someOf } from "../../platform/text.ts";
import { changesArchitecture } from "./manifest.ts";
import type { PoolStatuses } from "./nodes.ts";
import { type Plan, poolOf, type PoolSet } from "./plan.ts";
import { isMadeFrom } from "./template.ts";

export function describePlan(plan: Plan, server: string): string {
  const { clones, retired, released, skipped } = plan;
  const pools = new Set(clones.map(({ pool }) => pool));
  const rows = [
    ...retired.map((set): Row => {
      const reason = pools.has(poolOf(set))
        ? "its zone or source is left out"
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
  const machines = count(sum(clones.map(({ replicas }) => replicas)), "Machine");
  return [
    `${server}: ${count(pools.size, "pool")}, ${count(clones.length, "MachineSet")}, ${machines}`,
    ...removedNodeLines(plan),
    ...formatRows(rows),
  ].join("\n");
}

export function describePools(pools: PoolStatuses): string {
  const statuses = Object.entries(pools);
  const lines = statuses.map(([name, { nodes, outdatedMachines: old }]) => {
    const outdated = old.length > 0 ? `; made before the last change: ${someOf(old, 8)}` : "";
    return `${name}: ${count(nodes.length, "Node")}${outdated}`;
  });
  if (statuses.some(([, { outdatedMachines }]) => outdatedMachines.length > 0)) {
    lines.push(
      `A change reaches only new Machines. Replace the old ones in turn, with \`oc delete -n ${NAMESPACE} machine.machine.openshift.io NAME\`.`,
    );
  }
  return lines.join("\n");
}

function rowOf(set: PoolSet): Row {
  const { live, template, limits } = set;
  const role = template.metadata.labels?.[ROLE_LABEL];
  const changed = live && !isMadeFrom(template, live.spec.template?.metadata);
  const details = [
    changesArchitecture(set) && `${set.architecture}${live || !set.amiId ? "" : ` on ${set.amiId}`}`,
    isSpot(template.spec.providerSpec.value) && "spot",
    role && role !== "worker" && `role ${role}`,
    limits && `autoscaled from ${limits.min} to ${limits.max}`,
    changed && "changed for new Machines",
  ];
  const [sign, name, text] = cloneRow(
    set,
    details.filter((detail) => typeof detail === "string"),
  );
  return [changed ? "~" : sign, name, text];
}
