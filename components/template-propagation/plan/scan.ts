// One pass over the VMs. Each is linked to its Template and planned, and only its name is kept, so that
// memory use stays low however many there are.
import pMap from "p-map";
import type { KubeApi } from "../../platform/kube/api.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import { KubeVirtReader } from "../kubevirt/reader.ts";
import { BASE_ANNOTATION } from "../annotations.ts";
import { hasUnseenRestore } from "../merge/restores.ts";
import { predecessorOf, sourceOf, type TemplateSource, type Versions } from "../sources/versions.ts";
import type { VmGroup } from "../report.ts";
import type { Catalog, CatalogEntry } from "../sources/catalog.ts";
import { IgnoredRules } from "../sources/link-notes.ts";
import { type Linker, nameOf } from "../sources/links.ts";
import { Listings } from "../references/listings.ts";
import { type Answers, recordedLookups } from "../references/lookups.ts";
import type { PlanSettings } from "../config/resolve.ts";
import { type LeftAlone, Planner, type VmPlan } from "./planner.ts";
import { VmGroups } from "./vm-groups.ts";
import type { Template } from "../sources/template-documents.ts";

export interface ScannedTemplate {
  entry: CatalogEntry;
  source: TemplateSource;
  plan(vm: KubeObject): Promise<VmPlan | LeftAlone>;
  groups: VmGroups;
  /** What the planner has looked up. */
  answers: Answers;
  /** One VM of each group that is to be written, for the dry run. */
  samples: Map<VmGroup, KubeObject>;
}

export interface ScanOptions {
  catalog: Catalog;
  history: Template[];
  linker: Linker;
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
  readonly faulty = new Set<CatalogEntry>();
  readonly #ignoredRules = new IgnoredRules();
  readonly #listings: Listings;
  readonly #templates = new Map<string, ScannedTemplate>();
  readonly #kubevirt: KubeVirtReader;
  readonly #options: ScanOptions;
  readonly #existing: Set<string>;
  #versions: Versions | undefined;

  constructor(api: KubeApi, options: ScanOptions) {
    this.#kubevirt = new KubeVirtReader(api);
    this.#options = options;
    this.#listings = new Listings(api, options.concurrency);
    this.#existing = new Set(options.catalog.existing);
  }

  /** The Templates that have VMs, by name. */
  get templates(): ScannedTemplate[] {
    return [...this.#templates.values()].sort((a, b) => (a.entry.key < b.entry.key ? -1 : 1));
  }

  get notes(): string[] {
    return [...this.#ignoredRules.notes, ...this.#listings.notes];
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
      Object.assign(scanned, this.#planning(scanned.entry, scanned.answers));
  }

  #planning(entry: CatalogEntry, answers: Answers): Pick<ScannedTemplate, "source" | "plan"> {
    const source = sourceOf(entry, this.#versions ?? {}, this.#options.history);
    const { linker, isWindowClosed } = this.#options;
    const context = { linker, isWindowClosed, lookups: recordedLookups(answers, this.#listings) };
    const planner = new Planner(source, this.#options.settings, context);
    const plan = (vm: KubeObject) =>
      this.#kubevirt.withFacts(vm, (facts) => this.#listings.withAnswers(() => planner.plan(vm, facts)));
    return { source, plan };
  }

  async #add(page: KubeObject[]): Promise<void> {
    const linked = page.flatMap((vm) => {
      const scanned = this.#templateOf(vm);
      return scanned ? [{ vm, scanned }] : [];
    });
    const planned = await pMap(
      linked,
      async (each) => ({ ...each, plan: await each.scanned.plan(each.vm) }),
      {
        concurrency: this.#options.concurrency,
      },
    );
    for (const { vm, scanned, plan } of planned) this.#record(vm, scanned, plan);
    // VMs are listed in the order of their namespaces.
    this.#kubevirt.keepOnly(page.at(-1)?.metadata.namespace);
  }

  #templateOf(vm: KubeObject): ScannedTemplate | undefined {
    const { catalog, linker } = this.#options;
    for (const rule of linker.ignoredRules(vm.metadata)) this.#ignoredRules.add(rule, vm.metadata);
    const link = linker.resolve(vm.metadata);
    if (!link) return undefined;
    const missing = (key: string) => catalog.covers(key) && !this.#existing.has(key);
    if ("problem" in link) {
      if (
        link.concerns.some((key) => catalog.entries.has(key) || catalog.unfollowed.has(key) || missing(key))
      )
        this.#leave(vm, link.problem);
      return undefined;
    }
    if (missing(link.template)) this.#leave(vm, `their Template ${oneLine(link.template)} is gone`);
    const unfollowed = catalog.unfollowed.get(link.template);
    if (unfollowed) this.#leave(vm, unfollowed);
    const entry = catalog.entries.get(link.template);
    if (entry && entry.errors.length > 0) {
      this.faulty.add(entry);
      this.#leave(vm, `their Template ${entry.key} has errors`);
      return undefined;
    }
    // A Template from `files` may hold no VM.
    if (!entry || entry.wanted.length === 0) return undefined;
    const scanned = this.#templates.get(entry.key) ?? this.#open(entry);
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

  #open(entry: CatalogEntry): ScannedTemplate {
    const answers: Answers = {};
    const scanned = {
      entry,
      answers,
      ...this.#planning(entry, answers),
      groups: new VmGroups(),
      samples: new Map(),
    };
    this.#templates.set(entry.key, scanned);
    return scanned;
  }

  #record(vm: KubeObject, { groups, samples }: ScannedTemplate, plan: VmPlan | LeftAlone): void {
    if ("leftAlone" in plan) return this.#leave(vm, plan.leftAlone, plan.missingRelease);
    const group = groups.add(vm, plan);
    if ((plan.whenOpen ?? plan).patch && !samples.has(group)) samples.set(group, vm);
  }

  #leave({ metadata }: KubeObject, reason: string, missingRelease?: string): void {
    const same = this.leftAlone.get(reason) ?? { vms: [], ...(missingRelease && { missingRelease }) };
    same.vms.push(keyOf(metadata));
    this.leftAlone.set(reason, same);
  }
}
