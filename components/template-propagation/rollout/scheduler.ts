import type { KubeApi } from "../../platform/kube/api.ts";
import { connectVerified } from "../../platform/kube/cluster-identity.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { cancelled } from "../../platform/pulumi/stopping.ts";
import { KubeVirtReader } from "../kubevirt/reader.ts";
import { listVms } from "../plan/fleet/list-vms.ts";
import type { RolloutSpec } from "../plan/rollout-spec.ts";
import { SOURCE_KINDS } from "../sources/index.ts";
import type { Source } from "../sources/source.ts";
import { Linker } from "../sources/templates/links.ts";
import { nameOf } from "../vm/kinds.ts";
import { ServerErrors } from "./server-errors.ts";
import { sharing, type Stops } from "../plan/failures/failures.ts";
import { UndoStore } from "../plan/failures/undo.ts";
import { Peers } from "../plan/order/peers.ts";
import type { Failure, TriedChange } from "../plan/outcomes.ts";
import { Dispatcher } from "./dispatcher.ts";
import { QueuedWork } from "./guest/busy.ts";
import { Pace } from "./pace.ts";

/** What one component's Templates share during an `up`: one listing, the limits, and the decision to stop. */
export class Scheduler {
  readonly api: KubeApi;
  readonly kubevirt: KubeVirtReader;
  /** Bounds the writes that disrupt no guest. */
  readonly pace: Pace;
  readonly dispatcher: Dispatcher;
  readonly undoStore: UndoStore;
  readonly queuedWork: QueuedWork;
  readonly serverErrors = new ServerErrors();
  readonly #restorers: Map<string, (order: never) => Source>;
  readonly #byName: Map<string, KubeObject[]>;
  readonly #byKey: Map<string, KubeObject>;
  readonly #maxFailures: number;
  readonly #failedCanaries: Failure[] = [];
  #failures = 0;
  /** The most failures that earlier runs had with a change that has failed in this one too. */
  #earlierFailures = 0;

  static async start(spec: RolloutSpec): Promise<Scheduler> {
    const api = await connectVerified(spec.cluster, spec.identity);
    // An outdated VM does no harm here, since each write names the version that it was merged from.
    const pages = await Array.fromAsync(listVms(api, spec.scope, { cached: true }));
    return new Scheduler(api, pages.flat(), spec);
  }

  private constructor(api: KubeApi, vms: KubeObject[], { rollout, rules, scope, undoKey }: RolloutSpec) {
    this.undoStore = new UndoStore(undoKey);
    this.dispatcher = new Dispatcher(rollout, new Peers(api, rollout.separateBy, this.undoStore));
    this.queuedWork = new QueuedWork(api);
    this.api = api;
    this.kubevirt = new KubeVirtReader(api);
    const kinds = Object.entries(SOURCE_KINDS);
    this.#restorers = new Map(kinds.map(([name, kind]) => [name, kind.restorer({ api, scope })]));
    this.#byKey = new Map(vms.map((vm) => [keyOf(vm.metadata), vm]));
    this.pace = new Pace(rollout.maxWrites, api);
    this.#maxFailures = rollout.maxFailures;
    const linker = new Linker([], rules);
    this.#byName = Map.groupBy(vms, ({ metadata }) => linker.templateName(metadata) ?? "");
  }

  sourcesOf({ sources }: RolloutSpec): Source[] {
    return sources.flatMap(([kind, order]) => this.#restorers.get(kind)?.(order as never) ?? []);
  }

  /** The VMs that could be a Template's: those that name it, and those that name none. */
  candidatesFor({ key, vms }: RolloutSpec): KubeObject[] {
    if (vms) return vms.flatMap((name) => this.#byKey.get(name) ?? []);
    return [nameOf(key), ""].flatMap((name) => this.#byName.get(name) ?? []);
  }

  /** Counts a guest that did not come back. */
  countFailure(failure: Failure, { failures }: Stops): void {
    const earlier = sharing(failures, failure.changes).filter(({ vm }) => vm !== failure.vm);
    this.#earlierFailures = Math.max(this.#earlierFailures, earlier.length);
    this.#failures++;
    if (failure.wasCanary) this.#failedCanaries.push(failure);
  }

  /** Counts a VM that could not be restarted or watched. */
  countError(): void {
    this.#failures++;
  }

  /** Why no further VM of this rollout is to get these changes. A batch that is under way is finished. */
  whyStopped(key: string, changes: readonly TriedChange[]): string | undefined {
    if (cancelled.aborted) return "the run was cancelled";
    const canaries = this.#failedCanaries;
    if (canaries.some(({ template }) => template === key) || sharing(canaries, changes).length > 0)
      return "the canary failed";
    const isReached = this.#failures + this.#earlierFailures >= this.#maxFailures;
    return isReached ? `rollout.maxFailures (${this.#maxFailures}) was reached` : undefined;
  }
}
