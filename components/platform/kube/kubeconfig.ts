import { existsSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { delimiter, dirname, resolve } from "node:path";
import { z } from "zod";
import { messageOf, ShiftyardError } from "../errors.ts";
import { readBytes, readText, resolvePath } from "../files.ts";
import { oneLine } from "../text.ts";
import { parseDocuments } from "../yaml.ts";

/** Where credentials are found: the `cluster` section, resolved. */
export interface ClusterRef {
  kubeconfig?: string;
  context?: string;
  moveTo?: string;
  requestTimeoutSeconds?: number;
}

export interface Login {
  server: string;
  /** The context's name, for messages. */
  context: string;
  /** TLS settings, headers and, behind a proxy, an agent. Ask before each request, as tokens expire. */
  options(): Promise<RequestOptions>;
}

const PLACE = "cluster.kubeconfig";
const POD_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

const optional = z.string().nullish();
const clusterEntry = z.looseObject({
  server: z.string(),
  "certificate-authority": optional,
  "certificate-authority-data": optional,
  "insecure-skip-tls-verify": z.boolean().nullish(),
  "tls-server-name": optional,
  "proxy-url": optional,
});
const userEntry = z.looseObject({
  token: optional,
  tokenFile: optional,
  "client-certificate": optional,
  "client-certificate-data": optional,
  "client-key": optional,
  "client-key-data": optional,
});
const name = z.coerce.string();
const fileSchema = z.object({
  "current-context": name.nullish(),
  clusters: z.array(z.object({ name, cluster: clusterEntry })).nullish(),
  users: z.array(z.object({ name, user: userEntry.nullish() })).nullish(),
  contexts: z.array(z.object({ name, context: z.object({ cluster: name, user: name.nullish() }) })).nullish(),
});
type Cluster = z.infer<typeof clusterEntry>;
type User = z.infer<typeof userEntry>;
/** `path` is absolute, and unset for a kubeconfig that was given as content. */
type KubeconfigFile = z.infer<typeof fileSchema> & { path?: string };

/** Whether `cluster.kubeconfig` holds a kubeconfig itself, and so credentials, rather than a path. */
export function isKubeconfigContent(value: string): boolean {
  return /\n|^\s*\{/.test(value);
}

export function loadLogin(ref: ClusterRef): Login {
  const files = kubeconfigFiles(ref);
  if (files.length > 0) return chooseContext(files, ref.context);
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  if (host && existsSync(`${POD_ACCOUNT}/token`)) {
    const server = `https://${host.includes(":") ? `[${host}]` : host}:${port}`;
    const cluster = { server, "certificate-authority": `${POD_ACCOUNT}/ca.crt` };
    return login("in-cluster", cluster, { tokenFile: `${POD_ACCOUNT}/token` });
  }
  const looked = process.env.KUBECONFIG
    ? `KUBECONFIG names ${process.env.KUBECONFIG}, which`
    : "~/.kube/config";
  throw new ShiftyardError(
    `No cluster to talk to: ${looked} does not exist. Run \`oc login\`, or set ${PLACE} to a kubeconfig.`,
  );
}

/** What another program would find in the first kubeconfig file alone. All is unset if there is none. */
export function summarizeKubeconfig(ref: ClusterRef): {
  path?: string;
  currentContext?: string;
  firstServer?: string;
} {
  const [file] = kubeconfigFiles(ref);
  const first = file?.clusters?.[0];
  return {
    path: file?.path,
    currentContext: file?.contexts?.find((entry) => entry.name === file["current-context"])?.name,
    firstServer: first && serverOf(first.cluster),
  };
}

function kubeconfigFiles({ kubeconfig }: ClusterRef): KubeconfigFile[] {
  if (kubeconfig && isKubeconfigContent(kubeconfig)) return [parseKubeconfig(kubeconfig, PLACE, ".")];
  const ambient = (process.env.KUBECONFIG || "~/.kube/config").split(delimiter);
  const paths = kubeconfig ? [kubeconfig] : ambient.filter((path) => path && existsSync(resolvePath(path)));
  const place = kubeconfig ? PLACE : "kubeconfig";
  return paths.map((path) => ({
    ...parseKubeconfig(readText(path, place), `${place}: ${path}`, dirname(resolvePath(path))),
    path: resolvePath(path),
  }));
}

function parseKubeconfig(content: string, source: string, folder: string): KubeconfigFile {
  const parsed = fileSchema.safeParse(parseDocuments(content, source)[0] ?? {});
  if (!parsed.success) {
    const where = z.core.toDotPath(parsed.error.issues[0]?.path ?? []) || "its top level";
    throw new ShiftyardError(`${source} is not a kubeconfig: check ${where}.`);
  }
  // A kubeconfig's paths are relative to the file itself.
  const { clusters, users } = parsed.data;
  for (const entry of [
    ...(clusters ?? []).map((c) => c.cluster),
    ...(users ?? []).map((u) => u.user ?? {}),
  ]) {
    for (const key of ["certificate-authority", "client-certificate", "client-key", "tokenFile"]) {
      const path = entry[key];
      if (path && typeof path === "string") entry[key] = resolve(folder, path);
    }
  }
  return parsed.data;
}

// As in `oc`, the first file that defines a name wins.
function chooseContext(files: KubeconfigFile[], wanted: string | undefined): Login {
  const contexts = files.flatMap((file) => file.contexts ?? []);
  const chosen = wanted ?? files.map((file) => file["current-context"]).find(Boolean);
  const context = contexts.find((entry) => entry.name === chosen);
  if (!context) {
    const problem = chosen ? `"${chosen}" is not in the kubeconfig` : "the kubeconfig has no current context";
    const names = [...new Set(contexts.map((entry) => entry.name))].join(", ");
    throw new ShiftyardError(
      `cluster.context: ${problem}. ${names ? `Use one of: ${names}.` : "Run `oc login`."}`,
    );
  }
  const cluster = files.flatMap((f) => f.clusters ?? []).find((c) => c.name === context.context.cluster);
  const user = files.flatMap((f) => f.users ?? []).find((u) => u.name === context.context.user);
  if (!cluster || !URL.canParse(cluster.cluster.server)) {
    throw new ShiftyardError(
      `cluster.context: "${context.name}" uses the cluster "${context.context.cluster}", for which the kubeconfig has no server URL. Run \`oc login\`.`,
    );
  }
  return login(context.name, cluster.cluster, user?.user ?? {});
}

function serverOf(cluster: Cluster): string {
  return cluster.server.replace(/\/+$/, "");
}

function login(context: string, cluster: Cluster, user: User): Login {
  const server = serverOf(cluster);
  const plain = !cluster["proxy-url"] && Object.keys(user).every((key) => key in userEntry.shape);
  return { server, context, options: plain ? plainOptions(cluster, user) : libraryOptions(cluster, user) };
}

// Tokens and certificates are sent as they are. Loading the client library for them would add a second to every run.
function plainOptions(cluster: Cluster, user: User): Login["options"] {
  const pem = (data?: string | null, path?: string | null) =>
    data ? Buffer.from(data, "base64") : path ? readBytes(path, PLACE) : undefined;
  const tls: RequestOptions = {
    ca: pem(cluster["certificate-authority-data"], cluster["certificate-authority"]),
    cert: pem(user["client-certificate-data"], user["client-certificate"]),
    key: pem(user["client-key-data"], user["client-key"]),
    rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
    ...(cluster["tls-server-name"] && { servername: cluster["tls-server-name"] }),
  };
  return () => Promise.resolve({ ...tls, headers: bearer(user) });
}

// Credential plugins, OIDC, basic auth, impersonation and proxies.
function libraryOptions(cluster: Cluster, user: User): Login["options"] {
  const loading = import("@kubernetes/client-node").then(({ KubeConfig }) => {
    const config = new KubeConfig();
    config.loadFromString(
      JSON.stringify({
        clusters: [{ name: "it", cluster }],
        users: [{ name: "it", user }],
        contexts: [{ name: "it", context: { cluster: "it", user: "it" } }],
        "current-context": "it",
      }),
    );
    return config;
  });
  return async () => {
    const options: RequestOptions = { headers: bearer(user) };
    try {
      await (await loading).applyToHTTPSOptions(options);
    } catch (error) {
      throw new ShiftyardError(`${PLACE}: getting credentials failed: ${oneLine(messageOf(error))}`);
    }
    if (!cluster["proxy-url"]) delete options.agent;
    return options;
  };
}

function bearer(user: User): Record<string, string> {
  const token = user.tokenFile ? readText(user.tokenFile, PLACE) : user.token;
  return token ? { Authorization: `Bearer ${token.trim()}` } : {};
}
