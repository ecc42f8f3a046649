import { setTimeout as sleep } from "node:timers/promises";
import { type Installation, INSTALLATION_PATHS, installationFrom } from "../../bootstrap-vm/contract.ts";
import { backoffMs } from "../../platform/backoff.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { parseRequest, REQUESTS } from "./certificate-request.ts";
import { type ApiAccess, type ClusterApi, NODES, withClusterApi } from "./cluster-api.ts";
import { ETCD_ENDPOINTS_PATH, type EtcdHealth, etcdHealthFrom } from "./etcd.ts";
import type { NodeView } from "./status.ts";

export interface ClusterView extends NodeView {
  installation: Installation;
  etcd: EtcdHealth | undefined;
}

/** Either what the cluster says, or why it has not. It is silent only if it was asked, which takes a kubeconfig. */
export type ClusterAnswer =
  | { view: ClusterView; why?: undefined; isSilent?: undefined }
  | { view?: undefined; why: string; isSilent?: boolean };

export async function askCluster(access: ApiAccess): Promise<ClusterAnswer> {
  let wasAsked = false;
  try {
    const view = await withClusterApi(access, (api) => {
      wasAsked = true;
      return readCluster(api);
    });
    return { view };
  } catch (error) {
    if (error instanceof ShiftyardError) return { why: error.message.replace(/\.$/, ""), isSilent: wasAsked };
    throw error;
  }
}

/** Asks again while there is no answer, for up to `timeoutSeconds`. */
export async function askUntilAnswered(
  ask: () => Promise<ClusterAnswer>,
  timeoutSeconds: number,
): Promise<ClusterAnswer> {
  const deadline = Date.now() + timeoutSeconds * 1000;
  for (let failures = 1; ; failures++) {
    const answer = await ask();
    if (answer.view || Date.now() >= deadline) return answer;
    await sleep(backoffMs(failures));
  }
}

async function readCluster(api: ClusterApi): Promise<ClusterView> {
  const nodes = await api.list(NODES);
  const requests = (await api.list(REQUESTS)).map(parseRequest);
  const [, , operator] = INSTALLATION_PATHS;
  const etcd = etcdHealthFrom(await api.get(operator), await api.get(ETCD_ENDPOINTS_PATH));
  return { nodes, requests, installation: await readInstallation(api, nodes), etcd };
}

export async function readInstallation(api: ClusterApi, nodes: NodeView["nodes"]): Promise<Installation> {
  const [, configMap, etcd] = INSTALLATION_PATHS;
  return installationFrom([{ items: nodes }, await api.get(configMap), await api.get(etcd)]);
}

export function nodeNamesIn({ nodes }: Pick<NodeView, "nodes">): Set<string> {
  return new Set(nodes.map(({ metadata }) => metadata.name));
}
