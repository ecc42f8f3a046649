// One pass over the VMs. Each is linked to its Template and planned, and only its name is kept, so that
// memory use stays low however many there are.
import pLimit from "p-limit";
import type { KubeApi } from "../../platform/kube/api.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import { KubeVirtReader } from "../kubevirt/reader.ts";
import { BASE_ANNOTATION } from "../vm/annotations.ts";
import { hasUnseenRestore } from "../sources/templates/merge/restores.ts";
import {
  predecessorOf,
  sourceOf,
  type TemplateSource,
  type Versions,
} from "../sources/templates/versions.ts";
import { Follower } from "../sources/instancetypes/source.ts";
import type { RevisionIndex } from "../sources/instancetypes/revisions.ts";
import { InstancetypeLinks, sourceWithoutTemplate } from "../sources/instancetypes/links.ts";
import type { VmGroup } from "./types.ts";
import type { Catalog, CatalogEntry } from "../sources/templates/catalog.ts";
import { IgnoredRules } from "../sources/templates/link-notes.ts";
import { type Linker, nameOf } from "../sources/templates/links.ts";
import { Listings } from "../decide/references/listings.ts";
import { type Answers, recordedLookups } from "../decide/references/lookups.ts";
import type { PlanSettings } from "../config/resolve.ts";
import { type LeftAlone, Planner, type VmPlan } from "./one-vm/planner.ts";
import { VmGroups } from "./vm-groups.ts";
import type { Template } from "../config/template-documents.ts";

export interface ScannedTemplate {
  /** Absent where the source is an instancetype or preference. */
  entry?: CatalogEntry | undefined;
  source: TemplateSource;
  plan(vm: KubeObject): Promise<VmPlan | LeftAlone>;
  groups: VmGroups;
  /** What the planner has looked up. */
  answers: Answers;
  /** Absent unless the stack follows instancetypes. */
  follower: Follower | undefined;
  /** One VM of each group that is to be written, for the dry run. */
  samples: Map<VmGroup, KubeObject>;
}

interface Planned {
  scanned: ScannedTemplate;
  plan: VmPlan;
}

export interface ScanOptions {
  catalog: Catalog;
  history: Template[];
  linker: Linker;
  revisions: RevisionIndex;
  settings: PlanSettings;
  concurrency: number;
  isWindowClosed?(): boolean;
  /** What the stack remembers. This resolves only once the memory's provider has started. */
  versions(): Promise<Versions>;
}

export class VmScan {
  /** VM names, by the reason that they are not written. */
  readonly leftAlone = new Map<string, { vms: string[]; missingRelease?: string }>();
  /** The Templates that have both VMs and errors. */
  readonly withErrors = new Set<CatalogEntry>();
  readonly #ignoredRules = new IgnoredRules();
  readonly #listings: Listings;
  readonly #templates = new Map<string, ScannedTemplate>();
  readonly #kubevirt: KubeVirtReader;
  readonly #options: ScanOptions;
  readonly #existing: Set<string>;
  readonly #instancetypes: InstancetypeLinks | undefined;
  #versions: Versions | undefined;

  constructor(api: KubeApi, options: ScanOptions) {
    this.#kubevirt = new KubeVirtReader(api);
    this.#options = options;
    this.#listings = new Listings(api, options.concurrency);
    this.#existing = new Set(options.catalog.existing);
    const { instancetypes } = options.catalog;
    this.#instancetypes = instancetypes && new InstancetypeLinks(instancetypes);
  }

