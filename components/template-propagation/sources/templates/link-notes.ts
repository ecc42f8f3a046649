// What is amiss in the ties between VMs and Templates, although it stops nothing.
import { getOrMake } from "../../../platform/collections.ts";
import { isObject, type Json } from "../../../platform/json.ts";
import { keyOf, type Metadata } from "../../../platform/kube/objects.ts";
import { count, oneLine, someOf } from "../../../platform/text.ts";
import type { LinkRule } from "../../config/link-rules.ts";
import { LINK_LABELS } from "../../vm/annotations.ts";
import { nameOf, namespaceOf } from "../../vm/kinds.ts";
import { getAt } from "../../vm/model/tree.ts";
import type { CatalogEntry } from "./catalog.ts";
import { type Link, linkOf } from "./links.ts";
import { defaultsOf } from "./parameters/parameters.ts";
import { TEXT_REFERENCE } from "./parameters/substitute.ts";
import type { TemplateVm } from "./template-vm.ts";

const DEPRECATED_ANNOTATION = "template.kubevirt.io/deprecated";

/** The VMs for which a rule in `links` lost to their own label. */
export class IgnoredRules {
  readonly #vms = new Map<LinkRule, { names: string[]; templates: Set<string> }>();

  add(rule: LinkRule, vm: Metadata): void {
    const found = getOrMake(this.#vms, rule, () => ({ names: [], templates: new Set<string>() }));
    found.names.push(keyOf(vm));
    found.templates.add(linkText(linkOf(vm)));
  }

  get notes(): string[] {
    return [...this.#vms].map(
      ([{ selector, template }, { names, templates }]) =>
        `templatePropagation.links: the rule for "${selector}" is ignored for ${count(names.length, "VM")} (${someOf(names)}), whose own label names ${someOf([...templates])}. To have them follow ${template}, add override: true to the rule.`,
    );
  }
}

/** Templates whose VMs would not be linked to them, unless a rule already makes up for that. */
export function labellingNotes(entries: readonly CatalogEntry[], rules: readonly LinkRule[]): string[] {
  const unlabelled: string[] = [];
  const wrong: string[] = [];
  for (const { key, desired } of entries.filter(({ errors }) => errors.length === 0)) {
    const own = rules.filter(({ template }) => template === key);
    const links = desired.map(linkMadeBy);
    const other = links.find((link) => link && !couldMean(link, key));
    if (other && !own.some(({ override }) => override)) wrong.push(`${key} (as ${linkText(other)})`);
    if (links.includes(undefined) && own.length === 0) unlabelled.push(key);
  }
  const label = `the label ${LINK_LABELS.name}`;
  return [
    wrong.length > 0 &&
      `Templates that label their VMs as another Template's, which those VMs then follow: ${someOf(wrong, 20)}. Set ${label} to the Template's own name, and move existing VMs with a rule in links that has override: true.`,
    unlabelled.length > 0 &&
      `Templates that do not label their VMs, so that those made with \`oc process\` are not followed: ${someOf(unlabelled, 20)}. Give the VM ${label} with the Template's name, and tie existing VMs to it with links.`,
  ].filter((note) => note !== false);
}

/** `entries` are Templates that have VMs. */
export function deprecationNotes(entries: readonly CatalogEntry[]): string[] {
  const deprecated = entries
    .filter(({ file, live }) => (file ?? live)?.metadata.annotations?.[DEPRECATED_ANNOTATION] === "true")
    .map(({ key }) => key);
  if (deprecated.length === 0) return [];
  return [
    `Templates that are deprecated, and still have VMs: ${someOf(deprecated, 20)}. Move the VMs to a successor with a rule in links that has override: true.`,
  ];
}

export function sameNameNotes(entries: readonly CatalogEntry[]): string[] {
  return entries.flatMap(({ key, kind, sameNameKind }) =>
    sameNameKind
      ? [`Both a Template and a VirtualMachineTemplate are named ${key}. This stack follows the ${kind}.`]
      : [],
  );
}

/** The link of a VM that is made with the parameters' defaults. */
function linkMadeBy({ vm, parameters }: TemplateVm): Link | undefined {
  const defaults = defaultsOf(new Map(Object.entries(parameters)));
  const render = (text: string) =>
    text.replace(TEXT_REFERENCE, (reference, name: string) => defaults.get(name) ?? reference);
  const texts = (map: Json | undefined) =>
    Object.fromEntries(
      Object.entries(isObject(map) ? map : {}).flatMap(([key, value]) =>
        typeof value === "string" ? [[key, render(value)]] : [],
      ),
    );
  const [labels, annotations] = ["labels", "annotations"].map((map) => texts(getAt(vm, ["metadata", map])));
  return linkOf({ name: "", labels, annotations });
}

function couldMean({ name, namespace }: Link, template: string): boolean {
  const fits = (text: string | undefined, own: string) => !text || text === own || text.includes("${");
  return fits(name, nameOf(template)) && fits(namespace, namespaceOf(template));
}

function linkText(link: Link | undefined): string {
  return link ? oneLine(keyOf(link), 130) : "";
}
