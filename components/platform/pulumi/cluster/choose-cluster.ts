// Which cluster a component works on, when its program has chosen one in Pulumi's own way. The component reads
// and patches with its own client, so it must be led to where the Kubernetes provider leads.
import { delimiter } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { clusterSchema } from "../../config/cluster-schema.ts";
import { parseConfig } from "../../config/parse-config.ts";
import { ShiftyardError } from "../../errors.ts";
import { KubeApi } from "../../kube/api.ts";
import { identify, isSameCluster } from "../../kube/cluster-identity.ts";
import type { ClusterRef } from "../../kube/kubeconfig.ts";
import type { ProviderSettings } from "./given-provider.ts";

type Login = Pick<ClusterRef, "kubeconfig" | "context">;

/** The args, with the provider's login unless `cluster` has one. Refuses a `cluster` that leads elsewhere. */
export async function withChosenCluster(
  name: string,
  args: { cluster?: unknown } | undefined,
  provider: ProviderSettings | undefined,
): Promise<unknown> {
  const login = provider ? loginOf(name, provider) : defaultProviderLogin();
  const keys = Object.keys(login);
  const overridden = !provider && new pulumi.Config("kubernetes").get("cluster");
  if (!provider && !overridden && keys.length === 0) return args;
  const cluster = parseConfig(clusterSchema, args?.cluster ?? {}, "cluster");
  const hasLogin = cluster.kubeconfig !== undefined || cluster.context !== undefined;
  if (provider && !hasLogin) return { ...args, cluster: { ...cluster, ...login } };
  if (!provider && hasLogin) return args;
  if (overridden) {
    throw new ShiftyardError(
      `cluster: the stack chooses ${overridden} with kubernetes:cluster, which Shiftyard cannot follow. Set cluster.context to a context of that cluster.`,
    );
  }

  const [ours, theirs] = await Promise.all([
    identify(new KubeApi(cluster)),
    identify(new KubeApi({ ...cluster, kubeconfig: undefined, context: undefined, ...login })),
  ]);
  if (isSameCluster(ours, theirs)) return args;
  const listed = (prefix: string) => keys.map((key) => prefix + key).join(" and ");
  throw new ShiftyardError(
    provider
      ? `cluster: it leads to ${ours.server}, but the Kubernetes provider of "${name}" leads to ${theirs.server}. Leave out cluster.kubeconfig and cluster.context, and the provider's are used.`
      : `cluster: this machine's kubeconfig leads to ${ours.server}, but the stack chooses ${theirs.server} with ${listed("kubernetes:")}. Set ${listed("cluster.")} as well.`,
  );
}

function loginOf(name: string, settings: ProviderSettings): Login {
  const refuse = (problem: string) =>
    new ShiftyardError(
      `Cannot tell which cluster the Kubernetes provider of "${name}" leads to, because ${problem}. Pass \`providers: [new k8s.Provider(name, { kubeconfig, context })]\`.`,
    );
  if (settings.isRemote) throw refuse("it was made outside this program");
  if (settings.cluster) throw refuse("it sets `cluster`, which overrides that of its context");
  if (settings.renderYamlToDirectory) throw refuse("it sets `renderYamlToDirectory`");
  const { kubeconfig, context } = settings;
  // The SDK fills in KUBECONFIG, which may be a list of files.
  const isList = kubeconfig === process.env.KUBECONFIG && kubeconfig?.includes(delimiter);
  return loginWith(isList ? undefined : kubeconfig, context);
}

/** This is only checked, and never taken, because `shiftyard status` and `watch` go by `cluster` alone. */
function defaultProviderLogin(): Login {
  const config = new pulumi.Config("kubernetes");
  return loginWith(config.get("kubeconfig"), config.get("context"));
}

function loginWith(kubeconfig: string | undefined, context: string | undefined): Login {
  return { ...(kubeconfig && { kubeconfig }), ...(context && { context }) };
}
