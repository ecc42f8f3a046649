// Which Template a VM belongs to.
import type { Metadata } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import { BASE_ANNOTATION } from "../annotations.ts";
import { GLOBAL_NAMESPACE } from "../config/scope.ts";
import { type LabelSelector, parseSelector, selects } from "../../platform/kube/label-selector.ts";

const NAME_KEYS = ["vm.kubevirt.io/template", "vm.cnv.io/template"];
const NAMESPACE_KEYS = [
  "vm.kubevirt.io/template.namespace",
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

export interface LinkRules {
  links: { selector: string; template: string }[];
  /** `vms.namespaces`. */
  vmNamespaces: string[];
}

/** `template` is `namespace/name`, and may not exist. `concerns` lists the Templates that a problem is about. */
export type Resolution = { template: string } | { problem: string; concerns: string[] };

export class Linker {
  readonly #templatesByName: Map<string, string[]>;
  readonly #rules: { selector: LabelSelector | undefined; template: string }[];
  readonly #vmNamespaces: string[];

  /** `existing` holds the `namespace/name` of every Template that a VM could mean. */
  constructor(existing: readonly string[], { links, vmNamespaces }: LinkRules) {
    this.#templatesByName = Map.groupBy(existing, nameOf);
    this.#rules = links.map(({ selector, template }) => ({ selector: parseSelector(selector), template }));
    this.#vmNamespaces = vmNamespaces;
  }

  /** Undefined for a VM that has nothing to do with Templates. */
  resolve(vm: Metadata): Resolution | undefined {
    const link = linkOf(vm);
    const named = link?.namespace ? [`${link.namespace}/${link.name}`] : this.#byRule(vm, link);
    const candidates = named.length > 0 || !link ? named : this.#byName(vm, link.name);
    const [template] = candidates;
    if (template === undefined) return link && this.#notFound(vm, link);
    if (candidates.length > 1) {
      const problem = `could mean ${oneLine(candidates.join(" or "))}; say which with links, or with the label ${NAMESPACE_KEYS[0]}`;
      return { problem, concerns: candidates };
    }
    if (this.#reaches(template, vm)) return { template };
    return {
      problem: `${oneLine(template)} does not reach their namespace; add it to vms.namespaces`,
      concerns: candidates,
    };
  }

  #notFound(vm: Metadata, { name }: Link): Resolution {
    const concerns = [GLOBAL_NAMESPACE, vm.namespace].map((namespace) => `${namespace}/${name}`);
    return { problem: `no Template named ${oneLine(name)} is within reach`, concerns };
  }

  #byRule(vm: Metadata, link: Link | undefined): string[] {
    const rules = this.#rules.filter(
      ({ selector, template }) =>
        (!link || nameOf(template) === link.name) && selector && selects(selector, vm.labels),
    );
    return [...new Set(rules.map(({ template }) => template))];
  }

  #byName(vm: Metadata, name: string): string[] {
    const reachable = (this.#templatesByName.get(name) ?? []).filter((template) =>
      this.#reaches(template, vm),
    );
    if (reachable.length < 2) return reachable;
    // If another Template of this name appeared after the VM was adopted, the base says which one is meant.
    const base = vm.annotations?.[BASE_ANNOTATION] ?? "";
    const adopted = reachable.filter((template) => base.includes(`"template":"${template}","vm":`));
    return adopted.length === 1 ? adopted : reachable;
  }

  // Anyone can put any label on their own VM. Without this, they could read any Template through it.
  #reaches(template: string, { namespace = "" }: Metadata): boolean {
    return (
      [GLOBAL_NAMESPACE, namespace].includes(namespaceOf(template)) || this.#vmNamespaces.includes(namespace)
    );
  }
}

export function nameOf(template: string): string {
  return template.slice(template.indexOf("/") + 1);
}

export function namespaceOf(template: string): string {
  return template.slice(0, template.indexOf("/"));
}
