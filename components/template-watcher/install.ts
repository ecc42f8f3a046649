// One run of the component: check what can be checked, and then declare the objects.
import type * as pulumi from "@pulumi/pulumi";
import { identify } from "../platform/kube/cluster-identity.ts";
import { clusterSchema } from "../platform/config/cluster-schema.ts";
import { DynamicResource, remember } from "../platform/pulumi/dynamic-resource.ts";
import { failOn } from "../platform/errors.ts";
import { KubeApi } from "../platform/kube/api.ts";
import { NAMESPACES } from "../platform/kube/objects.ts";
import { hasStatus } from "../platform/kube/transport.ts";
import { kubernetesProvider } from "../platform/pulumi/kubernetes-provider.ts";
import { parseConfig } from "../platform/config/parse-config.ts";
import type { Scope } from "../platform/pulumi/scope.ts";
import type { Guarded } from "./guard.ts";
import type { Offered, Remembered } from "./memory.ts";
import { WatcherObjects } from "./objects.ts";
import { type Grant, grantsOf } from "./rights.ts";
import { templateWatcherSchema } from "./config/schema.ts";

const MEMORY = { name: "WatcherMemory", module: "template-watcher/memory" };
const GUARD = { name: "WatcherGuard", module: "template-watcher/guard", outputs: ["cluster"] } as const;

const argsSchema = templateWatcherSchema.extend({ cluster: clusterSchema.prefault({}) });

export async function install(
  args: unknown,
  scope: Scope,
): Promise<Record<"namespace" | "name", pulumi.Output<string>>> {
  const { cluster, ...spec } = parseConfig(argsSchema, args, "templateWatcher");
  const grants = grantsOf(spec);
  const api = new KubeApi(cluster);
  const offered = { cluster: await identify(api), moveTo: cluster.moveTo };
  scope.info(`Cluster: ${api.server}`);
  const { kept, resource: memory } = await remember<Offered, Remembered>(scope, MEMORY, offered, {
    secret: true,
  });
  failOn((await Promise.all(grants.map((grant) => missingNamespace(api, grant, spec.namespace)))).flat());

  const provider = await kubernetesProvider(scope, cluster);
  const { deployment } = new WatcherObjects(scope, spec, grants, kept.passphrase, {
    provider,
    dependsOn: memory,
  });
  const guarded = { cluster: scope.storedCluster(cluster), identity: kept.cluster };
  new DynamicResource<Guarded>(scope, "guard", GUARD, guarded, { dependsOn: deployment });
  return { namespace: deployment.metadata.namespace, name: deployment.metadata.name };
}

async function missingNamespace(api: KubeApi, { namespace: name }: Grant, home: string): Promise<string[]> {
  const mayExist =
    name === undefined ||
    (await api.get(NAMESPACES, { name }).catch((error: unknown) => {
      if (hasStatus(error, 403)) return true;
      throw error;
    }));
  if (mayExist) return [];
  const place = `templateWatcher.${name === home ? "namespace" : "propagation"}`;
  return [`${place}: there is no namespace "${name}". Run \`oc create namespace ${name}\`, or name another.`];
}
