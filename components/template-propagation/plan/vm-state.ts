// What a VM's labels, annotations and status say about whether, and how, it may be written.
import type { Json } from "../../platform/json.ts";
import type { KubeObject, Metadata } from "../../platform/kube/objects.ts";
import type { VmManager } from "../config/args.ts";
import { PROPAGATE_MARK, RESTART_ANNOTATION } from "../annotations.ts";
import { child, getAt, objectsIn } from "../merge/model/tree.ts";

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

/** The status of a condition on a VM or an instance. Undefined if it has none of that type. */
export function condition(object: KubeObject | undefined, type: string): boolean | undefined {
  const found = objectsIn(child(object?.status, "conditions")).find((entry) => entry.type === type);
  return found && found.status === "True";
}

/** Whether a guest exists, or is about to. A VM that no controller has seen yet goes by its spec. */
export function isRunning(vm: KubeObject): boolean {
  if (child(vm.status, "created") === true || child(vm.status, "ready") === true) return true;
  const printed = child(vm.status, "printableStatus");
  return printed ? printed === "Running" : ["Always", "RerunOnFailure"].includes(String(runStrategy(vm)));
}

/** A VM that was not Ready before the change is not waited for, so that it cannot stop a rollout. */
export function shouldWaitForReady(vm: KubeObject): boolean {
  return child(vm.status, "ready") === true || hasUnfinishedChange(vm);
}

function runStrategy({ spec }: KubeObject): Json {
  return child(spec, "runStrategy") ?? (child(spec, "running") === true ? "Always" : "Halted");
}

/** KubeVirt refuses to restart the others. */
export function isRestartable(vm: KubeObject): boolean {
  return !["Halted", "Once"].includes(String(runStrategy(vm)));
}

export function gracePeriodSeconds({ spec }: KubeObject): number {
  // The owner sets this, so it is capped at the longest stock value.
  return Math.min(
    3600,
    Number(getAt(spec, ["template", "spec", "terminationGracePeriodSeconds"]) ?? 30) || 0,
  );
}

const MARK_STATES = ["needed", "requested", "stuck"] as const;

/**
 * A change that `instance` may lack. `requested` means that Shiftyard has set out to restart it, and `stuck`
 * that its live update did not finish.
 */
export interface RestartMark {
  state: (typeof MARK_STATES)[number];
  instance: string;
}

/** A mark names its VM's UID, so one that was copied along with a VM's YAML counts for nothing. */
export function restartMark({ metadata }: KubeObject): RestartMark | undefined {
  const [text, uid, instance = ""] = metadata.annotations?.[RESTART_ANNOTATION]?.split(":", 3) ?? [];
  const state = MARK_STATES.find((known) => known === text);
  return state && uid === metadata.uid ? { state, instance } : undefined;
}

export function restartAnnotation(
  { uid }: Metadata,
  mark: RestartMark | undefined,
): Record<string, string | null> {
  return { [RESTART_ANNOTATION]: mark ? `${mark.state}:${uid}:${mark.instance}` : null };
}

/** Whether an earlier run began a restart or live update of this VM, and did not see it finish. */
export function hasUnfinishedChange(vm: KubeObject): boolean {
  return (restartMark(vm)?.state ?? "needed") !== "needed";
}

/** Whether a restart that a change called for has yet to happen, or to end in a Ready instance. */
export function awaitsRestart(vm: KubeObject): boolean {
  const mark = restartMark(vm);
  return (
    mark?.state === "requested" ||
    (mark !== undefined && isRunning(vm) && condition(vm, "RestartRequired") === true)
  );
}
