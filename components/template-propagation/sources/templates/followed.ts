// The Templates that a stack follows, and which of them each VM belongs to.
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { count, oneLine } from "../../../platform/text.ts";
import type { ResolvedSpec } from "../../config/resolve.ts";
import { asksForTemplates, followedKinds, isReachOf, watchedNamespaces } from "../../config/scope.ts";
import { BASE_ANNOTATION } from "../../vm/annotations.ts";
import { nameOf } from "../../vm/kinds.ts";
import type { LeftAlone } from "../../vm/reasons/reasons.ts";
import type { FleetContext, FollowedSources, Source, SourceKind } from "../source.ts";
import type { Catalog, CatalogEntry } from "./catalog.ts";
import { deprecationNotes, IgnoredRules, labellingNotes, sameNameNotes } from "./link-notes.ts";
import { Linker } from "./links.ts";
import { type TemplateOrder, TemplateSource } from "./source.ts";
import { knownTemplate, predecessorOf } from "./versions.ts";

export const templates: SourceKind = {
  open: async (context) => new FollowedTemplates(context),
  restorer: () => (order: TemplateOrder) => new TemplateSource(order),
};

class FollowedTemplates implements FollowedSources {
  readonly existing: Set<string>;
  readonly #context: FleetContext;
  readonly #linker: Linker;
  readonly #ignoredRules = new IgnoredRules();
  /** The Templates that have both VMs and errors. */
  readonly #broken = new Set<CatalogEntry>();

  constructor(context: FleetContext) {
    this.#context = context;
    this.existing = new Set(context.catalog.existing);
    this.#linker = new Linker(context.catalog.existing, context.spec.linkRules);
  }

  link({ metadata }: KubeObject): string | LeftAlone | undefined {
    const { entries, unfollowed, covers } = this.#context.catalog;
    for (const rule of this.#linker.ignoredRules(metadata)) this.#ignoredRules.add(rule, metadata);
    const link = this.#linker.resolve(metadata);
    if (!link) return undefined;
    const isGone = (key: string) => covers(key) && !this.existing.has(key);
    if ("problem" in link) {
      const matters = (key: string) => entries.has(key) || unfollowed.has(key) || isGone(key);
      return link.concerns.some(matters) ? { leftAlone: link.problem } : undefined;
    }
    const { template } = link;
    const reason = unfollowed.get(template);
    if (reason) return { leftAlone: reason };
    if (isGone(template)) return { leftAlone: { kind: "templateGone", template: oneLine(template) } };
    const entry = entries.get(template);
    // A Template from `files` may hold no VM.
    if (!entry?.errors.length) return entry?.desired.length ? template : undefined;
    this.#broken.add(entry);
    return { leftAlone: { kind: "templateBroken", template } };
  }

  sourceFor(key: string): Source {
    const { catalog, spec, versions } = this.#context;
    const entry = catalog.entries.get(key);
    if (!entry) throw new Error(`No VM was linked to ${key}.`);
    const known = knownTemplate(entry, {}, spec.historyTemplates);
    let remembered: Promise<unknown> | undefined;
    const learn = async (vm?: KubeObject) => {
      await (remembered ??= versions().then((all) =>
        Object.assign(known, knownTemplate(entry, all, spec.historyTemplates)),
      ));
      // A VM that a rule moves before it has a base may come from either Template.
      const other = vm && !vm.metadata.annotations?.[BASE_ANNOTATION] && this.#linker.overridden(vm.metadata);
      if (!other || other === key) return;
      const all = await versions();
      if (!known.predecessors?.some(({ name }) => name === nameOf(other)))
        (known.predecessors ??= []).push(predecessorOf(other, catalog, all, spec.historyTemplates));
    };
    const order = {
      known,
      adoptUnknown: spec.adoptUnknown,
      rules: spec.linkRules,
      sameName: catalog.existing.filter((each) => nameOf(each) === nameOf(key)),
    };
    return new TemplateSource(order, learn);
  }

  errors(): string[] {
    return [...this.#broken].flatMap(({ errors }) => errors);
  }

  notes(rollouts: readonly string[]): string[] {
    const { catalog, spec } = this.#context;
    const withVms = rollouts.flatMap((key) => catalog.entries.get(key) ?? []);
    return [
      ...selectionNotes(spec, catalog, rollouts.length + this.#broken.size > 0),
      ...labellingNotes([...catalog.entries.values()], spec.linkRules.links),
      ...deprecationNotes(withVms),
      ...sameNameNotes(withVms),
      ...catalog.notes,
      ...this.#ignoredRules.notes,
    ];
  }
}

// Without these, a misspelt name or namespace would look like a cluster with nothing to do.
function selectionNotes(spec: ResolvedSpec, catalog: Catalog, hasVms: boolean): string[] {
  const found = new Set([...catalog.entries.keys()].map(nameOf));
  const where = watchedNamespaces(spec).join(", ") || "its files";
  return [
    ...spec.names
      .filter((name) => !found.has(name))
      .map((name) => `templatePropagation.names: no VM Template named ${name} is selected in ${where}.`),
    ...spec.links
      .filter(({ template }) => !catalog.existing.includes(template))
      .map(({ template }) => `templatePropagation.links: there is no Template ${template}.`),
    ...spec.reach
      .filter((entry) => !catalog.existing.some((template) => isReachOf(entry, template)))
      .map(({ template }) => `templatePropagation.reach: there is no Template ${template}.`),
    ...(!hasVms && catalog.unfollowed.size === 0 && asksForTemplates(spec) && followedKinds(spec).length > 0
      ? [`Found ${count(catalog.entries.size, "VM Template")} in ${where}, and no VM that comes from one.`]
      : []),
  ];
}
