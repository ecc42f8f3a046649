// A download that outlasts passing failures. After a cut it goes on from the byte that it had reached.
import type { IncomingMessage } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../platform/backoff.ts";
import { codeOf, messageOf } from "../../platform/errors.ts";
import { HttpClient, isUntrusted, retryAfterMs, TimedOut, tlsOptions } from "../../platform/http/client.ts";
import { environmentProxy } from "../../platform/http/proxy.ts";
import { oneLine } from "../../platform/text.ts";

// Counted since the last new byte. Pauses double from 0.1 s to 5 s, so a server that has answered gets about
// 40 s to come back. One that never has is more likely a wrong address.
const ATTEMPTS = { firstContact: 4, silence: 2, outage: 14 };
const SILENCE_MS = 60_000;
const MAX_REDIRECTS = 10;

/** Its message says what went wrong and what to do, and has no address in it. */
export class DownloadError extends Error {
  /** How many attempts in a row may end like this. */
  readonly attempts: number;
  readonly retryAfterMs: number | undefined;

  constructor(reason: string, fix: string, attempts = 1, retryAfterMs?: number) {
    super(`cannot be downloaded (${reason}). ${fix}`);
    this.attempts = attempts;
    this.retryAfterMs = retryAfterMs;
  }
}

export class Download {
  /** The whole length, once the server has told it. */
  size: number | undefined;
  readonly #url: URL;
  readonly #signal: AbortSignal | undefined;
  #received = 0;
  #answered = false;

  constructor(url: string, signal?: AbortSignal) {
    this.#url = new URL(url);
    this.#signal = signal;
  }

  /** The bytes as they are sent. Undoing a Content-Encoding would change what the checksum is of. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    for (let failures = 1; ; failures++) {
      const before = this.#received;
      try {
        return yield* this.#attempt(this.#url, 0);
      } catch (error) {
        if (this.#received > before) failures = 1;
        if (!(error instanceof DownloadError) || failures >= error.attempts) throw error;
        await sleep(error.retryAfterMs ?? backoffMs(failures), undefined, { signal: this.#signal });
      }
    }
  }

  // Each attempt starts at the first address, since a redirect often leads to one that soon expires.
  async *#attempt(url: URL, redirects: number): AsyncGenerator<Uint8Array> {
    const proxy = environmentProxy(url);
    const client = await HttpClient.to(url, proxy?.url, url.protocol === "https:" ? tlsOptions() : {});
    let response: IncomingMessage | undefined;
    try {
      const headers = this.#received > 0 ? { Range: `bytes=${this.#received}-` } : {};
      response = await client.send(url, { headers, signal: this.#signal, silenceMs: SILENCE_MS });
      response.on("error", () => undefined);
      this.#answered = true;
      if (response.statusCode === 200 || response.statusCode === 206) return yield* this.#newBytes(response);
    } catch (error) {
      throw this.#explain(error, proxy?.advice);
    } finally {
      client.close();
    }
    yield* this.#attempt(redirectOf(response, url, redirects), redirects + 1);
  }

  // A server may ignore the range, and start again from the first byte.
  async *#newBytes(response: IncomingMessage): AsyncGenerator<Uint8Array> {
    let position = Number(/^bytes (\d+)-/.exec(response.headers["content-range"] ?? "")?.[1] ?? 0);
    if (response.statusCode === 200) this.size = Number(response.headers["content-length"]) || undefined;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      const fresh = chunk.subarray(Math.max(0, this.#received - position));
      position += chunk.length;
      this.#received += fresh.length;
      if (fresh.length > 0) yield fresh;
    }
  }

  #explain(error: unknown, proxyAdvice = "If it takes a proxy to get there, set HTTPS_PROXY or HTTP_PROXY.") {
    const reason = oneLine(messageOf(error) || (codeOf(error) ?? ""));
    if (isUntrusted(error))
      return new DownloadError(reason, "Name its certificate authority's file in NODE_EXTRA_CA_CERTS.");
    const kind = error instanceof TimedOut ? "silence" : this.#answered ? "outage" : "firstContact";
    return new DownloadError(reason, `Check the network. ${proxyAdvice}`, ATTEMPTS[kind]);
  }
}

/** Where an answer without the image leads. Throws if it leads nowhere. */
function redirectOf(response: IncomingMessage, from: URL, redirects: number): URL {
  const { statusCode: status = 0, headers } = response;
  const reason = `HTTP status ${status}`;
  if (status === 408 || status === 429 || status >= 500) {
    const fix = "Its server, or a proxy before it, kept failing. Try again later, or use a mirror.";
    throw new DownloadError(reason, fix, ATTEMPTS.outage, retryAfterMs(response));
  }
  if (status === 407) throw new DownloadError(reason, "Check the user and password in HTTP_PROXY.");
  if (status === 401 || status === 403)
    throw new DownloadError(reason, "Access was refused. If the address holds a token, it may have expired.");
  const next = status >= 300 && status < 400 && headers.location && URL.parse(headers.location, from.href);
  if (!next || !/^https?:$/.test(next.protocol)) throw new DownloadError(reason, "Check the address.");
  if (redirects === MAX_REDIRECTS) throw new DownloadError("too many redirects", "Check the address.");
  return next;
}
