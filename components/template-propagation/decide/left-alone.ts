// What a VM's labels, annotations and status say about whether it may be written.
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { VmManager } from "../config/args.ts";
import { PROPAGATE_MARK } from "../vm/annotations.ts";
import { child } from "../vm/model/tree.ts";

const GITOPS_KEYS = [
  "argocd.argoproj.io/tracking-id",
  "argocd.argoproj.io/instance",
  "app.kubernetes.io/instance",
  "kustomize.toolkit.fluxcd.io/name",
  "helm.toolkit.fluxcd.io/name",
];

const MANAGERS: Record<VmManager, string> = {
  controller: "a controller, such as a VirtualMachinePool, owns them",
  gitops: "Argo CD or Flux tracks them",
  import: "MTV imported them, so they never came from their Template",
};

/**
 * Why a VM is not written at all, worded for a list of such VMs. A label or annotation that `isFromTemplate` is
 * no sign of another manager.
 */
export function whyLeftAlone(
  { metadata, status }: KubeObject,
  includeManaged: readonly VmManager[],
  isFromTemplate: (key: string) => boolean,
): string | undefined {
  const keys = { ...metadata.annotations, ...metadata.labels };
  const choices = [metadata.labels, metadata.annotations].flatMap(
    (map) => map?.[PROPAGATE_MARK]?.toLowerCase() ?? [],
  );
  // An owner who writes "no" or "off" means it too.
  if (choices.some((choice) => choice !== "true")) return `their owners opted out with ${PROPAGATE_MARK}`;
  if (metadata.deletionTimestamp) return "they are being deleted";
  const managed: Record<VmManager, unknown> = {
    controller: metadata.ownerReferences?.some((owner) => owner.controller),
    gitops: GITOPS_KEYS.some((key) => key in keys && !isFromTemplate(key)),
    import: "vmID" in keys && ("migration" in keys || "plan" in keys) && !isFromTemplate("vmID"),
  };
  const manager = (Object.keys(MANAGERS) as VmManager[]).find(
    (kind) => managed[kind] && !includeManaged.includes(kind),
  );
  if (manager && choices.length === 0)
    return `${MANAGERS[manager]}; to write them anyway, set vms.includeManaged: [${manager}]`;
  const busy = child(status, "snapshotInProgress") ?? child(status, "restoreInProgress");
  return busy ? "a snapshot or restore is under way; a later run takes them" : undefined;
}
