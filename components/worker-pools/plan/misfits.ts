// What a pool leaves behind of its source, because the pool's own settings make it wrong.
import type { SourceRecord } from "../../machine-api/clones/annotations.ts";
import type { AwsConfig, MachineTemplate } from "../../machine-api/objects.ts";
import type { PoolSpec } from "../config/resolve.ts";

export const NODE_ROLE = "node-role.kubernetes.io/";

/** Settings that hold only for some instance types, or for instances that belong together. */
const TYPE_BOUND = ["placementGroupName", "placementGroupPartition", "cpuOptions", "hostPlacement"];

/** Every Node of a pool is a worker, with that label in its template or not. */
export function isNodeRole(label: string): boolean {
  return label.startsWith(NODE_ROLE) && label !== `${NODE_ROLE}worker`;
}

export function withoutMisfits(
  { spec }: MachineTemplate,
  { template: source, adopted }: SourceRecord,
  pool: PoolSpec,
): { aws: AwsConfig; labels: Record<string, string>; leftBehind: string[] } {
  const leftBehind: string[] = [];
  const without = <T extends object>(map: T, isMisfit: (key: string, value: unknown) => boolean, at = "") => {
    const misfits = Object.entries(map).filter(([key, value]) => isMisfit(key, value));
    leftBehind.push(...misfits.map(([key]) => at + key));
    return Object.fromEntries(
      Object.entries(map).filter(([key]) => !misfits.some(([one]) => one === key)),
    ) as T;
  };

  // The machine-config operator cannot manage a Node that is in two custom MachineConfigPools.
  const isOtherRole = (key: string) =>
    isNodeRole(key) && key !== NODE_ROLE + pool.role && !Object.hasOwn(pool.nodeLabels, key);
  const labels = without(spec.metadata?.labels ?? {}, (key) => Boolean(pool.role) && isOtherRole(key));

  const asked = spec.providerSpec.value;
  // An adopted set's settings are its own.
  if (adopted || asked.instanceType === source.spec.providerSpec.value.instanceType)
    return { aws: asked, labels, leftBehind };
  const aws = without(
    asked,
    (key, value) =>
      !Object.hasOwn(pool.providerSpec, key) &&
      (key === "networkInterfaceType" ? value === "EFA" : TYPE_BOUND.includes(key) && Boolean(value)),
  );
  const isHost = (key: string, value: unknown) => key === "host" || (key === "tenancy" && value === "host");
  if (aws.placement && !pool.providerSpec.placement)
    aws.placement = without(aws.placement, isHost, "placement.");
  return { aws, labels, leftBehind };
}