  /** The Templates that have VMs, by name. */
  get templates(): ScannedTemplate[] {
    return [...this.#templates.values()].sort((a, b) => (a.source.key < b.source.key ? -1 : 1));
  }

  get notes(): string[] {
    return [...this.#ignoredRules.notes, ...this.#listings.notes, ...(this.#instancetypes?.notes ?? [])];
  }

  async read(pages: AsyncIterable<KubeObject[]>): Promise<void> {
    for await (const page of pages) {
      // Only a VM that has no base, or was restored, needs the remembered versions. The others do not wait.
      if (page.some(({ metadata }) => !metadata.annotations?.[BASE_ANNOTATION] || hasUnseenRestore(metadata)))
        await this.#loadVersions();
      await this.#add(page);
    }
    await this.#loadVersions();
  }

  async #loadVersions(): Promise<void> {
    if (this.#versions) return;
    this.#versions = await this.#options.versions();
    for (const scanned of this.#templates.values())
      Object.assign(scanned, this.#planning(scanned.source.key, scanned));
  }

  #planning(
    key: string,
    { entry, answers, follower }: Pick<ScannedTemplate, "entry" | "answers" | "follower">,
  ): Pick<ScannedTemplate, "source" | "plan"> {
    const source = entry
      ? sourceOf(entry, this.#versions ?? {}, this.#options.history)
      : sourceWithoutTemplate(key);
    const { linker, isWindowClosed } = this.#options;
    const context = { linker, isWindowClosed, lookups: recordedLookups(answers, this.#listings) };
    const planner = new Planner(source, this.#options.settings, context);
    const plan = async (vm: KubeObject) => {
      const withMoves = await follower?.factsFor(vm);
      return this.#kubevirt.withFacts(vm, (facts) =>
        this.#listings.withAnswers(() => planner.plan(vm, withMoves?.(facts) ?? facts)),
      );
    };
    return { source, plan };
  }

  async #add(page: KubeObject[]): Promise<void> {
    const limit = pLimit(this.#options.concurrency);
    const planned = await limit
      .map(page, async (vm) => ({ vm, result: await this.#plan(vm) }))
      // After a failure, the page's other VMs would each wait out the same outage.
      .finally(() => limit.clearQueue());
    for (const { vm, result } of planned) {
      if (result && "leftAlone" in result) this.#leave(vm, result);
      else if (result) this.#record(vm, result);
    }
    // VMs are listed in the order of their namespaces.
    this.#kubevirt.keepOnly(page.at(-1)?.metadata.namespace);
  }

  /** A VM is in its Template's plan. If it has no Template to follow, it is in its instancetype's. */
  async #plan(vm: KubeObject): Promise<Planned | LeftAlone | undefined> {
    const planIn = async (scanned: ScannedTemplate) => {
      const plan = await scanned.plan(vm);
      return "leftAlone" in plan ? plan : { scanned, plan };
    };
    const [template, key] = [this.#templateOf(vm), this.#instancetypes?.resolve(vm)];
    const first = template && "source" in template ? await planIn(template) : template;
    if (!key || (first && "plan" in first)) return first;
    const second = await planIn(this.#templates.get(key) ?? this.#open(key));
    if (!first || "leftAlone" in second) return first ?? second;
    const warnings = [...second.plan.warnings, `no Template is followed: ${first.leftAlone}`];
    return { ...second, plan: { ...second.plan, warnings } };
  }

  #templateOf(vm: KubeObject): ScannedTemplate | LeftAlone | undefined {
    const { catalog, linker } = this.#options;
    for (const rule of linker.ignoredRules(vm.metadata)) this.#ignoredRules.add(rule, vm.metadata);
    const link = linker.resolve(vm.metadata);
    if (!link) return undefined;
    const missing = (key: string) => catalog.covers(key) && !this.#existing.has(key);
    if ("problem" in link) {
      const matters = (key: string) =>
        catalog.entries.has(key) || catalog.unfollowed.has(key) || missing(key);
      return link.concerns.some(matters) ? { leftAlone: link.problem } : undefined;
    }
    if (missing(link.template)) return { leftAlone: `their Template ${oneLine(link.template)} is gone` };
    const unfollowed = catalog.unfollowed.get(link.template);
    if (unfollowed) return { leftAlone: unfollowed };
    const entry = catalog.entries.get(link.template);
    if (entry && entry.errors.length > 0) {
      this.withErrors.add(entry);
      return { leftAlone: `their Template ${entry.key} has errors` };
    }
    // A Template from `files` may hold no VM.
    if (!entry || entry.wanted.length === 0) return undefined;
    const scanned = this.#templates.get(entry.key) ?? this.#open(entry.key, entry);
    if (vm.metadata.annotations?.[BASE_ANNOTATION] === undefined) this.#addPredecessor(vm, scanned.source);
    return scanned;
  }

  /** A VM that a rule moves before it has a base may come from either Template. */
  #addPredecessor(vm: KubeObject, source: TemplateSource): void {
    const { catalog, linker, history } = this.#options;
    const key = linker.overridden(vm.metadata);
    if (!key || key === source.key || source.predecessors?.some(({ name }) => name === nameOf(key))) return;
    (source.predecessors ??= []).push(predecessorOf(key, catalog, this.#versions ?? {}, history));
  }

  #open(key: string, entry?: CatalogEntry): ScannedTemplate {
    const { catalog, revisions } = this.#options;
    const follower = catalog.instancetypes && new Follower(catalog.instancetypes.followed, revisions);
    const parts = { entry, answers: {}, follower };
    const scanned = { ...parts, ...this.#planning(key, parts), groups: new VmGroups(), samples: new Map() };
    this.#templates.set(key, scanned);
    return scanned;
  }

  #record(vm: KubeObject, { scanned: { groups, samples }, plan }: Planned): void {
    const group = groups.add(vm, plan);
    if ((plan.whenOpen ?? plan).patch && !samples.has(group)) samples.set(group, vm);
  }

  #leave({ metadata }: KubeObject, { leftAlone: reason, missingRelease }: LeftAlone): void {
    const same = this.leftAlone.get(reason) ?? { vms: [], ...(missingRelease && { missingRelease }) };
    same.vms.push(keyOf(metadata));
    this.leftAlone.set(reason, same);
  }
}
