// Leader election on a Lease. As in client-go, a Lease has expired when we have seen no change to it for its
// whole duration, so the clocks of two hosts need not agree.
import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { aborted } from "node:util";
import pLimit from "p-limit";
import type { Logger } from "pino";
import { z } from "zod";
import { messageOf, ShiftyardError } from "../../components/platform/errors.ts";
import type { KubeApi } from "../../components/platform/kube/api.ts";
import { keyOf, type KubeObject, type ObjectName } from "../../components/platform/kube/objects.ts";
import { hasStatus } from "../../components/platform/kube/transport.ts";
import { STOP_GRACE_MS } from "../engine/pulumi-process.ts";
import { type PulumiProcess, parseProcesses } from "./stale-lock.ts";

export const LEASES = { apiVersion: "coordination.k8s.io/v1", plural: "leases" };
/** Pulumi processes that watchers started and have not seen end, as JSON. */
const RUNS_ANNOTATION = "shiftyard/unfinished-runs";

const DURATION_MS = 20_000;
const RENEW_MS = 2000;
/** A holder that cannot renew gives up early enough for Pulumi to have stopped when the Lease runs out. */
const GIVE_UP_MS = DURATION_MS - STOP_GRACE_MS - 2000;

const specSchema = z
  .object({ holderIdentity: z.string().default(""), leaseTransitions: z.number().default(0) })
  .prefault({});

export class Lease {
  readonly #api: KubeApi;
  readonly #name: ObjectName;
  readonly #log: Logger;
  readonly #identity = `${hostname()}_${randomUUID()}`;
  readonly #oneAtATime = pLimit(1);
  #unfinished: PulumiProcess[] = [];
  #hasReachedLease = false;

  constructor(api: KubeApi, name: ObjectName, log: Logger) {
    this.#api = api;
    this.#name = name;
    this.#log = log.child({ lease: keyOf(name) });
  }

  get unfinished(): readonly PulumiProcess[] {
    return this.#unfinished;
  }

  /** Waits for the Lease, and keeps it while `work` runs. The signal that `work` gets aborts if it is lost. */
  async hold(
    stop: AbortSignal,
    onWait: () => void,
    work: (held: AbortSignal) => Promise<void>,
  ): Promise<void> {
    // A request to a cluster that is down takes a while to fail, and stopping should not wait for it.
    const since = await Promise.race([this.#acquire(stop, onWait), aborted(stop, this)]);
    if (typeof since !== "number") return;
    const lost = new AbortController();
    const done = new AbortController();
    void this.#keepRenewing(since, lost, done.signal);
    try {
      await work(AbortSignal.any([stop, lost.signal]));
    } finally {
      done.abort();
      // If this fails, the next watcher only waits for the Lease to run out.
      const released = lost.signal.aborted || this.#update({ holderIdentity: null }).catch(() => undefined);
      await Promise.race([released, sleep(RENEW_MS, undefined, { ref: false })]);
    }
  }

  /** Writes the unfinished runs on the Lease. Fails unless this watcher still holds the Lease. */
  async record(unfinished: PulumiProcess[]): Promise<void> {
    this.#unfinished = unfinished;
    await this.#update({ renewTime: microTime() });
  }

  /** Gives the time from which the Lease is ours, or undefined if the watcher was stopped first. */
  async #acquire(stop: AbortSignal, onWait: () => void): Promise<number | undefined> {
    let seen = { version: "", holder: "", at: 0 };
    while (!stop.aborted) {
      try {
        const lease = (await this.#api.get(LEASES, this.#name)) ?? (await this.#create());
        const now = performance.now();
        const version = lease.metadata.resourceVersion ?? "";
        const { holderIdentity: holder } = specSchema.parse(lease.spec);
        const isFree = ["", this.#identity].includes(holder);
        if (!isFree && holder !== seen.holder) this.#log.info({ holder }, "waiting for the lease");
        if (version !== seen.version) seen = { version, holder, at: now };
        if (isFree || now - seen.at > DURATION_MS) return await this.#take(lease).then(() => now);
        this.#hasReachedLease = true;
        onWait();
      } catch (error) {
        // At the start, these statuses mean a mistake in the set-up. Later they may come from a cluster upgrade.
        if (!this.#hasReachedLease && hasStatus(error, 401, 403, 404, 422)) {
          throw new ShiftyardError(
            `${error.message}\nThe Lease is ${keyOf(this.#name)}; --lease names another.`,
          );
        }
        if (!hasStatus(error, 409))
          this.#log.warn({ error: messageOf(error) }, "cannot read or take the lease");
      }
      await sleep(RENEW_MS, undefined, { signal: stop }).catch(() => undefined);
    }
    return undefined;
  }

  #create(): Promise<KubeObject> {
    return this.#api.create(LEASES, { metadata: this.#name });
  }

  async #take({ metadata, spec }: KubeObject): Promise<void> {
    const { holderIdentity, leaseTransitions } = specSchema.parse(spec);
    const now = microTime();
    await this.#api.patch(LEASES, this.#name, {
      metadata: { resourceVersion: metadata.resourceVersion },
      spec: {
        holderIdentity: this.#identity,
        leaseDurationSeconds: DURATION_MS / 1000,
        leaseTransitions: leaseTransitions + (holderIdentity === this.#identity ? 0 : 1),
        acquireTime: now,
        renewTime: now,
      },
    });
    this.#unfinished = parseProcesses(metadata.annotations?.[RUNS_ANNOTATION]);
    this.#hasReachedLease = true;
    this.#log.info("lease acquired");
  }

  async #keepRenewing(since: number, lost: AbortController, done: AbortSignal): Promise<void> {
    const lose = (reason: string) => {
      if (done.aborted || lost.signal.aborted) return;
      this.#log.warn({ reason }, "lease lost");
      lost.abort();
    };
    const deadline = (from: number) =>
      setTimeout(lose, from + GIVE_UP_MS - performance.now(), "it could not be renewed in time").unref();
    const ended = AbortSignal.any([done, lost.signal]);
    let timer = deadline(since);
    while (await sleep(RENEW_MS, true, { signal: ended }).catch(() => false)) {
      const began = performance.now();
      try {
        await this.#update({ renewTime: microTime() });
        clearTimeout(timer);
        timer = deadline(began);
      } catch (error) {
        if (error instanceof LeaseLostError) lose(error.message);
        else this.#log.warn({ error: messageOf(error) }, "cannot renew the lease");
      }
    }
    clearTimeout(timer);
  }

  #update(spec: object): Promise<unknown> {
    return this.#oneAtATime(async () => {
      const lease = await this.#api.get(LEASES, this.#name);
      if (!lease || specSchema.parse(lease.spec).holderIdentity !== this.#identity)
        throw new LeaseLostError("This watcher no longer holds the Lease.");
      const annotations = { [RUNS_ANNOTATION]: JSON.stringify(this.#unfinished) };
      const metadata = { resourceVersion: lease.metadata.resourceVersion, annotations };
      return this.#api.patch(LEASES, this.#name, { metadata, spec });
    });
  }
}

class LeaseLostError extends ShiftyardError {}

function microTime(): string {
  return new Date().toISOString().replace("Z", "000Z");
}
