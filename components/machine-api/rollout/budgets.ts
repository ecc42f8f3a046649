// The PodDisruptionBudgets that would block the drain of some Nodes.
import { z } from "zod";
import type { KubeApi } from "../../platform/kube/api.ts";
import { selects } from "../../platform/kube/label-selector.ts";
import { type Kind, keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { someOf } from "../../platform/text.ts";
import { selectorSchema } from "../objects.ts";
import { ifAllowed } from "../read.ts";

export const BUDGETS: Kind = { apiVersion: "policy/v1", plural: "poddisruptionbudgets" };
export const PODS: Kind = { apiVersion: "v1", plural: "pods" };

const exhaustedSchema = z.object({
  spec: z.object({ selector: selectorSchema }),
  status: z.object({ disruptionsAllowed: z.literal(0) }),
});
const podSchema = z.object({ spec: z.object({ nodeName: z.string() }) });

export interface BlockingBudget {
  budget: string;
  pods: { name: string; node: string }[];
}

/** Undefined if the login may not list budgets and pods. */
export function blockingBudgets(
  api: KubeApi,
  nodes: readonly string[],
): Promise<BlockingBudget[] | undefined> {
  const read = async () => {
    const found: BlockingBudget[] = [];
    const running = new Map<string | undefined, KubeObject[]>();
    for (const budget of nodes.length > 0 ? await api.list(BUDGETS) : []) {
      const selector = exhaustedSchema.safeParse(budget).data?.spec.selector;
      if (!selector) continue;
      const { namespace } = budget.metadata;
      const all =
        running.get(namespace) ??
        (await api.list(PODS, { namespace, fieldSelector: "status.phase=Running" }));
      running.set(namespace, all);
      const pods = all
        .filter((pod) => isEvicted(pod) && selects(selector, pod.metadata.labels))
        .map((pod) => ({ name: pod.metadata.name, node: podSchema.safeParse(pod).data?.spec.nodeName ?? "" }))
        .filter(({ node }) => nodes.includes(node));
      if (pods.length > 0) found.push({ budget: keyOf(budget.metadata), pods });
    }
    return found;
  };
  return ifAllowed(read());
}

export function describeBudget({ budget, pods }: BlockingBudget): string {
  const names = pods.map(({ name, node }) => `${name} on ${node}`);
  return `PodDisruptionBudget ${budget} allows no disruption now, which blocks the eviction of ${someOf(names, 5)}.`;
}

function isEvicted({ metadata }: KubeObject): boolean {
  return !metadata.deletionTimestamp && !metadata.ownerReferences?.some(({ kind }) => kind === "DaemonSet");
}
