// The component's memory: its cluster, and the last two versions of each Template. A cluster keeps no
// earlier version, and a VM made since the last run may come from the one that has just been replaced.
import { type ClusterIdentity, keepCluster } from "../../platform/kube/cluster-identity.ts";
import { sameJson } from "../../platform/json.ts";
import { defineMemory } from "../../platform/pulumi/define-provider.ts";
import type { Blueprint } from "../sources/template-vm.ts";
import { pack, unpack } from "./packing.ts";

/** By `namespace/name`, a Template's versions, oldest first. */
export type Versions = Record<string, Blueprint[][]>;

export interface Remembered {
  cluster: ClusterIdentity;
  /** `Versions`, packed. */
  templates: string;
}

export type Offered = Remembered & { moveTo?: string | undefined };

export function fold(kept: Remembered | undefined, offered: Offered): Remembered {
  const old = kept ? unpack<Versions>(kept.templates) : {};
  const entries = Object.entries(unpack<Versions>(offered.templates)).map(([key, seen]) => {
    const all = [...(old[key] ?? []), ...seen];
    return [key, all.filter((version, index) => !sameJson(version, all[index + 1])).slice(-2)];
  });
  const versions = Object.fromEntries(entries) as Versions;
  return {
    cluster: keepCluster(kept?.cluster, offered.cluster, offered.moveTo),
    // Two builds of zlib may pack the same data differently.
    templates: kept && sameJson(versions, old) ? kept.templates : pack(versions),
  };
}

export default defineMemory(fold);
