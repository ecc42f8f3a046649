// The cluster that the guests join: a real API server and certificate signer, and a script for OpenShift's operators.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, type Server } from "node:net";
import { join } from "node:path";
import { REQUESTS } from "../../components/libvirt-cluster/api/certificate-request.ts";
import { NODES } from "../../components/libvirt-cluster/api/cluster-api.ts";
import type { JsonObject } from "../../components/platform/json.ts";
import type { KubeObject } from "../../components/platform/kube/objects.ts";
import { condaTools } from "../../toolchain/conda.ts";
import { Cluster } from "../cluster.ts";
import { openCrd } from "../crd.ts";
import { type Daemon, type Site, until } from "../site.ts";
import { makePki, type Pki, RELAY_PORT } from "./cluster-files.ts";
import type { Hypervisor } from "./hypervisor.ts";

const RBAC = "rbac.authorization.k8s.io";
const CONFIG = "config.openshift.io/v1";
const OPERATOR = "operator.openshift.io/v1";
const BOOTSTRAPPER = { namespace: "openshift-machine-config-operator", name: "node-bootstrapper" };
/** How long OpenShift's kubelets' certificates last, after the first day. */
export const MONTH_SECONDS = 30 * 24 * 3600;

export class ControlPlane {
  readonly cluster: Cluster;
  readonly pki: Pki;
  readonly #site: Site;
  #signer: Daemon | undefined;

  static async start(site: Site): Promise<ControlPlane> {
    const pki = await makePki(site.folder("pki"));
    const cluster = await Cluster.start(site, {
      flags: [`--client-ca-file=${pki.caCert}`, `--tls-sni-cert-key=${pki.serverCert},${pki.serverKey}`],
      frugal: true,
    });
    await cluster.apply(
      { apiVersion: "v1", kind: "ServiceAccount", metadata: BOOTSTRAPPER },
      binding("system:node-bootstrapper", { kind: "ServiceAccount", ...BOOTSTRAPPER }),
      binding("system:node", { kind: "Group", name: "system:nodes" }),
      openCrd(OPERATOR, "Etcd", { clusterScoped: true }),
      openCrd(CONFIG, "ClusterVersion", { clusterScoped: true }),
      openCrd(CONFIG, "ClusterOperator", { clusterScoped: true }),
    );
    const controlPlane = new ControlPlane(site, cluster, pki);
    await controlPlane.signFor(MONTH_SECONDS);
    return controlPlane;
  }

  private constructor(site: Site, cluster: Cluster, pki: Pki) {
    this.#site = site;
    this.cluster = cluster;
    this.pki = pki;
  }

  /** Starts the signer anew. The certificates that it issues from now on last this long. */
  async signFor(seconds: number): Promise<void> {
    await this.#signer?.stop();
    this.#signer = this.#site.spawn("kube-controller-manager", [
      join(await condaTools("cluster"), "kube-controller-manager"),
      `--kubeconfig=${this.cluster.kubeconfig}`,
      "--controllers=csrsigning",
      `--cluster-signing-cert-file=${this.pki.caCert}`,
      `--cluster-signing-key-file=${this.pki.caKey}`,
      `--cluster-signing-duration=${seconds}s`,
      "--leader-elect=false",
      "--secure-port=0",
    ]);
  }

  bootstrapperToken(): Promise<string> {
    return this.cluster.tokenOf(BOOTSTRAPPER.namespace, BOOTSTRAPPER.name);
  }

  /** Lets the guests reach the API server: a child listens in the hypervisor's namespace, and hands its socket over. */
  async serveTo({ enterNetwork: [file = "", ...args] }: Hypervisor, port = RELAY_PORT): Promise<void> {
    const script = `const s = net.createServer().listen(${port}, "0.0.0.0", () => process.send("", s)); process.on("message", () => process.exit())`;
    const child = spawn(file, [...args, process.execPath, "-e", script], {
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const [, server] = (await once(child, "message")) as [string, Server];
    child.send("");
    await once(child, "exit");
    server.on("connection", (guest) => {
      const api = connect(Number(new URL(this.cluster.server).port), "127.0.0.1");
      for (const [from, to] of [
        [guest, api],
        [api, guest],
      ] as const)
        from.on("error", () => to.destroy()).pipe(to);
    });
    this.#site.defer(() => server.close());
  }

  /** Completes the bootstrap once the masters have joined, and the installation once the workers have. */
  async playOperators(masters: number, workers: number): Promise<void> {
    const { api } = this.cluster;
    const joined = (wanted: number) =>
      until(
        `${wanted} nodes`,
        async () =>
          this.#site.signal.aborted ||
          ((await api.list(NODES)).length >= wanted && (await api.list(REQUESTS)).length >= 2 * wanted),
        24 * 3600,
      );
    await joined(masters);
    if (!this.#site.signal.aborted) await this.completeBootstrap();
    await joined(masters + workers);
    if (!this.#site.signal.aborted) await this.completeInstallation();
  }

  async completeBootstrap(): Promise<void> {
    const metadata = { namespace: "kube-system", name: "bootstrap" };
    await this.cluster.apply({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { status: "complete" } });
    await this.reportEtcd("3 members are available");
  }

  /** `message` is the etcd operator's, such as "2 of 3 members are available, a is unhealthy". */
  async reportEtcd(message: string): Promise<void> {
    const states = {
      EtcdBootstrapMemberRemoved: "True",
      EtcdMembersAvailable: "True",
      EtcdMembersDegraded: message.includes(" of ") ? "True" : "False",
    };
    await this.cluster.apply(withConditions(OPERATOR, "Etcd", "cluster", states, message));
  }

  async completeInstallation(): Promise<void> {
    await this.cluster.apply(
      {
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { namespace: "openshift-config-managed", name: "default-ingress-cert" },
        data: { "ca-bundle.crt": readFileSync(this.pki.routerCaCert, "utf8") },
      },
      withConditions(CONFIG, "ClusterOperator", "ingress", { Available: "True", Progressing: "False" }),
      withConditions(CONFIG, "ClusterVersion", "version", {
        Available: "True",
        Progressing: "False",
        Failing: "False",
      }),
    );
  }
}

/** Its conditions are a minute old, so that nobody has to wait for them to be stable. */
function withConditions(
  apiVersion: string,
  kind: string,
  name: string,
  states: Record<string, string>,
  message = "",
): KubeObject {
  const lastTransitionTime = new Date(Date.now() - 60_000).toISOString();
  const conditions = Object.entries(states).map(([type, status]) => ({
    type,
    status,
    message,
    lastTransitionTime,
  }));
  return { apiVersion, kind, metadata: { name }, status: { conditions } };
}

function binding(role: string, subject: JsonObject): KubeObject {
  return {
    apiVersion: `${RBAC}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name: `sandbox:${role}` },
    subjects: [subject],
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: role },
  };
}
