// How far the installation has got, and so whether the cluster needs its bootstrap VM.
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { ifStatus } from "../../platform/kube/transport.ts";
import { parseJson } from "../../platform/json.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import type { SshTarget } from "../../platform/ssh/config.ts";
import { runScript } from "../../platform/ssh/run-script.ts";
import { type IgnitionFile, inlineFile } from "../../libvirt/ignition/file.ts";
import { withKnownHostsCopy } from "../../libvirt/scratch-folder.ts";
import { INTERNAL_API_SCRIPT, type InternalApi, internalApiIn } from "../readiness/internal-api.ts";

export type Installation = (
  | { phase: "noMasters" | "complete" }
  /** `why` says what is still missing, or why nothing could be asked. */
  | { phase: "joined" | "unknown"; why: string }
) & { internalApi?: InternalApi | undefined };

export const INSTALLATION_PATHS = [
  "/api/v1/nodes",
  "/api/v1/namespaces/kube-system/configmaps/bootstrap",
  "/apis/operator.openshift.io/v1/etcds/cluster",
] as const;

// The VM's own API server answers until the masters take over, and the load balancer from then on.
const SCRIPT = `
[ -e /opt/openshift/mco-bootstrap.done ] || { echo early; exit; }
${INTERNAL_API_SCRIPT}
get() { sudo -n oc --kubeconfig "/opt/openshift/auth/$config" --request-timeout 5s get --raw "$1?limit=1" | tr -d '\\n'; echo; }
for config in kubeconfig-loopback kubeconfig; do
  nodes=$(get ${INSTALLATION_PATHS[0]})
  [ -z "$nodes" ] || { echo "$nodes"; get ${INSTALLATION_PATHS[1]}; get ${INSTALLATION_PATHS[2]}; exit; }
done`;

const nodeList = z.object({ items: z.array(z.unknown()) });
const completeMap = z.object({ data: z.object({ status: z.literal("complete") }) });
const etcdStatus = z.object({
  status: z.object({
    conditions: z.array(z.object({ type: z.string(), status: z.string(), reason: z.string().nullish() })),
  }),
});

/** Applies the criteria of `openshift-install wait-for bootstrap-complete` to the answers for `INSTALLATION_PATHS`. */
export function installationFrom([nodes, configMap, etcd]: readonly unknown[]): Installation {
  const items = nodeList.safeParse(nodes).data?.items;
  if (!items) return { phase: "unknown", why: "the cluster's API does not answer" };
  if (!completeMap.safeParse(configMap).success) {
    if (items.length === 0) return { phase: "noMasters" };
    return { phase: "joined", why: "the ConfigMap kube-system/bootstrap does not say complete yet" };
  }
  const conditions = etcdStatus.safeParse(etcd).data?.status.conditions ?? [];
  // The first condition exists from 4.15. The second has the reason EnoughEtcdMembers while the member is still there.
  const isRemoved = conditions.some(
    ({ type, status, reason }) =>
      status === "True" &&
      (type === "EtcdBootstrapMemberRemoved" ||
        (type === "EtcdRunningInCluster" && reason === "BootstrapAlreadyRemoved")),
  );
  return isRemoved
    ? { phase: "complete" }
    : { phase: "joined", why: "the etcd operator has not removed the bootstrap member yet" };
}

/** Asks the guest, for up to `timeoutSeconds` while it cannot be reached, as it may be booting. */
export function askGuest(target: SshTarget, timeoutSeconds: number): Promise<Installation> {
  return withKnownHostsCopy(target.knownHostsFile, async (knownHostsFile) => {
    for (const deadline = Date.now() + timeoutSeconds * 1000; ; await sleep(1000)) {
      const { failure, stdout, detail } = await runScript({ ...target, knownHostsFile }, SCRIPT, {
        timeoutSeconds: 60,
      });
      // "early" means before mco-bootstrap, which starts the server that masters get their config from.
      if (!failure && stdout.trim() === "early") return { phase: "noMasters" };
      if (!failure) {
        const answers = stdout.split("\n").filter((line) => !internalApiIn(line));
        return { ...installationFrom(answers.map(parseJson)), internalApi: internalApiIn(stdout) };
      }
      if (failure !== "unreachable" || Date.now() > deadline) {
        return { phase: "unknown", why: `SSH to ${target.host} fails (${detail || failure})` };
      }
    }
  });
}

/** Asks the cluster itself, with the kubeconfig in the Ignition file. Undefined if it does not answer. */
export async function askCluster(file: IgnitionFile): Promise<Installation | undefined> {
  const kubeconfig = inlineFile(file, "/opt/openshift/auth/kubeconfig");
  if (!kubeconfig) return undefined;
  const { KubeTransport } = await import("../../platform/kube/transport.ts");
  try {
    const transport = new KubeTransport(
      { kubeconfig: `${kubeconfig}\n`, requestTimeoutSeconds: 5 },
      { ignoreProxyVariables: true },
    );
    const get = (path: string) =>
      transport
        .send({ method: "GET", path, query: { limit: "1" }, action: `get ${path}` })
        .catch(ifStatus([404], undefined));
    return installationFrom(await Promise.all(INSTALLATION_PATHS.map(get)));
  } catch (error) {
    if (error instanceof ShiftyardError) return undefined;
    throw error;
  }
}
