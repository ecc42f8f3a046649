// What a VM's labels, annotations and status say about whether it may be written.
import type { KubeObject } from "../../platform/kube/objects.ts";
import type { VmManager } from "../config/args.ts";
import { PROPAGATE_MARK } from "../vm/annotations.ts";
import { child } from "../vm/model/tree.ts";
import type { Reason } from "../vm/reasons/reasons.ts";
import { isImported } from "../vm/status.ts";

const GITOPS_KEYS = [
  "argocd.argoproj.io/tracking-id",
  "argocd.argoproj.io/instance",
  "app.kubernetes.io/instance",
  "kustomize.toolkit.fluxcd.io/name",
  "helm.toolkit.fluxcd.io/name",
];

/** Why a VM is not written at all. A label or annotation that `isFromTemplate` is no sign of another manager. */
export function whyLeftAlone(
  { metadata, status }: KubeObject,
  includeManaged: readonly VmManager[],
  isFromTemplate: (key: string) => boolean,
): Reason | undefined {
  const keys = { ...metadata.annotations, ...metadata.labels };
  const choices = [metadata.labels, metadata.annotations].flatMap(
    (map) => map?.[PROPAGATE_MARK]?.toLowerCase() ?? [],
  );
  // An owner who writes "no" or "off" means it too.
  if (choices.some((choice) => choice !== "true")) return { kind: "optedOut" };
  if (metadata.deletionTimestamp) return { kind: "beingDeleted" };
  const managed: Record<VmManager, unknown> = {
    controller: metadata.ownerReferences?.some((owner) => owner.controller),
    gitops: GITOPS_KEYS.some((key) => key in keys && !isFromTemplate(key)),
    import: isImported(metadata) && !isFromTemplate("vmID"),
  };
  const manager = (Object.keys(managed) as VmManager[]).find(
    (kind) => managed[kind] && !includeManaged.includes(kind),
  );
  if (manager && choices.length === 0) return { kind: "managed", manager };
  const busy = child(status, "snapshotInProgress") ?? child(status, "restoreInProgress");
  return busy ? { kind: "snapshotUnderWay" } : undefined;
}
