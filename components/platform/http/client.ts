// Every HTTP request that Shiftyard makes goes through here. It is Node's own client, which costs nothing to load.
import type { Agent, IncomingMessage, OutgoingHttpHeaders } from "node:http";
import https, { type RequestOptions } from "node:https";
import { isIP } from "node:net";
import { createSecureContext, getCACertificates, type SecureContextOptions } from "node:tls";
import { urlToHttpOptions } from "node:url";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { codeOf } from "../errors.ts";

// An `import` would read every export, and so load Node's WebSocket client, which takes a tenth of a command's start.
const http = process.getBuiltinModule("node:http");

export interface HttpRequest {
  method?: string;
  headers?: OutgoingHttpHeaders;
  /** Bytes, since with a body of text Node would encode the headers as UTF-8 a second time. */
  body?: Buffer;
  signal?: AbortSignal | undefined;
  /** The time until the answer's last byte. */
  deadlineMs?: number | undefined;
  /** The longest time in which nothing arrives. */
  silenceMs?: number;
}

export class TimedOut extends Error {
  constructor(ms: number) {
    super(`no answer within ${ms / 1000} s`);
  }
}

const MAX_RETRY_AFTER_MS = 60_000;

/** A pool of connections to one server, directly or through a proxy. */
export class HttpClient {
  readonly #options: RequestOptions;
  /** Set for a proxy that is sent the requests themselves, rather than asked for a tunnel. */
  readonly #proxyHeaders: OutgoingHttpHeaders | undefined;

  /** The proxies' libraries load only where there is one. */
  static async to(server: URL, proxy: URL | undefined, tls: RequestOptions): Promise<HttpClient> {
    const direct = { ...addressOf(server), ...tls };
    if (!proxy) return new HttpClient({ ...direct, agent: poolFor(server) });
    if (proxy.protocol.startsWith("socks")) {
      const { SocksProxyAgent } = await import("socks-proxy-agent");
      // Go has the proxy resolve the server's name, which this library does only for socks5h.
      const agent = new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"), { keepAlive: true });
      return new HttpClient({ ...direct, agent });
    }
    if (server.protocol === "https:") {
      const { HttpsProxyAgent } = await import("hpagent");
      const agent = new HttpsProxyAgent({ keepAlive: true, proxy, timeout: 30_000 });
      return new HttpClient({ ...direct, agent });
    }
    // Most proxies refuse a tunnel to port 80.
    const { auth, hostname } = urlToHttpOptions(proxy);
    const servername = hostname && !isIP(hostname) ? hostname : "";
    return new HttpClient(
      { ...addressOf(proxy), agent: poolFor(proxy), servername },
      { Host: server.host, ...(auth && { "Proxy-Authorization": basicAuthorization(auth) }) },
    );
  }

  private constructor(options: RequestOptions, proxyHeaders?: OutgoingHttpHeaders) {
    this.#options = options;
    this.#proxyHeaders = proxyHeaders;
  }

  /** Resolves once an answer begins, whatever its status. A later failure is an error of that stream. */
  send(url: URL, request: HttpRequest): Promise<IncomingMessage> {
    const { method, body, signal, deadlineMs, silenceMs } = request;
    const path = (this.#proxyHeaders ? url.origin : "") + url.pathname + url.search;
    const headers = { "User-Agent": "shiftyard", ...this.#proxyHeaders, ...request.headers };
    const options = { ...this.#options, method, path, headers, signal, timeout: silenceMs };
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const sent = (options.protocol === "https:" ? https : http).request(options);
      const giveUp = (ms: number) => {
        const error = new TimedOut(ms);
        // A request that still waits for its proxy reports nothing when it is destroyed.
        reject(error);
        (response ?? sent).destroy(error);
      };
      if (silenceMs) sent.on("timeout", () => giveUp(silenceMs));
      if (deadlineMs) {
        // A timer, since a signal for each request would add a third to its CPU time.
        const timer = setTimeout(giveUp, deadlineMs, deadlineMs).unref();
        sent.on("close", () => clearTimeout(timer));
      }
      sent.on("response", (begun) => resolve((response = begun)));
      sent.on("error", reject).end(body);
    });
  }

  close(): void {
    (this.#options.agent as Agent).destroy();
  }
}

/** Without a `ca`, trusts the machine's authorities, Node's own and those of NODE_EXTRA_CA_CERTS. */
export function tlsOptions({ ca, cert, key }: SecureContextOptions = {}): RequestOptions {
  // Node alone would trust only its own list, and would want a chain to end in a root.
  ca ??= [...new Set([...getCACertificates("system"), ...getCACertificates("default")])];
  const secureContext = createSecureContext({ ca, cert, key, allowPartialTrustChain: true });
  return { secureContext } as RequestOptions;
}

/** The whole answer, unpacked if it came as gzip. */
export async function readBody(response: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of response) chunks.push(chunk as Buffer);
  const bytes = Buffer.concat(chunks);
  const isPacked = response.headers["content-encoding"] === "gzip";
  return (isPacked ? await promisify(gunzip)(bytes, { chunkSize: 2 ** 20 }) : bytes).toString();
}

/** The pause that a server asks for before the next attempt, if it does, up to a minute. */
export function retryAfterMs({ headers }: IncomingMessage): number | undefined {
  const seconds = Number(headers["retry-after"] ?? NaN);
  return seconds >= 0 ? Math.min(MAX_RETRY_AFTER_MS, 1000 * seconds) : undefined;
}

/** Whether a request failed over a certificate, which no further attempt can fix. */
export function isUntrusted(error: unknown): boolean {
  return /CERT|SIGNATURE|SSL|TLS/.test(codeOf(error) ?? "");
}

export function basicAuthorization(userAndPassword: string): string {
  return `Basic ${Buffer.from(userAndPassword).toString("base64")}`;
}

function addressOf(url: URL): RequestOptions {
  const { protocol, hostname, port } = urlToHttpOptions(url);
  return { protocol, hostname, port };
}

function poolFor({ protocol }: URL): Agent {
  return new (protocol === "https:" ? https : http).Agent({ keepAlive: true });
}
