// `oc login` talks to the OAuth server through the routers, so the installer ends by adding their CA to its kubeconfig.
import type { X509Certificate } from "node:crypto";
import { realpathSync, statSync } from "node:fs";
import { isMap, isSeq, parseDocument } from "yaml";
import { z } from "zod";
import { certificatesIn } from "../../libvirt/ignition/checks.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { readText, resolvePath, writeAtomically } from "../../platform/files.ts";
import { type ClusterApi, readAdminContext } from "../api/cluster-api.ts";
import { PLACE } from "../config/resolve.ts";

const ROUTER_CA = "/api/v1/namespaces/openshift-config-managed/configmaps/default-ingress-cert";
const AUTHORITIES = "certificate-authority-data";

const bundle = z.object({ data: z.object({ "ca-bundle.crt": z.string() }) });

/** Gives a warning if it cannot, since the cluster works without. */
export async function trustRouterCa(api: ClusterApi, kubeconfigFile: string): Promise<string[]> {
  try {
    const pem = bundle.safeParse(await api.get(ROUTER_CA)).data?.data["ca-bundle.crt"];
    const authorities = certificatesIn(pem ?? "");
    if (authorities.length === 0) throw new ShiftyardError("the cluster has published none");
    addAuthorities(kubeconfigFile, authorities);
    return [];
  } catch (error) {
    if (!(error instanceof ShiftyardError)) throw error;
    return [
      `The router's CA was not added to ${kubeconfigFile}, so \`oc login\` will not trust the cluster: ${error.message.replace(/\.$/, "")}. \`openshift-install wait-for install-complete\` adds it.`,
    ];
  }
}

/** Adds them to each entry for the admin's server. Other clusters, comments, the file's mode and a link to it stay. */
export function addAuthorities(kubeconfigFile: string, authorities: readonly X509Certificate[]): void {
  const { server } = readAdminContext(kubeconfigFile).cluster;
  const document = parseDocument(readText(kubeconfigFile, `${PLACE}.installDir`));
  const clusters = document.get("clusters");
  const entries = (document.errors.length === 0 && isSeq(clusters) ? clusters.items : [])
    .map((item) => isMap(item) && item.get("cluster"))
    .filter(isMap)
    .filter((cluster) => cluster.get("server") === server && cluster.get(AUTHORITIES));
  if (entries.length === 0) throw new ShiftyardError(`it has no ${AUTHORITIES} for ${server}`);

  let isChanged = false;
  for (const cluster of entries) {
    const pem = Buffer.from(String(cluster.get(AUTHORITIES)), "base64").toString();
    const trusted = new Set(certificatesIn(pem).map(({ fingerprint256 }) => fingerprint256));
    const added = authorities.filter(({ fingerprint256 }) => !trusted.has(fingerprint256));
    if (added.length === 0) continue;
    cluster.set(AUTHORITIES, Buffer.from(`${pem.trimEnd()}\n${added.join("")}`).toString("base64"));
    isChanged = true;
  }
  const file = realpathSync(resolvePath(kubeconfigFile));
  if (isChanged) writeAtomically(file, document.toString({ lineWidth: 0 }), statSync(file).mode & 0o777);
}
