// A stack's `rules`. A VM that follows no Template, instancetype or preference is in the one rollout `rules`.
import { getOrMake } from "../../../platform/collections.ts";
import type { SourceKind } from "../source.ts";
import { compileRules, placeOf } from "./compile.ts";
import { type RuleOrder, RULES_KEY, RuleSource } from "./source.ts";
import { readVmSchema } from "./vm-schema.ts";

const NO_SCHEMA =
  "The cluster gives no schema of a VM, so the paths in templatePropagation.rules were checked only by the server's dry run.";

export const rules: SourceKind = {
  async open({ api, spec }) {
    if (spec.rules.length === 0) return undefined;
    const schema = await readVmSchema(api);
    const compiled = compileRules(spec.rules, schema);
    const isChecked = schema !== undefined;
    const sources = new Map<string, RuleSource>();
    const asksForTemplate = spec.rules.some(({ templates }) => templates);
    const sourceFor = (rollout: string) => {
      // Rollouts that share a source look at each VM only once.
      const key = asksForTemplate ? rollout : RULES_KEY;
      return getOrMake(sources, key, () => new RuleSource({ key, rules: spec.rules }, compiled));
    };
    return {
      existing: [],
      link: (vm) => (sourceFor(RULES_KEY).concerns(vm) ? RULES_KEY : undefined),
      sourceFor,
      notes: () => [
        ...spec.rules.flatMap((rule, index) => {
          if ([...sources.values()].some(({ used }) => used.has(rule.name))) return [];
          const note =
            rule.mode === "undo"
              ? "has nothing left to undo, and can be removed."
              : "matches no VM. Check what it chooses VMs by, or remove it.";
          return [`${placeOf(rule, index)} ${note}`];
        }),
        ...(isChecked ? [] : [NO_SCHEMA]),
      ],
    };
  },

  restorer: () => (order: RuleOrder) => new RuleSource(order),
};
