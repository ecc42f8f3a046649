// What the etcd operator says of the members. Its conditions have their number and names only in a message,
// such as "2 of 3 members are available, master-1 is unhealthy".
import { z } from "zod";
import { conditionOf } from "./status.ts";

/** Lists the voting members' addresses. Older releases list those of the masters' Nodes. */
export const ETCD_ENDPOINTS_PATH = "/api/v1/namespaces/openshift-etcd/configmaps/etcd-endpoints";

export interface EtcdHealth {
  available: number;
  total: number;
  /** The names of the members that are unhealthy, or have not started. */
  unhealthy: string[];
  addresses: string[] | undefined;
}

const endpointsMap = z.object({ data: z.record(z.string(), z.string()) });

/** From the Etcd `cluster` and the ConfigMap above. Undefined unless the operator's report is current and whole. */
export function etcdHealthFrom(etcd: unknown, endpoints: unknown): EtcdHealth | undefined {
  // The other conditions are left as they were when the operator cannot reach etcd.
  if (conditionOf(etcd, "EtcdMembersControllerDegraded")?.status === "True") return undefined;
  const degraded = conditionOf(etcd, "EtcdMembersDegraded");
  const isDegraded = degraded?.status === "True";
  const message = (isDegraded ? degraded : conditionOf(etcd, "EtcdMembersAvailable"))?.message ?? "";
  const [, available, total = available] = /^(\d+)(?: of (\d+))? members are available/.exec(message) ?? [];
  const unhealthy = [...message.matchAll(/(\S+) (?:is unhealthy|has not started)/g)].map(
    ([, name = ""]) => name,
  );
  if (Number(available) + unhealthy.length !== Number(total) || (isDegraded && unhealthy.length === 0))
    return undefined;
  const addresses = endpointsMap.safeParse(endpoints).data?.data;
  return {
    available: Number(available),
    total: Number(total),
    unhealthy,
    addresses: addresses && Object.values(addresses),
  };
}
