// The part of `status` that covers worker pools and RHEL workers.
import { clusterSchema } from "../../components/platform/config/cluster-schema.ts";
import { parseConfig } from "../../components/platform/config/parse-config.ts";
import { isObject } from "../../components/platform/json.ts";
import { KubeApi } from "../../components/platform/kube/api.ts";
import { type ClusterIdentity, connectVerified } from "../../components/platform/kube/cluster-identity.ts";
import type { ClusterRef } from "../../components/platform/kube/kubeconfig.ts";
import { exportedValue } from "../../components/platform/pulumi/sdk-internals.ts";
import { readWorkers } from "../../components/worker-pools/contract.ts";
import type { PulumiProject, StackContent } from "../engine/project.ts";
import type { WorkersStatus } from "../report.ts";

/** A cleanup is stored before any set is made, with its owner and its cluster. */
const CLEANUP = /^pulumi-nodejs:dynamic\/shiftyard:(WorkerPools|RhelWorkers)Cleanup$/;

export interface FoundWorkers {
  server: string;
  workers: WorkersStatus[];
}

export async function workersOnCluster(cluster: ClusterRef): Promise<FoundWorkers> {
  const api = new KubeApi(cluster);
  return { server: api.server, workers: await readWorkers(api) };
}

/** Undefined if the stack has neither component. `login` takes the place of the stored one. */
export async function workersOfStack(
  project: PulumiProject,
  { resources }: StackContent,
  login: ClusterRef | undefined,
): Promise<FoundWorkers | undefined> {
  let found: FoundWorkers | undefined;
  for (const { type, outputs } of resources) {
    const [cluster, identity, owner] = ["cluster", "identity", "stack"].map((key) =>
      exportedValue(outputs?.[key]),
    );
    if (!CLEANUP.test(type) || !isObject(identity) || typeof owner !== "string") continue;
    const ref = login ?? project.cluster(parseConfig(clusterSchema, cluster, "cluster"));
    const api = await connectVerified(ref, identity as unknown as ClusterIdentity);
    found = { server: api.server, workers: [...(found?.workers ?? []), ...(await readWorkers(api, owner))] };
  }
  return found;
}
