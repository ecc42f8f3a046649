// The cluster's API, reached at the VMs' own addresses and verified under its name. So this machine needs no
// DNS record for the cluster, and the load balancer need not be up.
import { withKnownHostsCopy } from "../../libvirt/scratch-folder.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { type Context, KUBECONFIG_PLACE, readContext } from "../../platform/kube/kubeconfig.ts";
import { type Kind, type KubeObject, pathOf, resourceName } from "../../platform/kube/objects.ts";
import { KubeError, type KubeRequest, KubeTransport, ifStatus } from "../../platform/kube/transport.ts";
import type { SshHop } from "../../platform/ssh/config.ts";
import { PLACE } from "../config/resolve.ts";
import { openTunnel, type Tunnel } from "./tunnel.ts";

/** How the API and the nodes are reached. It is stored, so it has the kubeconfig's path and never its content. */
export interface ApiAccess {
  kubeconfigFile: string;
  /** Of the bootstrap VM and the masters. */
  addresses: string[];
  jump?: SshHop | undefined;
  knownHostsFile: string;
  /** For SSH to the nodes. */
  identityFile?: string | undefined;
}

interface Endpoint {
  address: string;
  transport: KubeTransport;
  tunnel: Tunnel | undefined;
}

export const NODES: Kind = { apiVersion: "v1", plural: "nodes" };

const TIMEOUT_SECONDS = 20;

/** Each call is one attempt, at whichever server is ready. Failures are `ShiftyardError`s. */
export class ClusterApi {
  readonly #endpoints: readonly Endpoint[];
  #current: Promise<Endpoint> | undefined;

  constructor(endpoints: readonly Endpoint[]) {
    this.#endpoints = endpoints;
  }

  /** Undefined if there is no such object, or no such kind yet. */
  get(path: string): Promise<unknown> {
    return this.send({ method: "GET", path, action: `get ${path}` }).catch(ifStatus([404], undefined));
  }

  async list(kind: Kind): Promise<KubeObject[]> {
    const list = (await this.get(pathOf(kind, {}))) as { items?: KubeObject[] | null } | undefined;
    return list?.items ?? [];
  }

  async delete(kind: Kind, name: string): Promise<void> {
    await this.send({
      method: "DELETE",
      path: pathOf(kind, { name }),
      action: `delete ${resourceName(kind)}`,
    });
  }

  send(request: KubeRequest): Promise<unknown> {
    return this.#atReadyServer((transport) => transport.send({ ...request, once: true }));
  }

  /** Unlike `send`, it does not wait out a 429, which is also how an eviction is refused. It gives no body. */
  attempt(request: KubeRequest): Promise<void> {
    return this.#atReadyServer(async (transport) => {
      const deadline = new AbortController();
      const timer = setTimeout(() => deadline.abort(), TIMEOUT_SECONDS * 1000);
      try {
        (await transport.open({ ...request, signal: deadline.signal })).on("error", () => undefined).resume();
      } catch (error) {
        if (error instanceof ShiftyardError) throw error;
        const reason = deadline.signal.aborted ? "no answer" : reasonOf(error);
        throw new ShiftyardError(`Cannot ${request.action}: ${reason}`);
      } finally {
        clearTimeout(timer);
      }
    });
  }

  async #atReadyServer<T>(call: (transport: KubeTransport) => Promise<T>): Promise<T> {
    try {
      return await call((await (this.#current ??= this.#firstReady())).transport);
    } catch (error) {
      if (!(error instanceof KubeError) || (error.retryable && error.status !== 429))
        this.#current = undefined;
      throw error;
    }
  }

  async #firstReady(): Promise<Endpoint> {
    const found = new AbortController();
    const timer = setTimeout(() => found.abort(), TIMEOUT_SECONDS * 1000);
    const reasons = new Map<string, string[]>();
    const attempts = this.#endpoints.map(async (endpoint) => {
      const { address, transport, tunnel } = endpoint;
      try {
        const request = { method: "GET", path: "/readyz", action: "ask for readiness" } as const;
        (await transport.open({ ...request, signal: found.signal })).on("error", () => undefined).resume();
        return endpoint;
      } catch (error) {
        const reason = found.signal.aborted ? "no answer" : tunnel?.lastError() || reasonOf(error);
        reasons.set(reason, [...(reasons.get(reason) ?? []), address].sort());
        throw error;
      }
    });
    try {
      return await Promise.any(attempts);
    } catch {
      const said = [...reasons].map(([reason, addresses]) => `${addresses.join(", ")}: ${reason}`).sort();
      throw new ShiftyardError(`the cluster's API does not answer (${said.join("; ") || "no master runs"})`);
    } finally {
      clearTimeout(timer);
      found.abort();
    }
  }
}

export async function withClusterApi<T>(
  access: ApiAccess,
  work: (api: ClusterApi) => Promise<T>,
): Promise<T> {
  const context = readAdminContext(access.kubeconfigFile);
  const { hostname, port } = new URL(context.cluster.server);
  return withKnownHostsCopy(access.knownHostsFile, async (knownHostsFile) => {
    const endpoints: Endpoint[] = [];
    try {
      for (const address of access.addresses) {
        const tunnel =
          access.jump && (await openTunnel({ ...access.jump, knownHostsFile }, address, Number(port)));
        const cluster = {
          ...context.cluster,
          server: tunnel ? `https://127.0.0.1:${tunnel.port}` : `https://${address}:${port}`,
          "tls-server-name": context.cluster["tls-server-name"] || hostname,
          ...(tunnel && { "proxy-url": undefined }),
        };
        const kubeconfig = kubeconfigOf({ ...context, cluster });
        const transport = new KubeTransport(
          { kubeconfig, requestTimeoutSeconds: TIMEOUT_SECONDS },
          { ignoreProxyVariables: true },
        );
        endpoints.push({ address, tunnel, transport });
      }
      return await work(new ClusterApi(endpoints));
    } finally {
      for (const { tunnel } of endpoints) tunnel?.close();
    }
  });
}

/** `oc login` adds contexts to the installer's kubeconfig, whose tokens expire. Its own is named admin. */
export function readAdminContext(kubeconfig: string): Context {
  const place = `${PLACE}.installDir`;
  try {
    return readContext({ kubeconfig, context: "admin" });
  } catch {
    // The current context is next, and its error is the one to show.
  }
  try {
    return readContext({ kubeconfig });
  } catch (error) {
    if (!(error instanceof ShiftyardError)) throw error;
    throw new ShiftyardError(
      error.message.replace(KUBECONFIG_PLACE, place).replace("cluster.context", place),
    );
  }
}

function kubeconfigOf({ name, cluster, user }: Context): string {
  return JSON.stringify({
    "current-context": name,
    clusters: [{ name, cluster }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });
}

function reasonOf(error: unknown): string {
  if (error instanceof KubeError)
    return error.status === 401 ? "it refuses the kubeconfig" : "it is not ready";
  return (error as Error).message.replace(/^connect (\w+) .*/, "$1");
}
