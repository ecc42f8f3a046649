// The objects beside a VM: those that it names, and those that select its pod.
import { z } from "zod";
import type { Json, JsonObject } from "../../platform/json.ts";
import type { LabelSelector } from "../../platform/kube/label-selector.ts";
import type { Kind } from "../../platform/kube/objects.ts";
import { SPEC } from "./model/model.ts";
import { child, getAt, type Path } from "./model/tree.ts";

export const KINDS = {
  Secret: { apiVersion: "v1", plural: "secrets" },
  ConfigMap: { apiVersion: "v1", plural: "configmaps" },
  ServiceAccount: { apiVersion: "v1", plural: "serviceaccounts" },
  PersistentVolumeClaim: { apiVersion: "v1", plural: "persistentvolumeclaims" },
  DataVolume: { apiVersion: "cdi.kubevirt.io/v1beta1", plural: "datavolumes" },
  DataSource: { apiVersion: "cdi.kubevirt.io/v1beta1", plural: "datasources" },
  VolumeSnapshot: { apiVersion: "snapshot.storage.k8s.io/v1", plural: "volumesnapshots" },
  NetworkAttachmentDefinition: { apiVersion: "k8s.cni.cncf.io/v1", plural: "network-attachment-definitions" },
  ResourceClaim: { apiVersion: "resource.k8s.io/v1", plural: "resourceclaims" },
  ResourceClaimTemplate: { apiVersion: "resource.k8s.io/v1", plural: "resourceclaimtemplates" },
  Service: { apiVersion: "v1", plural: "services" },
  NetworkPolicy: { apiVersion: "networking.k8s.io/v1", plural: "networkpolicies" },
  PodDisruptionBudget: { apiVersion: "policy/v1", plural: "poddisruptionbudgets" },
} satisfies Record<string, Kind>;

export type KindName = keyof typeof KINDS;

export const SELECTING_KINDS: readonly KindName[] = ["Service", "NetworkPolicy", "PodDisruptionBudget"];

export const selectorSchema = z.object({
  matchLabels: z.record(z.string(), z.string()).optional(),
  matchExpressions: z
    .array(z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }))
    .optional(),
});

/** The pods that an object selects, if it is of a kind that does. */
export function selectorOf(kind: KindName, spec: Json | undefined): LabelSelector | undefined {
  if (!SELECTING_KINDS.includes(kind)) return undefined;
  const selector = child(spec, kind === "NetworkPolicy" ? "podSelector" : "selector");
  return selectorSchema.safeParse(kind === "Service" ? selector && { matchLabels: selector } : selector).data;
}

export const POD_LABELS: Path = ["spec", "template", "metadata", "labels"];
export const HOSTNAME: Path = [...SPEC, "hostname"];
export const HOSTNAME_LABEL = "vm.kubevirt.io/name";

/** The labels of a VM's pod: those of its instance and not the VM's own, and those that KubeVirt adds. */
export function podLabelsOf(name: string, vm: JsonObject): Record<string, string> {
  return {
    ...(getAt(vm, POD_LABELS) as Record<string, string> | undefined),
    "kubevirt.io": "virt-launcher",
    [HOSTNAME_LABEL]: String(getAt(vm, HOSTNAME) || name.split(".")[0]?.slice(0, 63)),
    "vmi.kubevirt.io/id": name,
  };
}

/** An object that a Template makes beside its VM. It holds nothing else, so no Secret's content. */
export interface OtherObject {
  kind: KindName;
  name: string;
  selector?: LabelSelector | undefined;
}
