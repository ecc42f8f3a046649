// What preview and `up` print about the plan and the hosts.
import type { Clone } from "../../machine-api/clone.ts";
import { isOwnedBy } from "../../machine-api/ownership.ts";
import { sum } from "../../machine-api/replicas.ts";
import { count, someOf } from "../../platform/text.ts";
import { outdatedHosts } from "../hosts/hosts.ts";
import type { RhelHost } from "../outputs.ts";
import type { Image } from "./image.ts";
import type { Plan } from "./plan.ts";

export function describePlan({ owner, clones, retired, skipped }: Plan, server: string): string {
  const rows = [
    ...clones.map((clone) => rowOf(clone, owner)),
    ...retired.map(({ metadata }) => [
      "-",
      metadata.name,
      "deleted: rhelWorkers.sources leaves its source out",
    ]),
    ...skipped.map(({ name, reason }) => [" ", name, `skipped: ${reason}`]),
  ];
  const width = Math.max(0, ...rows.map(([, name = ""]) => name.length));
  const machines = count(sum(clones.map(({ replicas }) => replicas)), "Machine");
  return [
    `${server}: ${count(clones.length, "RHEL MachineSet")}, ${machines}`,
    ...rows.map(([sign, name = "", text]) => `  ${sign} ${name.padEnd(width)}  ${text}`),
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

function rowOf({ name, live, replicas, record }: Clone, owner: string): string[] {
  const machines = count(replicas, "Machine");
  if (!live) return ["+", name, `${machines}, cloned from ${record.source}`];
  const resized = live.spec.replicas !== replicas;
  const size = resized ? `${live.spec.replicas} -> ${machines}` : machines;
  if (!isOwnedBy(live, owner)) return ["+", name, `${size}, adopted`];
  return [resized ? "~" : "=", name, size];
}
