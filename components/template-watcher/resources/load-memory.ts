import type * as pulumi from "@pulumi/pulumi";
import { KubeApi } from "../../platform/kube/api.ts";
import { identify } from "../../platform/kube/cluster-identity.ts";
import { remember } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import type { Spec } from "../config/resolve.ts";
import type { Kept, Offered } from "./memory.ts";

const MEMORY = { name: "WatcherMemory", module: "template-watcher/memory" };

export interface Memory {
  kept: Kept;
  resource: pulumi.Resource;
}

/** Fails if the kubeconfig leads to another cluster than the one that the stack remembers. */
export async function loadMemory(scope: Scope, { cluster }: Spec): Promise<Memory> {
  const api = new KubeApi(cluster);
  const offered = { cluster: await identify(api), moveTo: cluster.moveTo };
  scope.info(`Cluster: ${api.server}`);
  return remember<Offered, Kept>(scope, MEMORY, offered, { secret: true });
}
