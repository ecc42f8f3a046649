// What `oc adm drain --ignore-daemonsets --delete-emptydir-data --force` does. Pods go only through the eviction
// API, so their disruption budgets hold.
import { z } from "zod";
import { messageOf } from "../../platform/errors.ts";
import { type Kind, keyOf, type KubeObject, pathOf } from "../../platform/kube/objects.ts";
import { hasStatus, KubeError } from "../../platform/kube/transport.ts";
import { progress } from "../../platform/pulumi/define-provider.ts";
import { cancelled, failIfCancelled } from "../../platform/pulumi/stopping.ts";
import { someOf } from "../../platform/text.ts";
import type { ClusterApi } from "../api/cluster-api.ts";
import { isReady } from "../api/status.ts";
import { PLACE } from "../config/resolve.ts";
import { DRAIN_SECONDS } from "../config/schema.ts";
import { cordon, uncordon } from "./cordon.ts";
import { pollUntilDone, timedOut } from "./poll.ts";

export const PODS: Kind = { apiVersion: "v1", plural: "pods" };

const MIRROR = "kubernetes.io/config.mirror";
const TERMINATING = "It has been evicted, and has not ended yet.";

const finished = z.object({ status: z.object({ phase: z.enum(["Succeeded", "Failed"]) }) });

/** Cordons and drains the Nodes, and then does the work. However that ends, it lifts its cordons. */
export async function whileDrained(
  api: ClusterApi,
  {
    names,
    timeoutSeconds = DRAIN_SECONDS,
  }: { names: readonly string[]; timeoutSeconds?: number | undefined },
  work: () => Promise<void>,
): Promise<void> {
  failIfCancelled(`Not drained: ${someOf(names)}.`);
  try {
    await drain(api, names, timeoutSeconds);
    await work();
  } catch (error) {
    await uncordon(api, names).catch((second: unknown) => progress(messageOf(second)));
    throw error;
  }
  await uncordon(api, names);
}

async function drain(api: ClusterApi, names: readonly string[], timeoutSeconds: number): Promise<void> {
  progress(`Draining ${someOf(names, 8)}`);
  // Only the pods that are there at first, since one that tolerates the cordon may come back for ever.
  const first = new Map<string, Set<string | undefined>>();
  const left = await pollUntilDone(timeoutSeconds, async () => {
    // All are cordoned before any eviction, so that no pod moves to a Node that is drained next.
    const nodes: KubeObject[] = [];
    for (const name of names) nodes.push(...[await cordon(api, name)].filter((node) => node !== undefined));
    const blocking: string[] = [];
    for (const node of nodes) {
      const { name } = node.metadata;
      const pods = (await podsOn(api, name)).filter(mustLeave);
      if (!first.has(name)) first.set(name, new Set(pods.map(({ metadata }) => metadata.uid)));
      for (const pod of pods.filter(({ metadata }) => first.get(name)?.has(metadata.uid))) {
        if (cancelled.aborted) return ["cancelled"];
        const why = await moveOff(api, pod, node);
        if (why) blocking.push(`${keyOf(pod.metadata)} on ${name}: ${why}`);
      }
    }
    return blocking;
  });
  failIfCancelled(`The drain of ${someOf(names)} was given up, and the VMs are left as they are.`);
  if (left.length === 0) return;
  throw timedOut(
    `Could not drain ${someOf(names)} within ${timeoutSeconds} s:`,
    left,
    `The VMs are left as they are. Make room for these pods elsewhere or delete them, and run \`pulumi up\` again. ${PLACE}.readiness.drainTimeoutSeconds sets how long it waits.`,
  );
}

async function podsOn(api: ClusterApi, node: string): Promise<KubeObject[]> {
  const query = { fieldSelector: `spec.nodeName=${node}` };
  const list = await api.send({ method: "GET", path: pathOf(PODS, {}), action: "list pods", query });
  return (list as { items?: KubeObject[] | null }).items ?? [];
}

/** Static pods and those of DaemonSets belong to their Node, and one that has finished runs nothing. */
function mustLeave(pod: KubeObject): boolean {
  const { annotations, ownerReferences = [] } = pod.metadata;
  return (
    annotations?.[MIRROR] === undefined &&
    !ownerReferences.some(({ kind, controller }) => controller && kind === "DaemonSet") &&
    !finished.safeParse(pod).success
  );
}

/** Evicts the pod. Gives the reason why it is still to be waited for, if it is. */
async function moveOff(
  api: ClusterApi,
  { metadata }: KubeObject,
  node: KubeObject,
): Promise<string | undefined> {
  // Only its kubelet confirms that a pod has ended.
  const ending = isReady(node) ? TERMINATING : undefined;
  if (metadata.deletionTimestamp) return ending;
  const { namespace, name, uid } = metadata;
  try {
    await api.attempt({
      method: "POST",
      path: pathOf(PODS, metadata, "eviction"),
      action: `create pods/eviction in ${namespace}`,
      body: {
        apiVersion: "policy/v1",
        kind: "Eviction",
        metadata: { namespace, name },
        deleteOptions: { preconditions: { uid } },
      },
    });
    return ending;
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    if (error instanceof KubeError) return error.detail;
    throw error;
  }
}
