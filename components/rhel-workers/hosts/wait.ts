import type { Clone } from "../../machine-api/clones/clone.ts";
import { progressOf } from "../../machine-api/progress.ts";
import type { SetsAndMachines } from "../../machine-api/read.ts";
import { type ExtraWait, waitForMachines } from "../../machine-api/wait.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { Spec } from "../config/resolve.ts";
import { type Bastion, BASTION_SERVICE, bastionBehind, SERVICES } from "./bastion.ts";
import { HAS_ADDRESS, type ReachableHosts, reachableHosts } from "./hosts.ts";

/** Waits until every clone has its hosts and the bastion has an address. */
export async function waitForHosts(
  spec: Spec,
  { api, bastion }: { api: KubeApi; bastion: Bastion },
  clones: readonly Clone[],
  report: (line: string) => void,
): Promise<ReachableHosts> {
  const loadBalancer = (namespace: string): ExtraWait => ({
    kind: SERVICES,
    options: { namespace, fieldSelector: `metadata.name=${BASTION_SERVICE}` },
    whyWaiting([service]) {
      if (service) bastion = bastionBehind(service, spec);
      if (bastion.state === "unusable") throw new ShiftyardError(bastion.error);
      if (bastion.state === "ready") return undefined;
      return `The load balancer of ${namespace}/${BASTION_SERVICE} has no address.`;
    },
  });
  const options = {
    names: clones.map(({ name }) => name),
    goal: HAS_ADDRESS,
    timeoutMinutes: spec.timeouts.machinesMinutes,
    timeoutPath: "rhelWorkers.timeouts.machinesMinutes",
    also: bastion.state === "pending" ? loadBalancer(bastion.namespace) : undefined,
  };
  const sets = await waitForMachines(api, options, report);
  return reachableHosts(sets, bastion);
}

/** What a preview can say: the hosts as they are, if `up` would leave them so. */
export function unchangedHosts(
  current: SetsAndMachines & { bastion: Bastion },
  clones: readonly Clone[],
): ReachableHosts | undefined {
  if (clones.some(({ live, replicas }) => live?.spec.replicas !== replicas)) return undefined;
  const sets = clones.map(({ name }) => progressOf(name, current, HAS_ADDRESS));
  if (current.bastion.state !== "ready" || !sets.every(({ settled }) => settled)) return undefined;
  return reachableHosts(sets, current.bastion);
}
