// One pass over the VMs. Each is linked to its Template and planned, and only its name is kept, so that
// memory use stays low however many there are.
import pMap from "p-map";
import type { KubeApi } from "../../platform/kube/api.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import { INSTANCES } from "../kinds.ts";
import { BASE_ANNOTATION } from "../annotations.ts";
import { hasUnseenRestore } from "../merge/restores.ts";
import { sourceOf, type TemplateSource, type Versions } from "../sources/versions.ts";
import type { VmGroup } from "../report.ts";
import type { Catalog, CatalogEntry } from "../sources/catalog.ts";
import type { Linker } from "../sources/links.ts";
import type { PlanSettings } from "../config/resolve.ts";
import { Planner } from "./planner.ts";
import { VmGroups } from "./vm-groups.ts";
import type { Template } from "../sources/template-documents.ts";
import { awaitsRestart, isRestartable, restartMark } from "./vm-state.ts";

export interface ScannedTemplate {
  entry: CatalogEntry;
  source: TemplateSource;
  planner: Planner;
  groups: VmGroups;
  /** One VM of each group that is to be written, for the dry run. */
  samples: Map<VmGroup, KubeObject>;
}

export interface ScanOptions {
  catalog: Catalog;
  history: Template[];
  linker: Linker;
  settings: PlanSettings;
  concurrency: number;
  /** What the stack remembers. This resolves only once the memory's provider has started. */
  versions(): Promise<Versions>;
}

export class VmScan {
  /** VM names, by the reason that they are not written. */
  readonly leftAlone = new Map<string, string[]>();
  readonly #templates = new Map<string, ScannedTemplate>();
  readonly #api: KubeApi;
  readonly #options: ScanOptions;
  readonly #existing: Set<string>;
  #versions: Versions | undefined;

  constructor(api: KubeApi, options: ScanOptions) {
    this.#api = api;
    this.#options = options;
    this.#existing = new Set(options.catalog.existing);
  }

  /** The Templates that have VMs, by name. */
  get templates(): ScannedTemplate[] {
    return [...this.#templates.values()].sort((a, b) => (a.entry.key < b.entry.key ? -1 : 1));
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
    for (const scanned of this.#templates.values()) Object.assign(scanned, this.#planning(scanned.entry));
  }

  #planning(entry: CatalogEntry): Pick<ScannedTemplate, "source" | "planner"> {
    const source = sourceOf(entry, this.#versions ?? {}, this.#options.history);
    return { source, planner: new Planner(source, this.#options.settings) };
  }

  async #add(page: KubeObject[]): Promise<void> {
    const waiting = page.flatMap((vm) => {
      const scanned = this.#templateOf(vm);
      return scanned && this.#plan(vm, scanned) && awaitsRestart(vm) ? [{ vm, groups: scanned.groups }] : [];
    });
    await pMap(waiting, ({ vm, groups }) => this.#countRestart(vm, groups), {
      concurrency: this.#options.concurrency,
    });
  }

  #templateOf(vm: KubeObject): ScannedTemplate | undefined {
    const { catalog, linker } = this.#options;
    const link = linker.resolve(vm.metadata);
    if (!link) return undefined;
    const missing = (key: string) => catalog.covers(key) && !this.#existing.has(key);
    if ("problem" in link) {
      if (link.concerns.some((key) => catalog.entries.has(key) || missing(key)))
        this.#leave(vm, link.problem);
      return undefined;
    }
    if (missing(link.template)) this.#leave(vm, `their Template ${oneLine(link.template)} is gone`);
    const entry = catalog.entries.get(link.template);
    // A Template from `files` may hold no VM.
    if (!entry || (entry.wanted.length === 0 && entry.errors.length === 0)) return undefined;
    return this.#templates.get(entry.key) ?? this.#open(entry);
  }

  #open(entry: CatalogEntry): ScannedTemplate {
    const scanned = { entry, ...this.#planning(entry), groups: new VmGroups(), samples: new Map() };
    this.#templates.set(entry.key, scanned);
    return scanned;
  }

  #plan(vm: KubeObject, { planner, groups, samples }: ScannedTemplate): boolean {
    const plan = planner.plan(vm);
    if ("leftAlone" in plan) {
      this.#leave(vm, plan.leftAlone);
      return false;
    }
    const group = groups.add(vm, plan);
    if (plan.patch && !samples.has(group)) samples.set(group, vm);
    return true;
  }

  async #countRestart(vm: KubeObject, groups: VmGroups): Promise<void> {
    const mark = restartMark(vm);
    if (this.#options.settings.restart === "ifRequired") {
      // If the owner has restarted it since, RestartRequired is about a change of their own.
      if (
        mark?.state !== "requested" &&
        (await this.#api.get(INSTANCES, vm.metadata))?.metadata.uid !== mark?.instance
      )
        return;
      if (mark?.state === "requested" || isRestartable(vm)) groups.toResume++;
    }
    groups.awaitingRestart++;
  }

  #leave({ metadata }: KubeObject, reason: string): void {
    const names = this.leftAlone.get(reason) ?? [];
    names.push(keyOf(metadata));
    this.leftAlone.set(reason, names);
  }
}
