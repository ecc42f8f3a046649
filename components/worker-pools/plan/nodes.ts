// What `up` waits for, and what it then tells of each pool.
import { type MachineGoal, progressOf, type SetProgress } from "../../machine-api/progress.ts";
import type { SetsAndMachines } from "../../machine-api/read.ts";
import { waitForMachines } from "../../machine-api/wait.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { managedPools, type Spec } from "../config/resolve.ts";
import type { WorkerPoolStatus } from "../outputs.ts";
import { type Plan, setsOf } from "./plan.ts";
import { isMadeFrom } from "./template.ts";

export type PoolStatuses = Record<string, WorkerPoolStatus>;

/** Waits until every Machine has a Ready Node. An autoscaled set needs only as many as its minimum. */
export async function waitForNodes(
  api: KubeApi,
  spec: Spec,
  plan: Plan,
  report: (line: string) => void,
): Promise<PoolStatuses> {
  const options = {
    names: plan.clones.map(({ name }) => name),
    goal: goalOf(plan),
    timeoutMinutes: spec.timeouts.nodesMinutes,
    timeoutPath: "workerPools.timeouts.nodesMinutes",
  };
  return statusesOf(spec, plan, await waitForMachines(api, options, report));
}

/** What a preview can say: the pools as they are, if `up` would leave their Machines so. */
export function unchangedPools(spec: Spec, current: SetsAndMachines, plan: Plan): PoolStatuses | undefined {
  if (plan.clones.some(({ live, replicas }) => live?.spec.replicas !== replicas)) return undefined;
  const goal = goalOf(plan);
  const progress = plan.clones.map(({ name }) => progressOf(name, current, goal));
  return progress.every(({ settled }) => settled) ? statusesOf(spec, plan, progress) : undefined;
}

function goalOf({ clones }: Plan): MachineGoal {
  return {
    isMet: ({ node }) => node?.ready === true,
    metText: "have a Ready Node",
    unmetText({ node, status }) {
      if (node?.ready === false) return `and its Node ${node.name} is not Ready`;
      if (node) return `and its Node ${node.name} may be the one that is not Ready`;
      if (status?.nodeRef)
        return `but its Node ${status.nodeRef.name} was deleted; delete the Machine to replace it`;
      return "with no Node; check `oc get csr` for pending requests, and the instance's console log";
    },
    minimums: new Map(clones.flatMap(({ name, limits }) => (limits ? [[name, limits.min]] : []))),
  };
}

function statusesOf(spec: Spec, plan: Plan, progress: readonly SetProgress[]): PoolStatuses {
  const byName = new Map(progress.map((set) => [set.name, set]));
  const statusOf = (pool: string): WorkerPoolStatus => {
    const sets = setsOf(plan, pool).map((set) => ({
      ...set,
      machines: byName.get(set.name)?.machines ?? [],
    }));
    return {
      machineSets: sets.map(({ name }) => name),
      nodes: sets.flatMap(({ machines }) => machines.flatMap(({ node }) => node?.name ?? [])),
      outdatedMachines: sets.flatMap(({ machines, template }) =>
        machines.flatMap(({ metadata }) => (isMadeFrom(template, metadata) ? [] : metadata.name)),
      ),
    };
  };
  return Object.fromEntries(managedPools(spec).map(([pool]) => [pool, statusOf(pool)]));
}
