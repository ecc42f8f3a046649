// openshift-ansible takes the Ignition address from a kubeconfig's first cluster, and runs `oc` in its current
// context. Given a kubeconfig of several clusters, it can join hosts to the wrong one.
import { type ClusterRef, summarizeKubeconfig } from "../../platform/kube/kubeconfig.ts";

/** The stack's kubeconfig, as a path or as content, if scale-up would read it as the stack does. */
export function scaleUpKubeconfig(ref: ClusterRef, server: string): { path?: string; content?: string } {
  const { path, currentContext, firstServer } = summarizeKubeconfig(ref);
  if (!currentContext || currentContext !== (ref.context ?? currentContext) || firstServer !== server)
    return {};
  return path ? { path } : { content: ref.kubeconfig };
}
