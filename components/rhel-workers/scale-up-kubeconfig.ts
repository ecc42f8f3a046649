// openshift-ansible takes the Ignition address from a kubeconfig's first cluster, and runs `oc` in its current
// context. Given a kubeconfig of several clusters, it can join hosts to the wrong one.
import { delimiter } from "node:path";
import { z } from "zod";
import { readText, resolvePath } from "../platform/files.ts";
import { type ClusterRef, isKubeconfigContent } from "../platform/kube/kubeconfig.ts";
import { parseDocuments } from "../platform/yaml.ts";
import { isPresent } from "./keys.ts";

const PLACE = "cluster.kubeconfig";

const kubeconfigSchema = z.object({
  "current-context": z.coerce.string(),
  clusters: z.array(z.object({ cluster: z.object({ server: z.string() }) })),
  contexts: z.array(z.object({ name: z.coerce.string() })),
});

/** The stack's kubeconfig, as a path or as content, if scale-up would read it as the stack does. */
export function scaleUpKubeconfig(ref: ClusterRef, server: string): { path?: string; content?: string } {
  const { kubeconfig = ambientFile(), context } = ref;
  if (!kubeconfig) return {};
  const inline = isKubeconfigContent(kubeconfig);
  const [document] = parseDocuments(inline ? kubeconfig : readText(kubeconfig, PLACE), PLACE);
  const file = kubeconfigSchema.safeParse(document).data;
  const current = file?.contexts.find(({ name }) => name === file["current-context"])?.name;
  const fits =
    current &&
    current === (context ?? current) &&
    file?.clusters[0]?.cluster.server.replace(/\/+$/, "") === server;
  if (!fits) return {};
  return inline ? { content: kubeconfig } : { path: resolvePath(kubeconfig) };
}

function ambientFile(): string | undefined {
  return (process.env.KUBECONFIG || "~/.kube/config")
    .split(delimiter)
    .find((path) => path && isPresent(path));
}
