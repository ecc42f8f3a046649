// Finding and reading kubeconfigs, as `oc` does. Only the entries in use need to be complete.
import { existsSync } from "node:fs";
import { delimiter, dirname, resolve } from "node:path";
import { z } from "zod";
import { ShiftyardError } from "../errors.ts";
import { readText, resolvePath } from "../files.ts";
import { mockedRun } from "../mocked.ts";
import { parseDocuments } from "../yaml.ts";

/** Where credentials are found: the `cluster` section, resolved. */
export interface ClusterRef {
  kubeconfig?: string;
  context?: string;
  moveTo?: string;
  requestTimeoutSeconds?: number;
}

export const KUBECONFIG_PLACE = "cluster.kubeconfig";
const POD_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

const name = z.coerce.string();
const optional = z.string().nullish();

const clusterEntry = z.object({
  server: z.string().min(1),
  "certificate-authority": optional,
  "certificate-authority-data": optional,
  "insecure-skip-tls-verify": z.boolean().nullish(),
  "tls-server-name": optional,
  "proxy-url": optional,
  "disable-compression": z.boolean().nullish(),
  extensions: z.array(z.object({ name, extension: z.unknown() })).nullish(),
});

const execEntry = z.object({
  apiVersion: z.string().default("client.authentication.k8s.io/v1beta1"),
  command: z.string().min(1),
  args: z.array(z.coerce.string()).nullish(),
  env: z.array(z.object({ name, value: z.coerce.string().nullish() })).nullish(),
  installHint: optional,
  provideClusterInfo: z.boolean().nullish(),
});

const userEntry = z.object({
  token: optional,
  tokenFile: optional,
  username: optional,
  password: optional,
  "client-certificate": optional,
  "client-certificate-data": optional,
  "client-key": optional,
  "client-key-data": optional,
  as: optional,
  "as-uid": optional,
  "as-groups": z.array(z.string()).nullish(),
  "as-user-extra": z.record(z.string(), z.array(z.string())).nullish(),
  exec: execEntry.nullish(),
  "auth-provider": z.object({ name, config: z.object({ "id-token": optional }).nullish() }).nullish(),
});

const entries = z
  .array(z.looseObject({ name: name.default("") }))
  .nullish()
  .transform((list) => list ?? []);
const fileSchema = z.object({
  "current-context": name.nullish(),
  clusters: entries,
  users: entries,
  contexts: entries,
});

export type ClusterEntry = z.infer<typeof clusterEntry>;
export type UserEntry = z.infer<typeof userEntry>;
export type ExecEntry = z.infer<typeof execEntry>;

/** `path` is absolute, and unset for a kubeconfig that was given as content. `source` starts its errors. */
type KubeconfigFile = z.infer<typeof fileSchema> & { source: string; path?: string };

/** A context with its cluster and user. Their paths are absolute, and `server` is a URL. */
export interface Context {
  name: string;
  cluster: ClusterEntry;
  user: UserEntry;
}

