import * as pulumi from "@pulumi/pulumi";
import { providerArg } from "../sdk-internals.ts";

/** The args of a Kubernetes provider that decide which cluster it works on. */
export interface ProviderSettings {
  /** Another process made it, so its args cannot be read. */
  isRemote: boolean;
  kubeconfig?: string;
  context?: string;
  cluster?: string;
  renderYamlToDirectory?: string;
}

/** The Kubernetes provider that a component was given, or inherits from its parent. */
export function givenProvider(component: pulumi.Resource): pulumi.ProviderResource | undefined {
  return component.getProvider("kubernetes:core/v1:Namespace");
}

/** Unknown in a preview that does not know one of them. It depends on the provider, and is never secret. */
export function settingsOf(provider: pulumi.ProviderResource): pulumi.Output<ProviderSettings> {
  const keys = ["kubeconfig", "context", "cluster", "renderYamlToDirectory"];
  const args = Object.fromEntries(keys.map((key) => [key, providerArg(provider, key)]));
  return provider.urn.apply(() => pulumi.output({ ...args, isRemote: !args.kubeconfig }));
}

/** The provider's own output, which says whether the context is a secret. */
export function contextOf(provider: pulumi.ProviderResource): unknown {
  return (provider as { context?: unknown }).context;
}
