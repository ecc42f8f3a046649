import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../backoff.ts";
import { codeOf, messageOf, ShiftyardError } from "../errors.ts";
import type { ClusterRef } from "./kubeconfig.ts";
import { type Authorized, Login, type LoginOptions } from "./login.ts";
import { withoutQuotedObjects } from "./quoted-objects.ts";
import { oneLine } from "../text.ts";

export interface KubeRequest {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  /** What is being done, in RBAC's words, for messages: `list virtualmachines.kubevirt.io in team-a`. */
  action: string;
  query?: Record<string, string | undefined>;
  headers?: Record<string, string>;
  body?: unknown;
  /** For a request that must not happen twice: it is repeated only if the server is known not to have acted. */
  once?: boolean | undefined;
  /** Runs just before each attempt. What it throws ends the request. */
  beforeAttempt?: (() => void) | undefined;
  signal?: AbortSignal | undefined;
}

export class KubeError extends ShiftyardError {
  /** The HTTP status, or 0 if no answer came. */
  readonly status: number;
  /** The server's own words without the objects that they quote, or the network's words. */
  readonly detail: string;
  retryAfterMs = 0;
  /** False for an error that trying again cannot fix. */
  retryable: boolean;

  constructor(message: string, status: number, detail: string) {
    super(message);
    this.status = status;
    this.detail = detail;
    this.retryable = status === 0 || status === 429 || status >= 500;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status);
}

// Pauses double from 0.1 s to 5 s. A cluster that has answered before gets about 40 s to come back,
// while one that never has is more likely a wrong address, and is reported at once.
const ATTEMPTS = { firstContact: 4, serverError: 7, outage: 14 };
const MAX_TIMEOUTS = 3;
const MAX_RETRY_AFTER_MS = 60_000;
const TOO_LARGE_FOR_ETCD = /etcdserver: request is too large|ResourceExhausted.* message larger than max/;

/** HTTP to one API server: credentials, keep-alive, deadlines, retries and errors that say what to do. */
export class KubeTransport {
  readonly #ref: ClusterRef;
  readonly #options: LoginOptions;
  #login: Login;
  #answered = false;

  constructor(ref: ClusterRef, options: LoginOptions = {}) {
    this.#ref = ref;
    this.#options = options;
    this.#login = new Login(ref, options);
  }

  get server(): string {
    return this.#login.server;
  }

