// Generated from the schema beside this file. Edit that, and run `npm run generate`.
import type { Input } from "@pulumi/pulumi";

/** How to reach the cluster. If unset: `KUBECONFIG`, `~/.kube/config`, then the pod's own account. */
export interface ClusterArgs {
  /** The path of a kubeconfig, or its content as a secret. */
  readonly kubeconfig?: Input<string>;
  /** The context to use, if not the kubeconfig's current one. */
  readonly context?: Input<string>;
  /** A stack refuses any cluster but its first. To move it, give the id that the refusal prints. */
  readonly moveTo?: Input<string>;
  /** How long one request may go unanswered before it is tried again (60 if unset). */
  readonly requestTimeoutSeconds?: Input<number>;
}
