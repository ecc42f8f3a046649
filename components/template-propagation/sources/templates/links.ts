// Which Template a VM belongs to.
import { type LabelSelector, parseSelector, selects } from "../../../platform/kube/label-selector.ts";
import type { Metadata } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import type { LinkRule, LinkRules } from "../../config/link-rules.ts";
import type { Spec } from "../../config/schema.ts";
import { EVERY_NAMESPACE, GLOBAL_NAMESPACE, isReachOf } from "../../config/scope.ts";
import { BASE_ANNOTATION, LINK_LABELS } from "../../vm/annotations.ts";
import { nameOf, namespaceOf } from "../../vm/kinds.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";

const NAME_KEYS = [LINK_LABELS.name, "vm.cnv.io/template"];
const NAMESPACE_KEYS = [
  LINK_LABELS.namespace,
  "vm.kubevirt.io/template-namespace",
  "vm.cnv.io/template-namespace",
];
/** The web UI of 2018 wrote `namespace/name` as an annotation, and later `namespace_name` as a label. */
const COMBINED_KEY = "template.cnv.ui";

export const LINK_KEYS = [...NAME_KEYS, ...NAMESPACE_KEYS, COMBINED_KEY];

export interface Link {
  name: string;
  namespace?: string | undefined;
}

/** The Template that a VM names, in any spelling. Labels go before annotations. */
export function linkOf({ labels = {}, annotations = {} }: Metadata): Link | undefined {
  const first = (keys: string[]) =>
    [labels, annotations].flatMap((map) => keys.map((key) => map[key])).find(Boolean);
  const name = first(NAME_KEYS);
  if (name) return { name, namespace: first(NAMESPACE_KEYS) };
  const combined = first([COMBINED_KEY])?.split(/[/_]/, 2);
  return combined && { name: combined[1] ?? combined[0] ?? "", namespace: combined[1] && combined[0] };
}

/** `template` is `namespace/name`, and may not exist. `concerns` lists the Templates that a problem is about. */
export type Resolution = { template: string } | { problem: Reason; concerns: string[] };

export class Linker {
  readonly #templatesByName: Map<string, string[]>;
  readonly #rules: { selector: LabelSelector | undefined; rule: LinkRule }[];
  readonly #reach: Spec["reach"];

  /** `existing` holds the `namespace/name` of every Template that a VM could mean. */
  constructor(existing: readonly string[], { links, reach = [] }: LinkRules) {
    this.#templatesByName = Map.groupBy(existing, nameOf);
    this.#rules = links.map((rule) => ({ selector: parseSelector(rule.selector), rule }));
    this.#reach = reach;
  }

  /** Undefined for a VM that has nothing to do with Templates. */
  resolve(vm: Metadata): Resolution | undefined {
    const overriding = this.#overriding(vm);
    if (overriding.length > 1)
      return { problem: { kind: "overridesDisagree", templates: overriding }, concerns: overriding };
    const link = linkOf(vm);
    const candidates = overriding.length > 0 ? overriding : this.#byLink(vm, link);
    const [template] = candidates;
    if (template === undefined) return link && this.#notFound(vm, link);
    const templates = candidates.map((each) => oneLine(each));
    if (candidates.length > 1) return { problem: { kind: "ambiguousLink", templates }, concerns: candidates };
    if (this.#reaches(template, vm)) return { template };
    const { namespace = "" } = vm;
    return { problem: { kind: "outOfReach", template: oneLine(template), namespace }, concerns: candidates };
  }

  /** The name of the VM's Template, which does not depend on the Templates that exist. */
  templateName(vm: Metadata): string | undefined {
    const [overriding] = this.#overriding(vm);
    return overriding ? nameOf(overriding) : linkOf(vm)?.name;
  }

  /** `namespace/name` of what the VM's own link names, if a rule overrides it. The namespace is "" if unknown. */
  overridden(vm: Metadata): string | undefined {
    const link = linkOf(vm);
    if (!link || this.#overriding(vm).length === 0) return undefined;
    const [template] = this.#byLink(vm, link).filter((each) => this.#reaches(each, vm));
    return template ?? `/${link.name}`;
  }

  /** The rules that select the VM, and lose because its own link says otherwise. */
  ignoredRules(vm: Metadata): LinkRule[] {
    const rules = this.#selecting(vm);
    const link = linkOf(vm);
    const agrees = ({ template }: LinkRule) =>
      nameOf(template) === link?.name && (!link.namespace || link.namespace === namespaceOf(template));
    return !link || rules.some((rule) => rule.override ?? agrees(rule)) ? [] : rules;
  }

  #selecting(vm: Metadata): LinkRule[] {
    return this.#rules.flatMap(({ selector, rule }) =>
      selector && selects(selector, vm.labels) ? [rule] : [],
    );
  }

  #overriding(vm: Metadata): string[] {
    return templatesOf(this.#selecting(vm).filter(({ override }) => override));
  }

  #byLink(vm: Metadata, link: Link | undefined): string[] {
    if (link?.namespace) return [`${link.namespace}/${link.name}`];
    const named = templatesOf(
      this.#selecting(vm).filter(
        ({ template, override }) => !override && (!link || nameOf(template) === link.name),
      ),
    );
    return named.length > 0 || !link ? named : this.#byName(vm, link.name);
  }

  #notFound(vm: Metadata, { name }: Link): Resolution {
    const concerns = [GLOBAL_NAMESPACE, vm.namespace].map((namespace) => `${namespace}/${name}`);
    return { problem: { kind: "templateNotFound", name: oneLine(name) }, concerns };
  }

  #byName(vm: Metadata, name: string): string[] {
    const reachable = (this.#templatesByName.get(name) ?? []).filter((template) =>
      this.#reaches(template, vm),
    );
    if (reachable.length < 2) return reachable;
    // If another Template of this name appeared after the VM got its base, the base says which one is meant.
    const base = vm.annotations?.[BASE_ANNOTATION] ?? "";
    const recorded = reachable.filter((template) => base.includes(`"template":"${template}","vm":`));
    return recorded.length === 1 ? recorded : reachable;
  }

  // Anyone can put any label on their own VM. Without this, they could read any Template through it.
  #reaches(template: string, { namespace = "" }: Metadata): boolean {
    return (
      [GLOBAL_NAMESPACE, namespace].includes(namespaceOf(template)) ||
      this.#reach.some(
        (each) =>
          isReachOf(each, template) &&
          each.namespaces.some((name) => name === namespace || name === EVERY_NAMESPACE),
      )
    );
  }
}

function templatesOf(rules: LinkRule[]): string[] {
  return [...new Set(rules.map(({ template }) => template))];
}
