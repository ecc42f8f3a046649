import { z } from "zod";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { Kind, KubeObject } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import type { SshHop } from "../../platform/ssh/config.ts";
import type { Spec } from "../config/resolve.ts";

export const SERVICES: Kind = { apiVersion: "v1", plural: "services" };
export const BASTION_SERVICE = "ssh-bastion";

// Where the bastion's own script puts it, and where the playbook looks.
const USUAL_NAMESPACES = ["openshift-ssh-bastion", "test-ssh-bastion"];

const serviceSchema = z.object({
  spec: z.object({
    type: z.string(),
    ports: z.array(z.object({ name: z.string().optional(), port: z.number() })).default([]),
  }),
  status: z.object({
    loadBalancer: z.object({
      ingress: z.array(z.object({ hostname: z.string().optional(), ip: z.string().optional() })).default([]),
    }),
  }),
});

export type Bastion =
  /** With no hop, the hosts are dialled directly. */
  | { state: "ready"; hop?: SshHop }
  | { state: "pending"; namespace: string }
  | { state: "unusable"; error: string };

export async function findBastion(api: KubeApi, spec: Spec): Promise<Bastion> {
  const { enabled, host, port = 22, namespace } = spec.bastion;
  if (!enabled) return { state: "ready" };
  if (host) return { state: "ready", hop: { host, port, ...loginOf(spec) } };
  const namespaces = namespace ? [namespace] : USUAL_NAMESPACES;
  let forbidden: string | undefined;
  for (const where of namespaces) {
    try {
      const service = await api.get(SERVICES, { namespace: where, name: BASTION_SERVICE });
      if (service) return bastionBehind(service, spec);
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      forbidden ??= error.message;
    }
  }
  const absent = `there is no Service ${BASTION_SERVICE} in ${namespaces.join(" or ")}. Deploy the bastion, set bastion.namespace or bastion.host, or set bastion.enabled to false if the hosts can be reached directly.`;
  return { state: "unusable", error: `rhelWorkers.bastion: ${forbidden ?? absent}` };
}

export function bastionBehind(service: KubeObject, spec: Spec): Bastion {
  const { namespace = "", uid } = service.metadata;
  const {
    spec: { type, ports },
    status,
  } = serviceSchema.parse(service);
  if (type !== "LoadBalancer") {
    const error = `rhelWorkers.bastion: the Service ${namespace}/${BASTION_SERVICE} is a ${type}, and gets no outside address. Make it a LoadBalancer, or set bastion.host.`;
    return { state: "unusable", error };
  }
  const host = status.loadBalancer.ingress.map(({ hostname, ip }) => hostname || ip).find(Boolean);
  if (!host) return { state: "pending", namespace };
  const port = spec.bastion.port ?? (ports.find(({ name }) => name === "ssh") ?? ports[0])?.port ?? 22;
  // The host key is filed under the Service's uid: a redeployed bastion has a new key, and may get its old address.
  return { state: "ready", hop: { host, port, keyAlias: `bastion-${uid}`, ...loginOf(spec) } };
}

function loginOf({ bastion, identityFile }: Spec): Pick<SshHop, "user" | "identityFile"> {
  return { user: bastion.user, identityFile: bastion.identityFile ?? identityFile };
}
