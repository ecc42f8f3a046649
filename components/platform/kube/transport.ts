import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../backoff.ts";
import { codeOf, messageOf, ShiftyardError } from "../errors.ts";
import { isUntrusted, readBody, retryAfterMs, TimedOut } from "../http/client.ts";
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

/** For `catch`: gives the fallback for an answer with one of these statuses, and throws any other error again. */
export function ifStatus<T>(statuses: number[], fallback: T): (error: unknown) => T {
  return (error) => {
    if (hasStatus(error, ...statuses)) return fallback;
    throw error;
  };
}

// Pauses double from 0.1 s to 5 s. A cluster that has answered before gets about 40 s to come back,
// while one that never has is more likely a wrong address, and is reported at once.
const ATTEMPTS = { firstContact: 4, serverError: 7, outage: 14 };
const MAX_TIMEOUTS = 3;
const TOO_LARGE_FOR_ETCD = /etcdserver: request is too large|ResourceExhausted.* message larger than max/;

/** HTTP to one API server: credentials, keep-alive, deadlines, retries and errors that say what to do. */
export class KubeTransport {
  /** How many answers have been a 429. */
  throttled = 0;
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
      try {
        const body = await readBody(await this.#attempt(request, authorized, "whole"));
        return body ? (JSON.parse(body) as unknown) : undefined;
      } catch (caught) {
        request.signal?.throwIfAborted();
        const error = this.#explain(caught, request);
        if (caught instanceof TimedOut && ++timeouts === (this.#answered ? MAX_TIMEOUTS : 2)) throw error;
        if (!this.#shouldRetry(error, request, attempt)) throw error;
        const backoff = backoffMs(attempt) * (0.75 + Math.random() / 2);
        await sleep(Math.max(backoff, error.retryAfterMs), undefined, { signal: request.signal });
      }
    }
  }

  /** One attempt, with no deadline but the request's signal. Resolves once a successful answer begins. */
  async open(request: KubeRequest): Promise<IncomingMessage> {
    return this.#attempt(request, await this.#login.authorize(), "stream");
  }

  async #attempt(
    request: KubeRequest,
    { client, headers, rejected }: Authorized,
    readAs: "whole" | "stream",
  ): Promise<IncomingMessage> {
    const url = new URL(this.server + request.path);
    for (const [key, value] of Object.entries(request.query ?? {}))
      if (value) url.searchParams.set(key, value);
    const body = Buffer.from(request.body === undefined ? "" : JSON.stringify(request.body));
    const response = await client.send(url, {
      method: request.method,
      headers: {
        Accept: "application/json",
        // The server packs only answers of more than 128 KiB, which in practice are lists.
        ...(readAs === "whole" && this.#login.wantsGzip && { "Accept-Encoding": "gzip" }),
        "Content-Type": "application/json",
        // Node leaves this out of a DELETE, whose body then spoils the connection.
        "Content-Length": body.length,
        ...headers,
        ...request.headers,
      },
      body,
      signal: request.signal,
      deadlineMs: readAs === "whole" ? this.timeoutMs : undefined,
    });
    this.#answered = true;
    if ((response.statusCode ?? 0) < 300) return response;
    if (response.statusCode === 429) this.throttled++;
    if (response.statusCode === 401) {
      rejected();
      this.#renewLogin();
    }
    throw this.#refusal(response, await readBody(response), request);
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
    error.retryAfterMs = retryAfterMs(response) ?? 0;
    return error;
  }

  #whyUnauthorized(): string {
    return this.server.startsWith("https:")
      ? `${this.server} does not accept the login of context "${this.#login.context}"; it may have expired. Run \`oc login\` again.`
      : `${this.server} asks for a login, and none is sent over plain HTTP. Give context "${this.#login.context}" a server that starts with https://.`;
  }

  #explain(caught: unknown, { action }: KubeRequest): KubeError {
    if (caught instanceof KubeError) return caught;
    if (caught instanceof ShiftyardError) throw caught;
    const untrusted = isUntrusted(caught);
    const detail =
      caught instanceof SyntaxError ? "its answer is not JSON" : messageOf(caught) || (codeOf(caught) ?? "");
    const fix = untrusted
      ? "Check the certificate authority in the kubeconfig."
      : `Check the network, and that context "${this.#login.context}" is the right one. ${this.#login.proxy?.advice ?? ""}`.trim();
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
