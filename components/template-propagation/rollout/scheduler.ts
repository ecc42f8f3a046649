import pLimit, { type LimitFunction } from "p-limit";
import type { KubeApi } from "../../platform/kube/api.ts";
import { connectVerified } from "../../platform/kube/cluster-identity.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { cancelled } from "../../platform/pulumi/stopping.ts";
import { KubeVirtReader } from "../kubevirt/reader.ts";
import { listVms } from "../plan/list-vms.ts";
import type { RolloutSpec } from "../plan/rollout-spec.ts";
import { SOURCE_KINDS } from "../sources/index.ts";
import type { Source } from "../sources/source.ts";
import { Linker } from "../sources/templates/links.ts";
import { nameOf } from "../vm/kinds.ts";
import { ServerErrors } from "./server-errors.ts";

/** What one component's Templates share during an `up`: one listing, the limits, and the decision to stop. */
export class Scheduler {
  readonly api: KubeApi;
  readonly kubevirt: KubeVirtReader;
  /** Bounds the writes that disrupt no guest. */
  readonly writeLimit: LimitFunction;
  /** Lets one batch of running VMs go at a time, whichever Template they have. */
  readonly batchLimit: LimitFunction = pLimit(1);
  readonly serverErrors = new ServerErrors();
  readonly #restorers: Map<string, (order: never) => Source>;
  readonly #byName: Map<string, KubeObject[]>;
  readonly #byKey: Map<string, KubeObject>;
  readonly #maxFailures: number;
  #failures = 0;

  static async start(spec: RolloutSpec): Promise<Scheduler> {
    const api = await connectVerified(spec.cluster, spec.identity);
    const vms: KubeObject[] = [];
    // An outdated VM does no harm here, since each write names the version that it was merged from.
    for await (const page of listVms(api, spec.scope, { cached: true })) vms.push(...page);
    return new Scheduler(api, vms, spec);
  }

  private constructor(api: KubeApi, vms: KubeObject[], { rollout, rules, scope }: RolloutSpec) {
    this.api = api;
    this.kubevirt = new KubeVirtReader(api);
    const kinds = Object.entries(SOURCE_KINDS);
    this.#restorers = new Map(kinds.map(([name, kind]) => [name, kind.restorer({ api, scope })]));
    this.#byKey = new Map(vms.map((vm) => [keyOf(vm.metadata), vm]));
    this.writeLimit = pLimit(rollout.concurrency);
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

  /** Counts a VM whose restart or live update did not finish. */
  countFailure(): void {
    this.#failures++;
  }

  /** Why no further VM is to be touched. A batch that is under way is finished. */
  get stopped(): string | undefined {
    if (cancelled.aborted) return "the run was cancelled";
    if (this.#failures >= this.#maxFailures) return `rollout.maxFailures (${this.#maxFailures}) was reached`;
    return undefined;
  }
}
