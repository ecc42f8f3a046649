// Without these notes, a misspelt selector or path in `policies` would go unnoticed.
import type { Policy } from "../config/policies.ts";
import { parseKeepPaths, unmatchedKeepPaths } from "../decide/keep-annotation.ts";
import type { ScannedRollout } from "./fleet/scan.ts";

/** `existing` are the Templates on the cluster and in `files`, as `namespace/name`. */
export function policyNotes(
  policies: readonly Policy[],
  rollouts: readonly ScannedRollout[],
  existing: readonly string[],
): string[] {
  return policies.flatMap((policy, index) => {
    const place = `templatePropagation.policies[${index}]`;
    const matched = rollouts.filter(({ groups }) =>
      groups.all.some((group) => group.policies?.includes(index)),
    );
    const missing = (policy.templates ?? [])
      .filter((key) => !existing.includes(key))
      .map((key) => `${place}.templates: there is no Template ${key}.`);
    if (matched.length === 0)
      return [...missing, `${place} matches no VM that is followed. ${advice(policy)}`];
    const unknown = policy.ignore
      .filter((path) => !matched.some((scanned) => hasField(scanned, path)))
      .map(
        (path) => `${place}.ignore: no Template that it matches has ${path}. Write it as the plan prints it.`,
      );
    return [...missing, ...unknown];
  });
}

function advice({ templates, namespaces, selector }: Policy): string {
  const given = Object.entries({ templates, namespaces, selector }).flatMap(([key, value]) =>
    value ? [key] : [],
  );
  return given.length > 0 ? `Check its ${given.join(" and ")}, or remove it.` : "It has no effect.";
}

/** A field that the Template has dropped counts for as long as the plan shows its removal. */
function hasField({ sources, groups }: ScannedRollout, path: string): boolean {
  const isIgnored = groups.all.some(({ changes }) =>
    changes.some(
      (change) => change.outcome === "ignored" && (path.includes(change.path) || change.path.includes(path)),
    ),
  );
  const models = [...sources.values()].flatMap((source) => source.models?.() ?? []);
  return (
    isIgnored || models.some((model) => unmatchedKeepPaths(parseKeepPaths(path), model, {}).length === 0)
  );
}
