import * as pulumi from "@pulumi/pulumi";
import { type ClusterIdentity, connectVerified } from "../kube/cluster-identity.ts";
import { type ClusterRef, isKubeconfigContent } from "../kube/kubeconfig.ts";
import { givenProvider } from "./given-provider.ts";
import type { Scope } from "./scope.ts";

/**
 * The provider for objects that a stack owns: the caller's, if the component was given one, or its own.
 * With `upsert`, creating an object that exists takes it over, so the component must have checked whose it is.
 */
export async function kubernetesProvider(
  scope: Scope,
  ref: ClusterRef,
  remembered: ClusterIdentity,
  { upsert = false }: { upsert?: boolean } = {},
): Promise<pulumi.ProviderResource> {
  // `destroy --run-program` and `--target` skip the memory's check of the cluster, and still reconfigure a provider.
  await connectVerified(ref, remembered);
  const given = givenProvider(scope.parent);
  if (given) return given;
  const { Provider } = await import("@pulumi/kubernetes");
  // Left undefined, the SDK would store this machine's KUBECONFIG, and another machine would see a change.
  const kubeconfig = ref.kubeconfig ?? "";
  const stored = (value: string) =>
    isKubeconfigContent(kubeconfig) ? pulumi.secret(value) : scope.markSecret(value);
  return new Provider(
    scope.childName("kubernetes"),
    {
      kubeconfig: stored(kubeconfig),
      context: ref.context && stored(ref.context),
      // The component's memory guards the cluster. A new address or login must never replace its objects.
      clusterIdentifier: "shiftyard",
      ...(upsert && { upsertExistingObjects: true }),
    },
    scope.options(),
  );
}
