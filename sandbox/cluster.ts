import { generateKeyPairSync, randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { stringify } from "yaml";
import { KubeApi } from "../components/platform/kube/api.ts";
import { type Kind, type KubeObject, NAMESPACES } from "../components/platform/kube/objects.ts";
import { hasStatus, KubeTransport } from "../components/platform/kube/transport.ts";
import { condaTools } from "../toolchain/conda.ts";
import { Etcd } from "./etcd.ts";
import { type Daemon, freePort, type Site, until } from "./site.ts";

export interface PolicyRule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

export interface ClusterOptions {
  /** Added to the API server's. */
  flags?: readonly string[];
  /** Gives etcd and the API server one thread each, and requests no fair queues. A few clients then cost less CPU. */
  frugal?: boolean;
}

const RBAC = "rbac.authorization.k8s.io";
const ACCESS_REVIEWS = { apiVersion: "authorization.k8s.io/v1", plural: "subjectaccessreviews" };
const SYSTEM_NAMESPACES = ["default", "kube-node-lease", "kube-public", "kube-system"];

const isBuiltIn = (group: string) => !group.includes(".") || group.endsWith(".k8s.io");

export function kindOf({ apiVersion = "v1", kind = "" }: Pick<KubeObject, "apiVersion" | "kind">): Kind {
  if (kind === "NetworkAttachmentDefinition") return { apiVersion, plural: "network-attachment-definitions" };
  return { apiVersion, plural: `${kind.toLowerCase().replace(/y$/, "ie").replace(/s$/, "se")}s` };
}

/** A real kube-apiserver and etcd on loopback, with token logins and RBAC, and no controllers. */
export class Cluster {
  readonly server: string;
  readonly kubeconfig: string;
  /** KUBECONFIG, and a PATH with `oc` on it. */
  readonly env: Record<string, string>;
  readonly adminToken = randomBytes(16).toString("hex");
  readonly #site: Site;
  readonly #dir: string;
  readonly #command: string[];
  readonly #etcd: Etcd;
  #serverEnv = process.env;
  #emptyRevision = 0;
  #apiServer: Daemon | undefined;
  #api: KubeApi | undefined;

  static async start(site: Site, { flags = [], frugal = false }: ClusterOptions = {}): Promise<Cluster> {
    const bin = await condaTools("cluster");
    const dir = site.folder("cluster");
    const env = { ...process.env, ...(frugal && { GOMAXPROCS: "1" }) };
    const etcd = await Etcd.start(site, bin, join(dir, "etcd"), env);
    const cluster = new Cluster(site, dir, bin, etcd, await freePort());
    cluster.#command.push(`--enable-priority-and-fairness=${!frugal}`, ...flags);
    cluster.#serverEnv = env;
    await cluster.resume();
    cluster.#emptyRevision = await etcd.revision();
    return cluster;
  }

  private constructor(site: Site, dir: string, bin: string, etcd: Etcd, port: number) {
    this.#site = site;
    this.#etcd = etcd;
    this.#dir = dir;
    this.server = `https://127.0.0.1:${port}`;
    this.kubeconfig = join(dir, "admin.kubeconfig");
    this.env = { KUBECONFIG: this.kubeconfig, PATH: `${bin}${delimiter}${process.env.PATH}` };
    const tokens = join(dir, "tokens.csv");
    const key = join(dir, "accounts.key");
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    writeFileSync(key, privateKey.export({ type: "sec1", format: "pem" }));
    writeFileSync(tokens, `${this.adminToken},admin,admin,system:masters\n`);
    this.#command = [
      join(bin, "kube-apiserver"),
      `--etcd-servers=${etcd.url}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      `--secure-port=${port}`,
      `--cert-dir=${dir}`,
      `--token-auth-file=${tokens}`,
      "--authorization-mode=RBAC",
      "--endpoint-reconciler-type=none",
      "--service-cluster-ip-range=192.0.2.0/24",
      "--service-account-issuer=https://sandbox.invalid",
      `--service-account-key-file=${key}`,
      `--service-account-signing-key-file=${key}`,
    ];
  }

  /** A client with every right. */
  get api(): KubeApi {
    return (this.#api ??= new KubeApi({ kubeconfig: this.kubeconfig }));
  }

  /** The server's certificate, valid for 127.0.0.1, for webhooks and proxies to serve with too. */
  get tls(): { cert: Buffer; key: Buffer } {
    const read = (name: string) => readFileSync(join(this.#dir, name));
    return { cert: read("apiserver.crt"), key: read("apiserver.key") };
  }

  /** Kills the API server. Its data stays. */
  async halt(): Promise<void> {
    await this.#apiServer?.stop();
    this.#apiServer = undefined;
  }

  async resume(): Promise<void> {
    const daemon = (this.#apiServer = this.#site.spawn("kube-apiserver", this.#command, this.#serverEnv));
    await until("kube-apiserver to be ready", async () => {
      if (daemon.process.exitCode !== null) return true;
      if (!existsSync(join(this.#dir, "apiserver.key"))) throw new Error(daemon.log());
      this.writeKubeconfig("admin", this.adminToken);
      const transport = new KubeTransport({ kubeconfig: this.kubeconfig });
      (await transport.open({ method: "GET", path: "/readyz", action: "ask for readiness" })).resume();
      const names = (await this.api.list(NAMESPACES)).map(({ metadata }) => metadata.name);
      return SYSTEM_NAMESPACES.every((name) => names.includes(name));
    });
    if (daemon.process.exitCode !== null) throw new Error(`kube-apiserver did not start:\n${daemon.log()}`);
  }

  /** Removes every object that was made since the start. It does so in etcd, past finalizers and webhooks. */
  async reset(): Promise<void> {
    await this.#etcd.deleteSince(this.#emptyRevision);
    if (!this.#apiServer) await this.resume();
    // The server learns of the deletions through its watches.
    await until("the removed APIs to be gone", async () => {
      const transport = new KubeTransport({ kubeconfig: this.kubeconfig });
      const discovery = await transport.send({ method: "GET", path: "/apis", action: "discover APIs" });
      return (discovery as { groups: { name: string }[] }).groups.every(({ name }) => isBuiltIn(name));
    });
  }

  writeKubeconfig(user: string, token: string, server = this.server): string {
    const path = join(this.#dir, `${user}.kubeconfig`);
    const cluster = { server, "certificate-authority-data": this.tls.cert.toString("base64") };
    const config = {
      apiVersion: "v1",
      kind: "Config",
      "current-context": user,
      clusters: [{ name: "sandbox", cluster }],
      users: [{ name: user, user: { token } }],
      contexts: [{ name: user, context: { cluster: "sandbox", user } }],
    };
    writeFileSync(path, stringify(config), { mode: 0o600 });
    return path;
  }

  /** Creates objects, or replaces them, as an export would be restored. Their namespaces are made first. */
  async apply(...objects: KubeObject[]): Promise<void> {
    for (const object of objects) {
      const { uid, resourceVersion, creationTimestamp, managedFields, ...metadata } = object.metadata;
      const kind = kindOf(object);
      if (metadata.namespace) await this.namespace(metadata.namespace);
      await this.api.create(kind, { ...object, metadata }).catch(async (error: unknown) => {
        if (!hasStatus(error, 409)) throw error;
        const live = await this.api.get(kind, metadata);
        const current = { ...metadata, resourceVersion: live?.metadata.resourceVersion };
        await this.api.update(kind, metadata, { ...object, metadata: current });
      });
      if (object.kind === "CustomResourceDefinition") await this.#established(object);
    }
  }

  async namespace(name: string): Promise<void> {
    await this.api.create(NAMESPACES, { metadata: { name } }).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }

  /** A real token of a ServiceAccount. */
  async tokenOf(namespace: string, name: string): Promise<string> {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
    const transport = new KubeTransport({ kubeconfig: this.kubeconfig });
    const answer = await transport.send({ method: "POST", path, action: "make a token", body: { spec: {} } });
    return (answer as { status: { token: string } }).status.token;
  }

  /** The kubeconfig of a new user with exactly these rights, by namespace. "*" is the whole cluster. */
  async user(name: string, rights: Record<string, PolicyRule[]>): Promise<string> {
    await this.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "default", name } });
    for (const [where, rules] of Object.entries(rights)) {
      const [kind, metadata] =
        where === "*" ? ["ClusterRole", { name }] : ["Role", { name, namespace: where }];
      const subjects = [{ kind: "ServiceAccount", namespace: "default", name }];
      await this.apply(
        { apiVersion: `${RBAC}/v1`, kind, metadata, rules },
        {
          apiVersion: `${RBAC}/v1`,
          kind: `${kind}Binding`,
          metadata,
          subjects,
          roleRef: { apiGroup: RBAC, kind, name },
        },
      );
      await this.#granted(`system:serviceaccount:default:${name}`, metadata.namespace, rules[0]);
    }
    return this.writeKubeconfig(name, await this.tokenOf("default", name));
  }

  /** The server learns of a role through a watch, and refuses its holder until then. */
  async #granted(user: string, namespace: string | undefined, rule: PolicyRule | undefined): Promise<void> {
    if (!rule) return;
    const group = rule.apiGroups[0];
    const resource = rule.resources[0];
    const verb = rule.verbs[0];
    const resourceAttributes = { namespace, group, resource, verb, name: rule.resourceNames?.[0] };
    await until(`${user} to get its rights`, async () => {
      const review = { metadata: { name: "" }, spec: { user, resourceAttributes } } as KubeObject;
      const { status } = await this.api.create(ACCESS_REVIEWS, review);
      return (status as { allowed: boolean }).allowed;
    });
  }

  async #established(crd: KubeObject): Promise<void> {
    const { group, names, versions } = crd.spec as {
      group: string;
      names: { plural: string };
      versions: { name: string }[];
    };
    const kind = { apiVersion: `${group}/${versions[0]?.name}`, plural: names.plural };
    await until(`${crd.metadata.name} to be served`, () => this.api.list(kind));
  }
}
