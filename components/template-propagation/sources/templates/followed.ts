// The Templates that a stack follows, and which of them each VM belongs to.
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { count, oneLine } from "../../../platform/text.ts";
import type { ResolvedSpec } from "../../config/resolve.ts";
import { asksForTemplates, followedKinds, isReachOf, watchedNamespaces } from "../../config/scope.ts";
import { BASE_ANNOTATION } from "../../vm/annotations.ts";
import { nameOf } from "../../vm/kinds.ts";
import type { FleetContext, Source, SourceKind } from "../source.ts";
import type { Catalog, CatalogEntry } from "./catalog.ts";
import { deprecationNotes, IgnoredRules, labellingNotes, sameNameNotes } from "./link-notes.ts";
import { Linker } from "./links.ts";
import { type TemplateOrder, TemplateSource } from "./source.ts";
import { knownTemplate, predecessorOf } from "./versions.ts";

export const templates: SourceKind = {
  async open(context) {
    const { catalog, spec } = context;
    const existing = new Set(catalog.existing);
    const linker = new Linker(catalog.existing, spec.linkRules);
    const ignoredRules = new IgnoredRules();
    /** The Templates that have both VMs and errors. */
    const broken = new Set<CatalogEntry>();
    const isGone = (key: string) => catalog.covers(key) && !existing.has(key);
    const matters = (key: string) => catalog.entries.has(key) || catalog.unfollowed.has(key) || isGone(key);
    return {
      existing,
      link({ metadata }) {
        for (const rule of linker.ignoredRules(metadata)) ignoredRules.add(rule, metadata);
        const link = linker.resolve(metadata);
        if (!link) return undefined;
        if ("problem" in link) return link.concerns.some(matters) ? { leftAlone: link.problem } : undefined;
        const { template } = link;
        const reason = catalog.unfollowed.get(template);
        if (reason) return { leftAlone: reason };
        if (isGone(template)) return { leftAlone: { kind: "templateGone", template: oneLine(template) } };
        const entry = catalog.entries.get(template);
        // A Template from `files` may hold no VM.
        if (!entry?.errors.length) return entry?.desired.length ? template : undefined;
        broken.add(entry);
        return { leftAlone: { kind: "templateBroken", template } };
      },
      sourceFor: (key) => sourceFor(key, linker, context),
      errors: () => [...broken].flatMap(({ errors }) => errors),
      notes(rollouts) {
        const withVms = rollouts.flatMap((key) => catalog.entries.get(key) ?? []);
        return [
          ...selectionNotes(spec, catalog, rollouts.length + broken.size > 0),
          ...labellingNotes([...catalog.entries.values()], spec.linkRules.links),
          ...deprecationNotes(withVms),
          ...sameNameNotes(withVms),
          ...catalog.notes,
          ...ignoredRules.notes,
        ];
      },
    };
  },

  restorer: () => (order: TemplateOrder) => new TemplateSource(order),
};

function sourceFor(key: string, linker: Linker, { catalog, spec, versions }: FleetContext): Source {
  const entry = catalog.entries.get(key);
  if (!entry) throw new Error(`No VM was linked to ${key}.`);
  const { adoptUnknown, linkRules: rules, historyTemplates: history } = spec;
  const known = knownTemplate(entry, {}, history);
  let remembered: Promise<unknown> | undefined;
  const learn = async (vm?: KubeObject) => {
    await (remembered ??= versions().then((all) => Object.assign(known, knownTemplate(entry, all, history))));
    // A VM that a rule moves before it has a base may come from either Template.
    const other = vm && !vm.metadata.annotations?.[BASE_ANNOTATION] && linker.overridden(vm.metadata);
    if (!other || other === key) return;
    const all = await versions();
    if (!known.predecessors?.some(({ name }) => name === nameOf(other)))
      (known.predecessors ??= []).push(predecessorOf(other, catalog, all, history));
  };
  const sameName = catalog.existing.filter((each) => nameOf(each) === nameOf(key));
  return new TemplateSource({ known, adoptUnknown, rules, sameName }, learn);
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
