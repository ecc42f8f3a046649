import * as pulumi from "@pulumi/pulumi";
import { type ClusterIdentity, connectVerified } from "../../kube/cluster-identity.ts";
import { type ClusterRef, isKubeconfigContent } from "../../kube/kubeconfig.ts";
import { orUnknown } from "../component.ts";
import { givenProvider } from "./given-provider.ts";
import type { Scope } from "../scope.ts";

/** The component's memory guards the cluster. A new address or login must never replace its objects. */
const CLUSTER_IDENTIFIER = "shiftyard";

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
      clusterIdentifier: CLUSTER_IDENTIFIER,
      ...(upsert && { upsertExistingObjects: true }),
    },
    scope.options(),
  );
}

/** For a preview that cannot plan: the provider with the login that the state holds, or else with an unknown one. */
export async function redeclaredProvider(scope: Scope): Promise<pulumi.ProviderResource> {
  const given = givenProvider(scope.parent);
  if (given) return given;
  const { Provider } = await import("@pulumi/kubernetes");
  return new Provider(
    scope.childName("kubernetes"),
    { kubeconfig: orUnknown<string>(undefined), clusterIdentifier: CLUSTER_IDENTIFIER },
    scope.options({ ignoreChanges: ["kubeconfig", "context", "upsertExistingObjects"] }),
  );
}
