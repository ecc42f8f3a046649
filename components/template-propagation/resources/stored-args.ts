// The args as the component's outputs keep them, so that `shiftyard status` can read a program of a user's own.
import * as pulumi from "@pulumi/pulumi";
import { isKubeconfigContent } from "../../platform/kube/kubeconfig.ts";
import type { ResolvedSpec } from "../config/resolve.ts";

/** They are JSON. A kubeconfig's content is left out: its token will have expired by the time that it is read. */
export function storedArgs(
  args: unknown,
  { cluster: { kubeconfig, context } }: ResolvedSpec,
): pulumi.Output<string> {
  const cluster = { context, ...(kubeconfig && !isKubeconfigContent(kubeconfig) && { kubeconfig }) };
  return pulumi.secret(JSON.stringify({ ...(args as object), cluster }));
}
