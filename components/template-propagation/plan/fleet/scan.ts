// One pass over the VMs. Each is linked to its sources and planned, and only its name is kept, so that memory use
// stays low however many there are.
import pLimit from "p-limit";
import { getOrMake } from "../../../platform/collections.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { windowName } from "../../config/policies.ts";
import type { ResolvedSpec } from "../../config/resolve.ts";
import { Listings } from "../../decide/references/listings.ts";
import { type Answers, recordedLookups } from "../../decide/references/lookups.ts";
import { KubeVirtReader } from "../../kubevirt/reader.ts";
import type { SourceKindName } from "../../sources/index.ts";
import type { FollowedSources, Source } from "../../sources/source.ts";
import { type LeftAlone, type Reason, sentenceOf } from "../../vm/reasons/reasons.ts";
import { Failures, type Stops } from "../failures/failures.ts";
import { failureId, lift, sharedVersionOf, sourcesVersion } from "../failures/record.ts";
import type { UndoStore } from "../failures/undo.ts";
import { isUnreviewed } from "../limits.ts";
import { Planner } from "../one-vm/planner.ts";
import type { VmPlan } from "../one-vm/vm-plan.ts";
import type { RolloutRecord } from "../outcomes.ts";
import type { VmGroup } from "../types.ts";
import { VmGroups } from "./vm-groups.ts";

/** The VMs of one Template or other source, which one rollout writes. */
export interface ScannedRollout {
  key: string;
  /** The kind of source that the VMs were linked by. The later kinds are among `sources` too. */
  lead: SourceKindName;
  sources: Map<SourceKindName, Source>;
  plan(vm: KubeObject): Promise<VmPlan | LeftAlone>;
  groups: VmGroups;
  stops: Stops;
  /** What the planner has looked up. */
  answers: Answers;
  /** One VM of each group that is to be written, for the dry run. */
  samples: Map<VmGroup, KubeObject>;
}

interface Planned {
  rollout: ScannedRollout;
  plan: VmPlan;
}

export class VmScan {
  /** The VMs that are not written, by their reason's sentence. */
  readonly leftAlone = new Map<string, { reason: Reason; vms: string[] }>();
  readonly listings: Listings;
  /** How many VMs were read, whether or not they are followed. */
  total = 0;
  readonly undoStore: UndoStore;
  /** The stack's record, without the failures whose sources the scan has found changed. */
  record: RolloutRecord;
  readonly #spec: ResolvedSpec;
  readonly #followed: [SourceKindName, FollowedSources][];
  readonly #rollouts = new Map<string, ScannedRollout>();
  readonly #kubevirt: KubeVirtReader;

  constructor(
    api: KubeApi,
    spec: ResolvedSpec,
    followed: [SourceKindName, FollowedSources][],
    record: RolloutRecord,
    undoStore: UndoStore,
  ) {
    this.record = record;
    this.undoStore = undoStore;
    this.#spec = spec;
    this.#followed = followed;
    this.#kubevirt = new KubeVirtReader(api);
    this.listings = new Listings(api, this.#kubevirt.loads, spec.rollout.concurrency);
  }

  /** What could not be read or checked. */
  get notes(): string[] {
    return [...this.#kubevirt.notes, ...this.listings.notes];
  }

  get rollouts(): ScannedRollout[] {
    return [...this.#rollouts.values()].sort((a, b) => (a.key < b.key ? -1 : 1));
  }

  async read(pages: AsyncIterable<KubeObject[]>): Promise<void> {
    const limit = pLimit(this.#spec.rollout.concurrency);
    for await (const page of pages) {
      this.total += page.length;
      const planned = await limit
        .map(page, async (vm) => ({ vm, result: await this.#plan(vm) }))
        // After a failure, the page's other VMs would each wait out the same outage.
        .finally(() => limit.clearQueue());
      for (const { vm, result } of planned) {
        if (result && "leftAlone" in result) this.#leave(vm, result.leftAlone);
        else if (result) this.#record(vm, result);
      }
      // VMs are listed in the order of their namespaces.
      this.#kubevirt.keepOnly(page.at(-1)?.metadata.namespace);
    }
  }

  /** A VM is in the rollout of the first kind of source that can plan for it. */
  async #plan(vm: KubeObject): Promise<Planned | LeftAlone | undefined> {
    let passedOver: LeftAlone | undefined;
    for (const [kind, link] of this.#followed.map(([kind, all]) => [kind, all.link(vm)] as const)) {
      if (typeof link !== "string") {
        passedOver ??= link;
        continue;
      }
      const rollout = this.#rollouts.get(link) ?? this.#open(link, kind);
      const plan = await rollout.plan(vm);
      if ("leftAlone" in plan) {
        if (plan.leftAlone.kind === "internalError") return plan;
        passedOver ??= plan;
        continue;
      }
      if (isUnreviewed(this.#spec, link, plan)) return { leftAlone: { kind: "notReviewed" } };
      const warning = passedOver ? [`no Template is followed: ${sentenceOf(passedOver.leftAlone)}`] : [];
      return { rollout, plan: { ...plan, warnings: [...plan.warnings, ...warning] } };
    }
    return passedOver;
  }

  #open(key: string, lead: SourceKindName): ScannedRollout {
    const { settings, openings } = this.#spec;
    const kinds = this.#followed.slice(this.#followed.findIndex(([kind]) => kind === lead));
    const sources = new Map(kinds.map(([kind, all]) => [kind, all.sourceFor(key)]));
    const answers = {};
    const stops = this.#stopsFor(key, [...sources.values()]);
    const planner = new Planner([...sources.values()], {
      key,
      settings,
      lookups: recordedLookups(answers, this.listings),
      failures: new Failures(key, stops, this.undoStore),
      isWindowClosed: ({ policies }) => openings[windowName(openings, policies)]?.isOpen === false,
    });
    const plan = async (vm: KubeObject) => {
      await planner.load(vm);
      return this.#kubevirt.withFacts(vm, (facts) => planner.plan(vm, facts));
    };
    const rollout = { key, lead, sources, plan, answers, stops, groups: new VmGroups(), samples: new Map() };
    this.#rollouts.set(key, rollout);
    return rollout;
  }

  #stopsFor(key: string, sources: Source[]): Stops {
    this.record = lift(
      this.record,
      (each) => each.template === key && each.version !== sourcesVersion(sources, each),
    );
    const { failures, lifted } = this.record;
    return {
      failures: failures.filter(
        (each) => !each.excused && each.sharedVersion === sharedVersionOf(sources, each),
      ),
      known: [...lifted, ...failures.map(failureId)].sort(),
      maxFailures: this.#spec.rollout.maxFailures,
    };
  }

  #record(vm: KubeObject, { rollout: { groups, samples }, plan }: Planned): void {
    const group = groups.add(vm, plan);
    if ((plan.whenOpen ?? plan).patch && !samples.has(group)) samples.set(group, vm);
  }

  #leave({ metadata }: KubeObject, reason: Reason): void {
    getOrMake(this.leftAlone, sentenceOf(reason), () => ({ reason, vms: [] })).vms.push(keyOf(metadata));
  }
}
