// The annotations from which the autoscaler learns what the Nodes of an empty set would be like.
import type { KubeApi } from "../../platform/kube/api.ts";
import { awsOf, MACHINE_SETS, NAMESPACE } from "../objects.ts";
import type { Clone } from "./clone.ts";

const SIZES = ["vCPU", "memoryMb", "GPU"].map((key) => `machine.openshift.io/${key}`);
const COPIES = ["cpu", "memory", "gpu-count", "gpu-type"].map(
  (key) => `capacity.cluster-autoscaler.kubernetes.io/${key}`,
);

/** The AWS provider keeps the sizes up to date, but the autoscaler's operator copies them only once. */
export function hasStaleCapacity({ live, instanceType }: Clone): boolean {
  const annotations = live?.metadata.annotations ?? {};
  if (!live || !COPIES.some((key) => key in annotations)) return false;
  const [size, copy] = [SIZES, COPIES].map(([cpus = ""]) => annotations[cpus]);
  return awsOf(live)?.instanceType !== instanceType || Boolean(size && copy && size !== copy);
}

/** The sizes go too, so that the operator cannot copy the old ones before the provider has written the new. */
export async function clearCapacity(api: KubeApi, name: string): Promise<void> {
  const annotations = Object.fromEntries([...SIZES, ...COPIES].map((key) => [key, null]));
  await api.patch(MACHINE_SETS, { namespace: NAMESPACE, name }, { metadata: { annotations } });
}
