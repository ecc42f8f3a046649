// One pass over the fleet: every VM is tied to its Template and planned, and then forgotten but for its name.
import pMap from "p-map";
import type { KubeApi } from "../../platform/kube/api.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import { INSTANCES } from "../kinds.ts";
import { BASE_ANNOTATION } from "../annotations.ts";
import type { Versions } from "../resources/memory.ts";
import type { VmGroup } from "../report.ts";
import { type Catalog, type Entry, sourceOf } from "../sources/catalog.ts";
import type { Linker } from "../sources/links.ts";
import { Planner, type PlanSettings, type TemplateSource } from "./planner.ts";
import { Tally } from "./vm-groups.ts";
import type { Template } from "../sources/template-documents.ts";
import { awaitsRestart, isRestartable, restartMark } from "./vm-state.ts";

export interface Surveyed {
  entry: Entry;
  source: TemplateSource;
  planner: Planner;
  tally: Tally;
  /** One VM of each group that is to be written, for the dry run. */
  samples: Map<VmGroup, KubeObject>;
}

export interface SurveyOptions {
  catalog: Catalog;
  history: Template[];
  linker: Linker;
  settings: PlanSettings;
  concurrency: number;
  /** What the stack remembers. The answer has to wait for a provider to start. */
  versions(): Promise<Versions>;
}

export class Survey {
  /** VM names, by the reason that they are not written. */
  readonly leftAlone = new Map<string, string[]>();
  readonly #templates = new Map<string, Surveyed>();
  readonly #api: KubeApi;
  readonly #options: SurveyOptions;
  readonly #existing: Set<string>;
  #versions: Versions | undefined;

  constructor(api: KubeApi, options: SurveyOptions) {
    this.#api = api;
    this.#options = options;
    this.#existing = new Set(options.catalog.existing);
  }

  /** The Templates that have VMs, by name. */
  get templates(): Surveyed[] {
    return [...this.#templates.values()].sort((a, b) => (a.entry.key < b.entry.key ? -1 : 1));
  }

  async read(pages: AsyncIterable<KubeObject[]>): Promise<void> {
    for await (const page of pages) {
      // Only a VM without a base needs the remembered versions, so the others do not wait for them.
      if (page.some(({ metadata }) => metadata.annotations?.[BASE_ANNOTATION] === undefined))
        await this.#recall();
      await this.#add(page);
    }
    await this.#recall();
  }

  async #recall(): Promise<void> {
    if (this.#versions) return;
    this.#versions = await this.#options.versions();
    for (const surveyed of this.#templates.values()) Object.assign(surveyed, this.#planning(surveyed.entry));
  }

  #planning(entry: Entry): Pick<Surveyed, "source" | "planner"> {
    const source = sourceOf(entry, this.#versions ?? {}, this.#options.history);
    return { source, planner: new Planner(source, this.#options.settings) };
  }

  async #add(page: KubeObject[]): Promise<void> {
    const waiting = page.flatMap((vm) => {
      const surveyed = this.#templateOf(vm);
      return surveyed && this.#plan(vm, surveyed) && awaitsRestart(vm) ? [{ vm, tally: surveyed.tally }] : [];
    });
    await pMap(waiting, ({ vm, tally }) => this.#countRestart(vm, tally), {
      concurrency: this.#options.concurrency,
    });
  }

  #templateOf(vm: KubeObject): Surveyed | undefined {
    const { catalog, linker } = this.#options;
    const link = linker.resolve(vm.metadata);
    if (!link) return undefined;
    const missing = (key: string) => catalog.covers(key) && !this.#existing.has(key);
    if ("problem" in link) {
      if (link.suspects.some((key) => catalog.entries.has(key) || missing(key)))
        this.#leave(vm, link.problem);
      return undefined;
    }
    if (missing(link.template)) this.#leave(vm, `their Template ${oneLine(link.template)} is gone`);
    const entry = catalog.entries.get(link.template);
    // A Template from `files` may hold no VM.
    if (!entry || (entry.wanted.length === 0 && entry.faults.length === 0)) return undefined;
    return this.#templates.get(entry.key) ?? this.#open(entry);
  }

  #open(entry: Entry): Surveyed {
    const surveyed = { entry, ...this.#planning(entry), tally: new Tally(), samples: new Map() };
    this.#templates.set(entry.key, surveyed);
    return surveyed;
  }

  #plan(vm: KubeObject, { planner, tally, samples }: Surveyed): boolean {
    const plan = planner.plan(vm);
    if ("leftAlone" in plan) {
      this.#leave(vm, plan.leftAlone);
      return false;
    }
    const group = tally.add(vm, plan);
    if (plan.patch && !samples.has(group)) samples.set(group, vm);
    return true;
  }

  async #countRestart(vm: KubeObject, tally: Tally): Promise<void> {
    const mark = restartMark(vm);
    if (this.#options.settings.restart === "ifRequired") {
      // If the owner has restarted it since, RestartRequired is about a change of their own.
      if (
        mark?.state !== "requested" &&
        (await this.#api.get(INSTANCES, vm.metadata))?.metadata.uid !== mark?.instance
      )
        return;
      if (mark?.state === "requested" || isRestartable(vm)) tally.toResume++;
    }
    tally.awaitingRestart++;
  }

  #leave({ metadata }: KubeObject, reason: string): void {
    const names = this.leftAlone.get(reason) ?? [];
    names.push(keyOf(metadata));
    this.leftAlone.set(reason, names);
  }
}
