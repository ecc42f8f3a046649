// Which of a component's args are secret, and a fingerprint of them that may be shown.
import { scryptSync } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { canonical, digest, isObject } from "../json.ts";
import { isKubeconfigContent } from "../kube/kubeconfig.ts";

/** A kubeconfig is marked secret by itself wherever it is stored, and nothing is derived from it. */
export function withoutKubeconfig(args: object = {}): unknown {
  const { cluster, ...rest } = args as { cluster?: unknown };
  const plainCluster =
    isObject(cluster) && !pulumi.Output.isInstance(cluster) && !(cluster instanceof Promise);
  return [rest, plainCluster ? { ...cluster, kubeconfig: "" } : cluster];
}

/**
 * Changes when a secret in `given` does, and is undefined if there is none. `isSecret` says whether any arg but a
 * kubeconfig is one.
 */
export function fingerprintOfSecrets(
  given: { args?: { cluster?: { kubeconfig?: unknown } } | undefined; provider?: { kubeconfig?: string } },
  isSecret: boolean,
): string | undefined {
  // A secret may be a short password, so each guess at it must be slow.
  if (isSecret)
    return scryptSync(canonical(given), `${pulumi.getProject()}/${pulumi.getStack()}`, 16).toString("hex");
  const logins = [given.args?.cluster, given.provider].filter(
    (login) => typeof login?.kubeconfig === "string" && isKubeconfigContent(login.kubeconfig),
  );
  return logins.length > 0 ? digest(logins) : undefined;
}
