// What preview and `up` print about the plan.
import { count, someOf } from "../platform/text.ts";
import type { RhelHost } from "./outputs.ts";
import type { Common } from "./clone.ts";
import { isOwnedBy } from "./marks.ts";
import type { Clone, Plan } from "./plan.ts";
import { sum } from "./replicas.ts";

export function describePlan({ clones, retired, skipped }: Plan, server: string, stack: string): string {
  const rows = [
    ...clones.map((clone) => rowOf(clone, stack)),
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

export function outdated(hosts: readonly RhelHost[], image: Common["image"]): string[] {
  return hosts.filter(({ ami }) => ami !== image.id).map(({ name }) => name);
}

export function describeHosts(
  hosts: readonly RhelHost[],
  image: Common["image"],
  inventoryFile: string,
): string {
  const joined = hosts.filter((host) => host.joined).length;
  const old = outdated(hosts, image);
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

function rowOf({ name, live, replicas, blueprint }: Clone, stack: string): string[] {
  const machines = count(replicas, "Machine");
  if (!live) return ["+", name, `${machines}, cloned from ${blueprint.source}`];
  const resized = live.spec.replicas !== replicas;
  const size = resized ? `${live.spec.replicas} -> ${machines}` : machines;
  if (!isOwnedBy(live, stack)) return ["+", name, `${size}, adopted`];
  return [resized ? "~" : "=", name, size];
}
