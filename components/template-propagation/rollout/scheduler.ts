import pLimit, { type LimitFunction } from "p-limit";
import { connectVerified } from "../../platform/kube/cluster-identity.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import { linkOf, nameOf } from "../sources/links.ts";
import { listVms } from "../plan/listing.ts";
import type { Order } from "./rollout-spec.ts";

// Past this many server errors in a row, it is the cluster that is unwell, not a VM.
const MAX_SERVER_ERRORS = 16;

const schedulers = new Map<string, Promise<Scheduler>>();

/** What one component's Templates share during an `up`: one listing, the limits, and the decision to stop. */
export class Scheduler {
  readonly api: KubeApi;
  /** Bounds the writes that disturb no guest. */
  readonly quickly: LimitFunction;
  /** Lets one batch of running VMs go at a time, whichever Template they have. */
  readonly inTurn: LimitFunction = pLimit(1);
  /** Why no further VM is to be touched. */
  stopped: string | undefined;
  readonly #byName: Map<string, KubeObject[]>;
  readonly #maxFailures: number;
  #failures = 0;
  #serverErrors = 0;

  static for(order: Order): Promise<Scheduler> {
    const scheduler = schedulers.get(order.component) ?? Scheduler.#start(order);
    schedulers.set(order.component, scheduler);
    return scheduler;
  }

  static async #start(order: Order): Promise<Scheduler> {
    const api = await connectVerified(order.cluster, order.identity);
    const vms: KubeObject[] = [];
    // An outdated VM does no harm here, since each write names the version that it was merged from.
    for await (const page of listVms(api, order.scope, { cached: true })) vms.push(...page);
    return new Scheduler(api, vms, order.rollout);
  }

  private constructor(api: KubeApi, vms: KubeObject[], rollout: Order["rollout"]) {
    this.api = api;
    this.quickly = pLimit(rollout.concurrency);
    this.#maxFailures = rollout.maxFailures;
    this.#byName = Map.groupBy(vms, ({ metadata }) => linkOf(metadata)?.name ?? "");
  }

  /** The VMs that could be a Template's: those that name it, and those that name none. */
  candidatesFor(template: string): KubeObject[] {
    return [nameOf(template), ""].flatMap((name) => this.#byName.get(name) ?? []);
  }

  /** Counts a VM that was disturbed and did not come back. */
  countFailure(): void {
    if (++this.#failures >= this.#maxFailures)
      this.stopped ??= `rollout.maxFailures (${this.#maxFailures}) was reached`;
  }

  /** Counts the outcome of a write by its HTTP status, where 0 is no answer. */
  countAnswer(status: number): void {
    this.#serverErrors = status >= 500 || status === 429 ? this.#serverErrors + 1 : 0;
    if (status === 0 || status === 401 || this.#serverErrors >= MAX_SERVER_ERRORS)
      this.stopped ??= "the cluster takes no writes";
  }
}