  get timeoutMs(): number {
    return Math.round((this.#ref.requestTimeoutSeconds ?? 60) * 1000);
  }

  async send(request: KubeRequest): Promise<unknown> {
    for (let attempt = 1, timeouts = 0; ; attempt++) {
      // A credential plugin may wait for a person, which must not count against the server's time.
      const authorized = await this.#login.authorize();
      request.beforeAttempt?.();
      const deadline = AbortSignal.timeout(this.timeoutMs);
      try {
        const signal = request.signal ? AbortSignal.any([deadline, request.signal]) : deadline;
        const body = await text(await this.open({ ...request, signal }, authorized));
        return body ? (JSON.parse(body) as unknown) : undefined;
      } catch (caught) {
        request.signal?.throwIfAborted();
        const error = this.#explain(caught, request, deadline.aborted);
        if (deadline.aborted && ++timeouts === (this.#answered ? MAX_TIMEOUTS : 2)) throw error;
        if (!this.#shouldRetry(error, request, attempt)) throw error;
        const backoff = backoffMs(attempt) * (0.75 + Math.random() / 2);
        await sleep(Math.max(backoff, error.retryAfterMs), undefined, { signal: request.signal });
      }
    }
  }

  /** One attempt, with no deadline but the request's signal. Resolves once a successful answer begins. */
  async open(request: KubeRequest, authorized?: Authorized): Promise<IncomingMessage> {
    const url = new URL(this.server + request.path);
    for (const [key, value] of Object.entries(request.query ?? {}))
      if (value) url.searchParams.set(key, value);
    const { options: credentials, rejected } = authorized ?? (await this.#login.authorize());
    const secure = url.protocol === "https:";
    // With a body of text, Node would encode the headers as UTF-8 a second time.
    const body = Buffer.from(request.body === undefined ? "" : JSON.stringify(request.body));
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const headers = {
        Accept: "application/json",
        "Content-Type": "application/json",
        // Node leaves this out of a DELETE, whose body then spoils the connection.
        "Content-Length": body.length,
        "User-Agent": "shiftyard",
      };
      const options = {
        ...credentials,
        method: request.method,
        signal: request.signal,
        headers: { ...headers, ...credentials.headers, ...request.headers },
      };
      (secure ? https : http).request(url, options, resolve).on("error", reject).end(body);
    });
    this.#answered = true;
    if ((response.statusCode ?? 0) < 300) return response;
    if (response.statusCode === 401) {
      rejected();
      this.#renewLogin();
    }
    throw this.#refusal(response, await text(response), request);
  }

  // `oc login` may have renewed the token since the kubeconfig was read.
  #renewLogin(): void {
    const renewed = new Login(this.#ref, this.#options);
    if (renewed.server === this.server) this.#login = renewed;
  }

  #shouldRetry(error: KubeError, request: KubeRequest, attempt: number): boolean {
    if (error.status === 401) return attempt === 1;
    if (!error.retryable || (request.once && error.status !== 429)) return false;
    if (!this.#answered) return attempt < ATTEMPTS.firstContact;
    return attempt < (error.status >= 500 && error.status !== 503 ? ATTEMPTS.serverError : ATTEMPTS.outage);
  }

  #refusal(response: IncomingMessage, body: string, { action }: KubeRequest): KubeError {
    const detail = oneLine(withoutQuotedObjects(statusMessage(body)), 600);
    // The server answers 500 for this, but it is one object's problem, and trying again cannot help.
    const status = TOO_LARGE_FOR_ETCD.test(detail) ? 413 : (response.statusCode ?? 0);
    const who = /User "([^"]*)" cannot/.exec(detail)?.[1];
    const message =
      status === 401
        ? this.#whyUnauthorized()
        : status === 403 && who
          ? `${who} may not ${action}. Ask an administrator for that right, or use another login.`
          : `Cannot ${action}: ${this.server} answered ${status}: ${detail}`;
    const error = new KubeError(message, status, detail);
    error.retryAfterMs = Math.min(MAX_RETRY_AFTER_MS, 1000 * Number(response.headers["retry-after"]) || 0);
    return error;
  }

  #whyUnauthorized(): string {
    return this.server.startsWith("https:")
      ? `${this.server} does not accept the login of context "${this.#login.context}"; it may have expired. Run \`oc login\` again.`
      : `${this.server} asks for a login, and none is sent over plain HTTP. Give context "${this.#login.context}" a server that starts with https://.`;
  }

  #explain(caught: unknown, { action }: KubeRequest, timedOut: boolean): KubeError {
    if (caught instanceof KubeError) return caught;
    if (caught instanceof ShiftyardError) throw caught;
    const code = codeOf(caught) ?? "";
    const untrusted = /CERT|SIGNATURE|SSL|TLS/.test(code);
    const detail = timedOut
      ? `no answer within ${this.timeoutMs / 1000} s`
      : caught instanceof SyntaxError
        ? "its answer is not JSON"
        : messageOf(caught) || code;
    const fix = untrusted
      ? "Check the certificate authority in the kubeconfig."
      : `Check the network, and that context "${this.#login.context}" is the right one. ${this.#login.proxyAdvice}`.trim();
    const failed = this.#answered ? `Cannot ${action}: lost` : "Cannot reach";
    const error = new KubeError(`${failed} the cluster at ${this.server} (${detail}). ${fix}`, 0, detail);
    error.retryable = !untrusted;
    return error;
  }
}

function statusMessage(body: string): string {
  try {
    return String((JSON.parse(body) as { message?: unknown }).message ?? body);
  } catch {
    return body;
  }
}
