// A kubeconfig's `exec` entry, run as client-go runs it.
import { execa } from "execa";
import { z } from "zod";
import { ShiftyardError } from "../errors.ts";
import { canonical } from "../json.ts";
import { oneLine } from "../text.ts";
import { parseDocuments } from "../yaml.ts";
import type { ClusterEntry, ExecEntry } from "./kubeconfig.ts";

const credentialSchema = z
  .object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.coerce.date().nullish(),
  })
  .refine((status) => status.token || (status.clientCertificateData && status.clientKeyData));

export type Credential = z.infer<typeof credentialSchema>;

/** Long enough for a person to finish a login in their browser. */
const TIMEOUT_MINUTES = 5;

// A plugin may open a browser or call a metered service, so all the clients of a process share its credential.
const plugins = new Map<string, CredentialPlugin>();

export class CredentialPlugin {
  readonly #exec: ExecEntry;
  readonly #clusterInfo: object | undefined;
  #credential: Credential | undefined;
  #running: Promise<Credential> | undefined;

  static of(exec: ExecEntry, cluster: ClusterEntry, ca: Buffer | undefined): CredentialPlugin {
    const clusterInfo = exec.provideClusterInfo ? describeCluster(cluster, ca) : undefined;
    const key = canonical([exec, clusterInfo]);
    const plugin = plugins.get(key) ?? new CredentialPlugin(exec, clusterInfo);
    plugins.set(key, plugin);
    return plugin;
  }

  private constructor(exec: ExecEntry, clusterInfo: object | undefined) {
    this.#exec = exec;
    this.#clusterInfo = clusterInfo;
  }

  /** Runs the plugin only if it has given no credential yet, or that one has expired or been rejected. */
  async credential(): Promise<Credential> {
    const expires = this.#credential?.expirationTimestamp?.getTime() ?? Infinity;
    if (this.#credential && Date.now() < expires) return this.#credential;
    this.#running ??= this.#run().finally(() => (this.#running = undefined));
    return this.#running;
  }

  /** Several requests may be rejected for one credential. The later ones must not discard its successor. */
  discard(rejected: Credential): void {
    if (this.#credential === rejected) this.#credential = undefined;
  }

  async #run(): Promise<Credential> {
    const { apiVersion, command, args, env, installHint } = this.#exec;
    const spec = { cluster: this.#clusterInfo, interactive: false };
    const result = await execa(command, args ?? [], {
      env: {
        ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value ?? ""])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: "ExecCredential", apiVersion, spec }),
      },
      stdin: "ignore",
      // This is where a plugin says why it failed, or which page to open.
      stderr: "inherit",
      timeout: TIMEOUT_MINUTES * 60_000,
      reject: false,
    });
    // Its arguments and its output may hold credentials, so no error quotes them.
    const failure = (text: string) =>
      new ShiftyardError(`cluster.kubeconfig: the credential plugin ${oneLine(command)} ${text}`);
    const tryIt = "Run `oc whoami` with this kubeconfig to see why, or to log in.";
    if (result.code === "ENOENT")
      throw failure(`is not installed. ${oneLine(installHint || "Put it on PATH.")}`);
    if (result.timedOut) throw failure(`gave no answer in ${TIMEOUT_MINUTES} minutes. ${tryIt}`);
    if (result.failed)
      throw failure(`failed (${result.code ?? result.signal ?? `exit code ${result.exitCode}`}). ${tryIt}`);
    this.#credential = parseCredential(result.stdout);
    if (!this.#credential) throw failure(`printed no ExecCredential with a token or a certificate. ${tryIt}`);
    return this.#credential;
  }
}

function parseCredential(output: string): Credential | undefined {
  try {
    return z.object({ status: credentialSchema }).parse(parseDocuments(output, "")[0]).status;
  } catch {
    return undefined;
  }
}

function describeCluster(cluster: ClusterEntry, ca: Buffer | undefined): object {
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"] ?? undefined,
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] ?? undefined,
    "certificate-authority-data": ca?.toString("base64"),
    "proxy-url": cluster["proxy-url"] ?? undefined,
    config:
      cluster.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension ?? null,
  };
}
