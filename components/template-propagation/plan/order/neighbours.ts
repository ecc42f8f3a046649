// VMs and PodDisruptionBudgets, reduced to what decides which guests may be down together.
import { z } from "zod";
import { type LabelSelector, selects } from "../../../platform/kube/label-selector.ts";
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { SPEC } from "../../vm/model/model.ts";
import { child, getAt, objectsIn } from "../../vm/model/tree.ts";
import { podLabelsOf, selectorSchema } from "../../vm/other-objects.ts";
import { isMeantToRun, signsOf } from "../../vm/status.ts";
import { isStillDown, type UndoStore } from "../failures/undo.ts";

/** Each further namespace costs a listing, and a VM's owner writes these rules. */
const MAX_TERMS = 20;
const MAX_NAMESPACES = 20;

export interface Neighbour {
  /** `namespace/name`. */
  name: string;
  namespace: string;
  isHealthy: boolean;
  podLabels: Record<string, string>;
  /** Its value of the label that `rollout.separateBy` names. */
  group: string | undefined;
  /** The pods that it keeps apart from. No `namespaces` stands for any. */
  avoids: { selector: LabelSelector; namespaces: string[] | undefined }[];
}

export interface DisruptionBudget {
  name: string;
  members: Set<string>;
  /** How many more of them may go down. */
  allows: number;
}

const termSchema = z.object({
  labelSelector: selectorSchema,
  namespaces: z.array(z.string().regex(/^[a-z0-9-]+$/)).default([]),
  namespaceSelector: z.object({}).optional(),
});
const amount = z.union([z.number(), z.string()]).optional();
const budgetSchema = z.object({ selector: selectorSchema, minAvailable: amount, maxUnavailable: amount });

/** Undefined for a VM that its owner has stopped. */
export function neighbourOf(
  vm: KubeObject,
  separateBy: string | undefined,
  store: UndoStore,
): Neighbour | undefined {
  if (!isMeantToRun(vm)) return undefined;
  const { namespace = "", name } = vm.metadata;
  const rules = getAt(vm.spec, [...SPEC.slice(1), "affinity", "podAntiAffinity"]);
  const terms = [
    ...objectsIn(child(rules, "requiredDuringSchedulingIgnoredDuringExecution")),
    ...objectsIn(child(rules, "preferredDuringSchedulingIgnoredDuringExecution")).map(
      (each) => each.podAffinityTerm,
    ),
  ].flatMap((term) => termSchema.safeParse(term).data ?? []);
  const undo = store.read(vm);
  const isRestarting = objectsIn(child(vm.status, "stateChangeRequests")).length > 0;
  const group = separateBy && child(vm.metadata.labels, separateBy);
  return {
    name: keyOf(vm.metadata),
    namespace,
    isHealthy: signsOf(vm).ready && !isRestarting && !(undo && isStillDown(undo, vm)),
    podLabels: podLabelsOf(name, { spec: vm.spec ?? {} }),
    group: typeof group === "string" ? group : undefined,
    avoids: terms.slice(0, MAX_TERMS).map(({ labelSelector, namespaces, namespaceSelector }) => ({
      selector: labelSelector,
      namespaces: namespaceSelector
        ? undefined
        : namespaces.length > 0
          ? namespaces.slice(0, MAX_NAMESPACES)
          : [namespace],
    })),
  };
}

/** Undefined for a budget that limits nothing, and for those that KubeVirt makes for an instance. */
export function budgetOf(
  { metadata, spec }: KubeObject,
  vms: readonly Neighbour[],
): DisruptionBudget | undefined {
  const parsed = budgetSchema.safeParse(spec).data;
  if (!parsed || metadata.ownerReferences?.some(({ kind }) => kind === "VirtualMachineInstance"))
    return undefined;
  const members = vms.filter(({ podLabels }) => selects(parsed.selector, podLabels));
  // Kubernetes rounds both kinds of percentage up.
  const countOf = (value: string | number) =>
    typeof value === "number" ? value : Math.ceil((members.length * Number.parseInt(value)) / 100);
  const { minAvailable = 0, maxUnavailable } = parsed;
  const needed =
    maxUnavailable === undefined ? countOf(minAvailable) : members.length - countOf(maxUnavailable);
  return {
    name: keyOf(metadata),
    members: new Set(members.map(({ name }) => name)),
    allows: members.filter(({ isHealthy }) => isHealthy).length - needed,
  };
}
