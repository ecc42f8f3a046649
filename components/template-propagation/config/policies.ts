// Which of `policies` match a VM, and the settings that follow for it.
import { matchesSelector } from "../../platform/kube/label-selector.ts";
import type { Metadata } from "../../platform/kube/objects.ts";
import { namespaceOf } from "../vm/kinds.ts";
import type { Spec } from "./schema.ts";
import { vmScope, watchedNamespaces } from "./scope.ts";
import type { RolloutWindow } from "../../platform/config/window.ts";

export type Policy = Spec["policies"][number];

/** A policy with its place in the config's list. */
export type MatchedPolicy = Policy & { index: number };

type Vm = Pick<Metadata, "namespace" | "labels">;

/** The settings that a policy can change. */
export type PolicySettings = Pick<Spec, "allow" | "onConflict"> & Pick<Spec["rollout"], "restart">;

/** The policies that apply to a VM with these sources, such as its Template's `namespace/name`, in their order. */
export function matchingPolicies(
  policies: readonly Policy[],
  sources: string | string[],
  vm: Vm,
): MatchedPolicy[] {
  return policies.flatMap((policy, index) =>
    (policy.templates?.some((key) => [sources].flat().includes(key)) ?? true) && selectsVm(policy, vm)
      ? [{ ...policy, index }]
      : [],
  );
}

/** Whether the `namespaces` and `selector` of a policy or a rule take in the VM, whatever its Template. */
export function selectsVm(
  { namespaces, selector }: Pick<Policy, "namespaces" | "selector">,
  { namespace = "", labels }: Vm,
): boolean {
  return (namespaces?.includes(namespace) ?? true) && matchesSelector(selector, labels);
}

/** `allow` adds up. For `onConflict` and `restart`, the last policy that sets one wins. */
export function withPolicies<Settings extends PolicySettings>(
  settings: Settings,
  policies: readonly Policy[],
): Settings {
  return policies.reduce(
    (earlier, { allow, onConflict = earlier.onConflict, restart = earlier.restart }) => ({
      ...earlier,
      allow: [...earlier.allow, ...allow],
      onConflict,
      restart,
    }),
    settings,
  );
}

/** The namespaces in which a config may restart VMs of the cluster's Templates. Null stands for all of them. */
export function restartNamespaces(spec: Spec): string[] | null {
  const inScope = vmScope(spec, watchedNamespaces(spec)).namespaces;
  if (spec.rollout.restart !== "never") return inScope;
  const reached = spec.policies
    .filter(({ restart }) => restart !== undefined && restart !== "never")
    .map(
      ({ namespaces, templates }) =>
        namespaces ?? (templates && vmScope(spec, templates.map(namespaceOf)).namespaces),
    );
  if (reached.some((namespaces) => !namespaces)) return inScope;
  return reached.flatMap((namespaces) => namespaces ?? []).filter((each) => inScope?.includes(each) ?? true);
}

/** Something of each window, by its place in the config, such as `policies[2].window`. */
export type ByWindow<T> = Record<string, T>;

const STACK_WINDOW = "rollout.window";
const policyWindow = (index: number) => `policies[${index}].window`;

export function windowsOf({ rollout, policies }: Spec): ByWindow<RolloutWindow> {
  const all = [
    [STACK_WINDOW, rollout.window] as const,
    ...policies.map(({ window }, index) => [policyWindow(index), window] as const),
  ];
  return Object.fromEntries(all.flatMap(([name, window]) => (window ? [[name, window]] : [])));
}

/** The window of a VM that these policies match: that of the last which has one, or else the stack's. */
export function windowName(windows: ByWindow<unknown>, policies: readonly number[] = []): string {
  return policies.map(policyWindow).findLast((name) => name in windows) ?? STACK_WINDOW;
}