/** Whether `cluster.kubeconfig` holds a kubeconfig itself, and so credentials, rather than a path. */
export function isKubeconfigContent(value: string): boolean {
  return /\n|^\s*\{/.test(value);
}

export function readContext(ref: ClusterRef): Context {
  const files = kubeconfigFiles(ref);
  if (files.length > 0) return chooseContext(files, ref.context);
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = process.env;
  if (host && existsSync(`${POD_ACCOUNT}/token`)) {
    const server = `https://${host.includes(":") ? `[${host}]` : host}:${port}`;
    const cluster = { server, "certificate-authority": `${POD_ACCOUNT}/ca.crt` };
    return { name: "in-cluster", cluster, user: { tokenFile: `${POD_ACCOUNT}/token` } };
  }
  const looked = process.env.KUBECONFIG
    ? `KUBECONFIG names ${process.env.KUBECONFIG}, which`
    : "~/.kube/config";
  throw new ShiftyardError(
    `No cluster to talk to: ${looked} does not exist. Run \`oc login\`, or set ${KUBECONFIG_PLACE} to a kubeconfig.`,
  );
}

/** What another program would find in the first kubeconfig file alone. All is unset if there is none. */
export function summarizeKubeconfig(ref: ClusterRef): {
  path?: string;
  currentContext?: string;
  firstServer?: string;
} {
  const [file] = mockedRun() ? [] : kubeconfigFiles(ref);
  const first = clusterEntry.safeParse(file?.clusters[0]?.cluster).data;
  return {
    path: file?.path,
    currentContext: file?.contexts.find((entry) => entry.name === file["current-context"])?.name,
    firstServer: first && serverAddress(first),
  };
}

/** A cluster's address as messages and state show it: with no login in it, and no slash at its end. */
export function serverAddress({ server }: ClusterEntry): string {
  return server.replace(/^(\w+:\/\/)[^/]*@/, "$1").replace(/\/+$/, "");
}

function kubeconfigFiles({ kubeconfig }: ClusterRef): KubeconfigFile[] {
  if (kubeconfig && isKubeconfigContent(kubeconfig)) return [parseKubeconfig(kubeconfig, KUBECONFIG_PLACE)];
  const ambient = (process.env.KUBECONFIG || "~/.kube/config").split(delimiter);
  const paths = kubeconfig ? [kubeconfig] : ambient.filter((path) => path && existsSync(resolvePath(path)));
  const place = kubeconfig ? KUBECONFIG_PLACE : "kubeconfig";
  return paths.map((path) => ({
    ...parseKubeconfig(readText(path, place), `${place}: ${path}`),
    path: resolvePath(path),
  }));
}

function parseKubeconfig(content: string, source: string): KubeconfigFile {
  const parsed = fileSchema.safeParse(parseDocuments(content, source)[0] ?? {});
  if (parsed.success) return { ...parsed.data, source };
  throw new ShiftyardError(
    `${source} is not a kubeconfig: check ${firstPath(parsed.error) || "its top level"}.`,
  );
}

function chooseContext(files: KubeconfigFile[], wanted: string | undefined): Context {
  const chosen = wanted ?? files.map((file) => file["current-context"]).find(Boolean);
  const context = findEntry(
    files,
    "context",
    chosen,
    z.object({ cluster: name.nullish(), user: name.nullish() }),
  );
  if (!chosen || !context) {
    const problem = chosen ? `"${chosen}" is not in the kubeconfig` : "the kubeconfig has no current context";
    const names = [...new Set(files.flatMap((file) => file.contexts.map((entry) => entry.name)))].join(", ");
    throw new ShiftyardError(
      `cluster.context: ${problem}. ${names ? `Use one of: ${names}.` : "Run `oc login`."}`,
    );
  }
  const cluster = findEntry(files, "cluster", context.cluster, clusterEntry);
  const user = findEntry(files, "user", context.user, userEntry) ?? {};
  // An address with no scheme means plain HTTP, as `oc proxy` serves it.
  const server = cluster?.server.includes("://") ? cluster.server : `http://${cluster?.server}`;
  if (!cluster || !URL.canParse(server)) {
    throw new ShiftyardError(
      `cluster.context: "${chosen}" uses the cluster "${context.cluster ?? ""}", for which the kubeconfig has no server URL. Run \`oc login\`.`,
    );
  }
  return {
    name: chosen,
    cluster: { ...cluster, server },
    user: new URL(server).protocol === "https:" ? user : withoutCredentials(user),
  };
}

/** What `oc` sends over plain HTTP. It still impersonates, since that narrows the rights of an `oc proxy`. */
function withoutCredentials(user: UserEntry): UserEntry {
  return Object.fromEntries(Object.entries(user).filter(([key]) => /^as(-|$)/.test(key)));
}

const PATH_KEYS = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

// The first file that defines a name wins, and the entry's paths are relative to that file.
function findEntry<Entry extends Record<string, unknown>>(
  files: KubeconfigFile[],
  kind: "context" | "cluster" | "user",
  wanted: string | null | undefined,
  schema: z.ZodType<Entry>,
): Entry | undefined {
  for (const file of files) {
    const found = file[`${kind}s`].find((entry) => entry.name === wanted);
    if (!found) continue;
    const parsed = schema.safeParse(found[kind] ?? {});
    if (parsed.success) return withPathsFrom(file.path ? dirname(file.path) : ".", parsed.data);
    throw new ShiftyardError(
      `${file.source} cannot be used: check ${firstPath(parsed.error)} of the ${kind} "${wanted}".`,
    );
  }
  return undefined;
}

function withPathsFrom<Entry extends Record<string, unknown>>(folder: string, entry: Entry): Entry {
  const paths = PATH_KEYS.flatMap((key) =>
    entry[key] ? [[key, resolve(folder, String(entry[key]))] as const] : [],
  );
  const { exec } = entry as UserEntry;
  // A command with no slash is looked up on PATH.
  const plugin = exec?.command.includes("/") && { exec: { ...exec, command: resolve(folder, exec.command) } };
  return { ...entry, ...Object.fromEntries(paths), ...plugin };
}

// The value itself may be a credential.
function firstPath({ issues }: z.ZodError): string {
  return z.core.toDotPath(issues[0]?.path ?? []);
}
