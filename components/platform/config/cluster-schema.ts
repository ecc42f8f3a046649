import { z } from "zod";
import { seconds, text } from "./values.ts";

export const clusterSchema = z
  .strictObject({
    kubeconfig: text.optional().describe("The path of a kubeconfig, or its content as a secret."),
    context: text.optional().describe("The context to use, if not the kubeconfig's current one."),
    moveTo: text
      .optional()
      .describe(
        "A stack refuses any cluster but its first. To move it, give the id that the refusal prints.",
      ),
    requestTimeoutSeconds: seconds
      .min(0.1)
      .optional()
      .describe("How long one request may go unanswered before it is tried again (60 if unset)."),
  })
  .describe("How to reach the cluster. If unset: `KUBECONFIG`, `~/.kube/config`, then the pod's own account.")
  .meta({ title: "ClusterArgs" });
