// What preview and `up` print about the plan and the hosts.
import { sum } from "../../platform/collections.ts";
import type { Clone } from "../../machine-api/clones/clone.ts";
import { isOwnedBy } from "../../machine-api/ownership.ts";
import { cloneRow, formatRows, removedNodeLines, type Row } from "../../machine-api/plan-text.ts";
import { count, someOf } from "../../platform/text.ts";
import { outdatedHosts } from "../hosts/hosts.ts";
import type { RhelHost } from "../outputs.ts";
import type { Image } from "./image.ts";
import type { Plan } from "./plan.ts";

export function describePlan(plan: Plan, server: string): string {
  const { owner, clones, retired, skipped } = plan;
  const rows = [
    ...retired.map(({ metadata }): Row => [
      "-",
      metadata.name,
      "deleted: rhelWorkers.sources leaves its source out",
    ]),
    ...clones.map((clone) => rowOf(clone, owner)),
    ...skipped.map(({ name, reason }): Row => [" ", name, `skipped: ${reason}`]),
  ];
  const machines = count(sum(clones.map(({ replicas }) => replicas)), "Machine");
  return [
    `${server}: ${count(clones.length, "RHEL MachineSet")}, ${machines}`,
    ...removedNodeLines(plan),
    ...formatRows(rows),
  ].join("\n");
}

export function describeHosts(hosts: readonly RhelHost[], image: Image, inventoryFile: string): string {
  const joined = hosts.filter((host) => host.joined).length;
  const old = outdatedHosts(hosts, image.id);
  const lines = [
    `${count(hosts.length, "host")} in ${inventoryFile}: ${hosts.length - joined} to join, ${joined} joined`,
  ];
  if (old.length > 0) {
    lines.push(
      `Not on ${image.id}: ${someOf(old, 8)}. To rotate them, scale up, join the new hosts and scale down.`,
    );
  }
  return lines.join("\n");
}

function rowOf(clone: Clone, owner: string): Row {
  const adopted = clone.live && !isOwnedBy(clone.live, owner);
  const [sign, name, ...facts] = cloneRow(clone, adopted ? ["adopted"] : []);
  return [adopted ? "+" : sign, name, ...facts];
}
