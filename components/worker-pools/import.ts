// The pools that would adopt a cluster's hand-made sets. It only reads.
import { CLUSTER_LABEL, type MachineSet, zoneOf } from "../machine-api/objects.ts";
import { isPlaybookClone, isReleased } from "../machine-api/ownership.ts";
import { readSetsAndMachines } from "../machine-api/read.ts";
import type { KubeApi } from "../platform/kube/api.ts";
import { whyNotAdoptable } from "./plan/adoption.ts";
import { isInstallers } from "./plan/sources.ts";
import { POOL_LABEL } from "./plan/template.ts";

const MAX_POOL_NAME = 20;

export interface Adoptions {
  pools: Record<string, { adopt: string[] }>;
  skipped: { name: string; reason: string }[];
}

export async function findAdoptions(api: KubeApi): Promise<Adoptions> {
  const { sets } = await readSetsAndMachines(api, "`import pools`");
  const free = sets.filter((set) => !whySkipped(set));
  return {
    pools: Object.fromEntries(
      [...Map.groupBy(free, poolNameOf)].map(([pool, members]) => [
        pool,
        { adopt: members.map(({ metadata }) => metadata.name) },
      ]),
    ),
    skipped: sets.flatMap((set) => {
      const reason = whySkipped(set);
      return reason ? { name: set.metadata.name, reason } : [];
    }),
  };
}

function whySkipped(set: MachineSet): string | undefined {
  if (isInstallers(set)) return "the installer made it, and new pools are cloned from it";
  if (isPlaybookClone(set)) return "it has RHEL hosts, which rhelWorkers adopts";
  return whyNotAdoptable(set);
}

/** What is left of its name without the cluster and the zone, so that sets of one kind share a pool. */
function poolNameOf(set: MachineSet): string {
  const { name, labels } = set.metadata;
  const cluster = set.spec.template?.metadata.labels?.[CLUSTER_LABEL] ?? "";
  const earlier = isReleased(set) ? labels?.[POOL_LABEL] : undefined;
  const words =
    (earlier ?? name.replace(cluster, "").replace(zoneOf(set.spec), "")).match(/[a-z0-9]+/g) ?? [];
  return words.join("-").slice(-MAX_POOL_NAME).replace(/^-/, "") || "pool";
}
