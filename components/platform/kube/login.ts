// From a kubeconfig's context to what a request needs: a connection, a certificate and headers.
import { existsSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import type { RequestOptions } from "node:https";
import { messageOf, ShiftyardError } from "../errors.ts";
import { readBytes, readText } from "../files.ts";
import { basicAuthorization, HttpClient, tlsOptions } from "../http/client.ts";
import { environmentProxy, parseProxy, type Proxy } from "../http/proxy.ts";
import { oneLine } from "../text.ts";
import type { Credential, CredentialPlugin } from "./credential-plugin.ts";
import {
  type ClusterEntry,
  type ClusterRef,
  KUBECONFIG_PLACE as PLACE,
  readContext,
  serverAddress,
  type UserEntry,
} from "./kubeconfig.ts";
import { OidcToken } from "./oidc.ts";

export interface Authorized {
  client: HttpClient;
  headers: OutgoingHttpHeaders;
  /** Call it if the server answers 401, so that the next request gets another credential. */
  rejected(): void;
}

export interface LoginOptions {
  /** For a lab's own addresses, which no outside proxy can reach. The kubeconfig's `proxy-url` still applies. */
  ignoreProxyVariables?: boolean;
}

export class Login {
  /** The address, with no user or password in it. */
  readonly server: string;
  /** The context's name, for messages. */
  readonly context: string;
  readonly proxy: Proxy | undefined;
  /** Whether to ask for large answers as gzip, which takes a list to a fraction of its size. */
  readonly wantsGzip: boolean;
  readonly #url: URL;
  readonly #cluster: ClusterEntry;
  readonly #user: UserEntry;
  readonly #ca: Buffer | undefined;
  readonly #oidc: OidcToken | undefined;
  #connection: { certificate: string | undefined; client: Promise<HttpClient> } | undefined;

  constructor(ref: ClusterRef, { ignoreProxyVariables }: LoginOptions = {}) {
    const { name, cluster, user } = readContext(ref);
    this.context = name;
    this.#cluster = cluster;
    this.#user = user;
    this.#ca = pem(cluster["certificate-authority-data"], cluster["certificate-authority"]);
    this.#url = new URL(cluster.server);
    this.server = serverAddress(cluster);
    this.#oidc = user["auth-provider"] ? new OidcToken(ref, name, user) : undefined;
    if (cluster["proxy-url"]) this.proxy = parseProxy(cluster["proxy-url"], `${PLACE}: proxy-url`);
    else if (!ignoreProxyVariables) this.proxy = environmentProxy(this.#url);
    this.wantsGzip = !cluster["disable-compression"];
  }

  /** Ask before each request, since tokens expire. */
  async authorize(): Promise<Authorized> {
    const plugin = await this.#plugin();
    const credential = await plugin?.credential();
    const headers = { ...(await this.#authorization(credential)), ...impersonation(this.#user) };
    return {
      client: await this.#connect(credential),
      headers,
      rejected: () => credential && plugin?.discard(credential),
    };
  }

  // As in client-go, a plugin runs only for a user with no other credential.
  async #plugin(): Promise<CredentialPlugin | undefined> {
    const { exec, token, tokenFile, username, ...rest } = this.#user;
    if (
      !exec ||
      token ||
      tokenFile ||
      username ||
      rest["client-certificate"] ||
      rest["client-certificate-data"]
    )
      return undefined;
    const { CredentialPlugin } = await import("./credential-plugin.ts");
    return CredentialPlugin.of(exec, this.#cluster, this.#ca);
  }

  async #authorization(credential: Credential | undefined): Promise<OutgoingHttpHeaders> {
    const user = this.#user;
    const token = credential?.token || tokenOf(user) || (await this.#oidc?.current());
    if (token) return { Authorization: `Bearer ${token.trim()}` };
    const basic = user.username
      ? `${user.username}:${user.password ?? ""}`
      : this.#url.username && decodeURIComponent(`${this.#url.username}:${this.#url.password}`);
    return basic ? { Authorization: basicAuthorization(basic) } : {};
  }

  // A connection keeps the certificate that it was opened with, so a plugin's next certificate needs new ones.
  #connect(credential: Credential | undefined): Promise<HttpClient> {
    const certificate = credential?.clientCertificateData ?? undefined;
    if (!this.#connection || this.#connection.certificate !== certificate) {
      const client = HttpClient.to(this.#url, this.proxy?.url, this.#tls(credential));
      this.#connection = { certificate, client };
    }
    return this.#connection.client;
  }

  #tls(credential: Credential | undefined): RequestOptions {
    const cluster = this.#cluster;
    const user = this.#user;
    const cert =
      credential?.clientCertificateData || pem(user["client-certificate-data"], user["client-certificate"]);
    const key = credential?.clientKeyData || pem(user["client-key-data"], user["client-key"]);
    try {
      return {
        ...tlsOptions({ ca: this.#ca, cert, key }),
        rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
        ...(cluster["tls-server-name"] && { servername: cluster["tls-server-name"] }),
      };
    } catch (error) {
      throw new ShiftyardError(
        `${PLACE}: the client certificate or key of context "${this.context}" cannot be used (${oneLine(messageOf(error))}). Run \`oc login\`, or get the kubeconfig again.`,
      );
    }
  }
}

function pem(data?: string | null, path?: string | null): Buffer | undefined {
  return data ? Buffer.from(data, "base64") : path ? readBytes(path, PLACE) : undefined;
}

// The file is read for each request, since it is rotated. As in client-go, a token beside it stands in for it.
function tokenOf({ token, tokenFile }: UserEntry): string | null | undefined {
  return tokenFile && (!token || existsSync(tokenFile)) ? readText(tokenFile, PLACE) : token;
}

function impersonation(user: UserEntry): OutgoingHttpHeaders {
  // Node sends a header's text as Latin-1, and the server reads UTF-8.
  const utf8 = (text: string) => Buffer.from(text).toString("latin1");
  const extra = Object.entries(user["as-user-extra"] ?? {}).map(([key, values]) => {
    const escaped = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
    return [`Impersonate-Extra-${escaped}`, values.map(utf8)] as const;
  });
  return {
    ...(user.as && { "Impersonate-User": utf8(user.as) }),
    ...(user["as-uid"] && { "Impersonate-Uid": utf8(user["as-uid"]) }),
    ...(user["as-groups"] && { "Impersonate-Group": user["as-groups"].map(utf8) }),
    ...Object.fromEntries(extra),
  };
}
