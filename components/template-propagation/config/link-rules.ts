// The settings that tie VMs to Templates.
import type { Spec } from "./schema.ts";

export interface LinkRule {
  selector: string;
  template: string;
  override?: true;
}

/** These are stored, and enter a plan's `version`, so a key at its default is left out. */
export interface LinkRules {
  links: LinkRule[];
  /** `vms.namespaces`. */
  vmNamespaces: string[];
  reach?: Spec["reach"];
}

export function linkRulesOf({ links, vms, reach }: Spec): LinkRules {
  return {
    links: links.map(({ override, ...rule }) => ({ ...rule, ...(override && { override }) })),
    vmNamespaces: vms.namespaces,
    ...(reach.length > 0 && { reach }),
  };
}
