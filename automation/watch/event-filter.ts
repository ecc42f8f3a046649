// Which events call for a run. It keeps a fingerprint of what matters in each object, so an event that
// changes nothing else, as the watcher's own writes do, calls for none.
import { digest } from "../../components/platform/json.ts";
import type { ListWatchEvent } from "../../components/platform/kube/list-watch.ts";
import { keyOf, type KubeObject, type Metadata } from "../../components/platform/kube/objects.ts";
import {
  KEEP_ANNOTATION,
  Linker,
  type LinkRules,
  PROPAGATE_MARK,
  selectsTemplate,
  type Spec,
} from "../../components/template-propagation/contract.ts";
import { PERIOD_ANNOTATION } from "./resync.ts";

export interface Trigger {
  cause: "start" | "template" | "vm" | "resync" | "retry";
  /** `Template openshift/small changed`. */
  reason: string;
}

export const START: Trigger = { cause: "start", reason: "start" };

export type Sighting = Exclude<ListWatchEvent, { type: "FAILED" }>;

export class Sightings {
  readonly #spec: Spec;
  readonly #rules: LinkRules;
  /** It knows no Template, so what it says of a VM depends on the VM alone. */
  readonly #bareLinker: Linker;
  readonly #templates = new Map<string, { fingerprint: string; period: string | undefined }>();
  readonly #vms = new Map<string, string>();
  readonly #listed = new Set<string>();

  constructor(spec: Spec) {
    this.#spec = spec;
    this.#rules = { links: spec.links, vmNamespaces: spec.vms.namespaces };
    this.#bareLinker = new Linker([], this.#rules);
  }

  /** Each followed Template, with its `reconcile-period` if it has one. */
  get periods(): { template: string; period: string | undefined }[] {
    return [...this.#templates].map(([template, { period }]) => ({ template, period }));
  }

  templates(namespace: string | undefined, event: Sighting): Trigger[] {
    const { present, gone } = changesIn(event, namespace, this.#templates);
    const triggers = [
      ...gone.flatMap((key) => this.#template(key, undefined)),
      ...present.flatMap((template) => this.#template(keyOf(template.metadata), template)),
    ];
    return this.#isFirst(`templates ${namespace}`) ? [START] : triggers;
  }

  vms(namespace: string | undefined, event: Sighting): Trigger[] {
    const { present, gone } = changesIn(event, namespace, this.#vms);
    for (const key of gone) this.#vms.delete(key);
    const changed = present.filter(({ metadata }) => this.#isNews(metadata));
    if (this.#isFirst(`vms ${namespace}`)) return [START];
    if (changed.length === 0) return [];
    const linker = new Linker([...this.#templates.keys()], this.#rules);
    return changed.flatMap(({ metadata }): Trigger[] => {
      const link = linker.resolve(metadata);
      if (!link || !("template" in link) || !this.#templates.has(link.template)) return [];
      return [{ cause: "vm", reason: `VM ${keyOf(metadata)} follows ${link.template}` }];
    });
  }

  #isFirst(source: string): boolean {
    return !this.#listed.has(source) && Boolean(this.#listed.add(source));
  }

  #template(key: string, template: KubeObject | undefined): Trigger[] {
    const before = this.#templates.get(key)?.fingerprint;
    const said = (what: string): Trigger[] => [{ cause: "template", reason: `Template ${key} ${what}` }];
    if (!template || !selectsTemplate(this.#spec, template, { skipApplied: true }))
      return this.#templates.delete(key) ? said(template ? "is no longer followed" : "deleted") : [];
    const { labels, annotations = {} } = template.metadata;
    const { objects, parameters } = template;
    const fingerprint = digest([objects, parameters, template.labels, labels, annotations.validations]);
    this.#templates.set(key, { fingerprint, period: annotations[PERIOD_ANNOTATION] });
    return fingerprint === before ? [] : said(before ? "changed" : "created");
  }

  /** Whether the VM is new, has another link, or has been opted in, pinned or unpinned by its owner. */
  #isNews(vm: Metadata): boolean {
    const { uid, labels = {}, annotations = {} } = vm;
    const marks = [labels[PROPAGATE_MARK], annotations[PROPAGATE_MARK], annotations[KEEP_ANNOTATION]];
    const [before, now] = [this.#vms.get(keyOf(vm)), digest([uid, this.#bareLinker.resolve(vm), marks])];
    this.#vms.set(keyOf(vm), now);
    return before !== now;
  }
}

/** A fresh list also tells what was deleted while the watch was down. */
function changesIn(
  event: Sighting,
  namespace: string | undefined,
  known: ReadonlyMap<string, unknown>,
): { present: KubeObject[]; gone: string[] } {
  if (event.type === "DELETED") return { present: [], gone: [keyOf(event.object.metadata)] };
  if (event.type !== "LISTED") return { present: [event.object], gone: [] };
  const listed = new Set(event.objects.map(({ metadata }) => keyOf(metadata)));
  const inScope = [...known.keys()].filter((key) => !namespace || key.startsWith(`${namespace}/`));
  return { present: event.objects, gone: inScope.filter((key) => !listed.has(key)) };
}
