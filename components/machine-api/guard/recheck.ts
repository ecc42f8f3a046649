import { Finding } from "../../platform/findings.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { ClonePlan } from "../clones/clone.ts";
import { pendingDrains } from "../nodes.ts";
import { readMachineApi } from "../read.ts";
import { joinedNodeErrors } from "./node-loss.ts";

/**
 * For the end of an `up`. The engine deletes retired clones last, and their hosts may have joined since preflight.
 * Nodes that a shrink removes may still be draining.
 */
export async function recheckRemovals(
  api: KubeApi,
  { clones, retired, removedNodes }: ClonePlan,
  { deleteJoined }: { deleteJoined: boolean },
  configPath: string,
): Promise<Finding[]> {
  if (retired.length + removedNodes.length === 0) return [];
  const { machines } = await readMachineApi(api, configPath);
  const guarded = deleteJoined ? [] : retired;
  return [
    ...guarded.flatMap((set) => joinedNodeErrors(set, machines, configPath)).map(Finding.error),
    ...clones.flatMap(({ live }) => (live ? pendingDrains(live, machines) : [])).map(Finding.note),
  ];
}
