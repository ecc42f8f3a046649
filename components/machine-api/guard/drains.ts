import { Finding } from "../../platform/findings.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { ClonePlan } from "../clones/clone.ts";
import { pendingDrains } from "../nodes.ts";
import { readMachineApi } from "../read.ts";

/** For the end of an `up`: the Nodes that a lower count removes may still be draining. */
export async function checkDrains(
  api: KubeApi,
  { clones, removedNodes }: ClonePlan,
  configPath: string,
): Promise<Finding[]> {
  if (removedNodes.length === 0) return [];
  const { machines } = await readMachineApi(api, configPath);
  return clones.flatMap(({ live }) => (live ? pendingDrains(live, machines) : [])).map(Finding.note);
}
