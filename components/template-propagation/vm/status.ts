// What a VM's spec and status say about its guest.
import type { Json, JsonObject } from "../../platform/json.ts";
import type { KubeObject, Metadata } from "../../platform/kube/objects.ts";
import { LAST_RESTORE_ANNOTATION, NO_RESTART_MARK } from "./annotations.ts";
import { child, getAt, objectsIn } from "./model/tree.ts";
import type { Reason } from "./reasons/reasons.ts";

/** Whether a guest exists, or is about to. A VM that no controller has seen yet goes by its spec. */
export function isRunning(vm: KubeObject): boolean {
  const printed = child(vm.status, "printableStatus");
  // A guest that has shut itself down leaves its instance behind, and `created` stays true.
  if (printed === "Stopped") return false;
  if (child(vm.status, "created") === true || child(vm.status, "ready") === true) return true;
  return printed ? printed === "Running" : ["Always", "RerunOnFailure"].includes(String(runStrategy(vm)));
}

/** Whether a guest runs, or KubeVirt keeps trying to start one. */
export function isMeantToRun(vm: KubeObject): boolean {
  const isFailing = child(vm.status, "startFailure") !== undefined && !isHalted(vm);
  return isRunning(vm) || runStrategy(vm) === "Always" || isFailing;
}

export function isHalted(vm: KubeObject): boolean {
  return runStrategy(vm) === "Halted";
}

/** The signs that a guest is alive. Without a readiness probe, `ready` says only that QEMU runs. */
export interface Signs {
  ready: boolean;
  agent: boolean;
}

/** Of an instance, or of its VM, to which KubeVirt copies its conditions. */
export function signsOf(object: KubeObject | undefined): Signs {
  return { ready: condition(object, "Ready") === true, agent: condition(object, "AgentConnected") === true };
}

/** The first of these signs that it does not show. */
export function missingSign(object: KubeObject | undefined, signs: Signs): keyof Signs | undefined {
  const shown = signsOf(object);
  return (["ready", "agent"] as const).find((sign) => signs[sign] && !shown[sign]);
}

/** Whether a guest that fails to boot would be noticed. */
export function isObservable(vm: KubeObject): boolean {
  return signsOf(vm).agent || getAt(vm.spec, ["template", "spec", "readinessProbe"]) !== undefined;
}

/** KubeVirt refuses to restart the others. */
export function hasRestartableStrategy(vm: KubeObject): boolean {
  return !["Halted", "Once"].includes(String(runStrategy(vm)));
}

/** Why a running VM is left to its owner to restart, if so. */
export function whyNotRestartable(vm: KubeObject): Reason | undefined {
  const { labels, annotations } = vm.metadata;
  // An owner who writes "yes" means it too.
  if ([labels, annotations].some((map) => (map?.[NO_RESTART_MARK] ?? "false").toLowerCase() !== "false"))
    return { kind: "noRestartMark" };
  if (!hasRestartableStrategy(vm)) return { kind: "runStrategy" };
  if (hasLastingFailure(vm)) return { kind: "lastingFailure" };
  return condition(vm, "Paused") ? { kind: "paused" } : undefined;
}

/** The controller also reports as a Failure what it only has to try again, such as a hotplug during a migration. */
export function hasLastingFailure(vm: KubeObject | undefined): boolean {
  return condition(vm, "Failure") === true && /^Failed/.test(String(conditionOf(vm, "Failure")?.reason));
}

/** Whether KubeVirt's VM controller has looked at the VM's latest spec. It says no more than that. */
export function isObserved({ metadata, status }: KubeObject): boolean {
  return Number(child(status, "desiredGeneration")) >= (metadata.generation ?? 0);
}

/** Whether the guest may lack something of its VM's spec. If not, there is no need to read the instance. */
export function mayLagBehind(vm: KubeObject): boolean {
  const booted = child(vm.status, "observedGeneration") === vm.metadata.generation;
  const signs = ["RestartRequired", "HotVCPUChange", "HotMemoryChange", "MigrationRequired"];
  return isRunning(vm) && (!booted || signs.some((type) => conditionOf(vm, type)));
}

function runStrategy({ spec }: KubeObject): Json {
  return child(spec, "runStrategy") ?? (child(spec, "running") === true ? "Always" : "Halted");
}

/** The condition of a type on a VM or an instance. */
export function conditionOf(object: KubeObject | undefined, type: string): JsonObject | undefined {
  return objectsIn(child(object?.status, "conditions")).find((entry) => entry.type === type);
}

/** The status of that condition. Undefined if there is none. */
export function condition(object: KubeObject | undefined, type: string): boolean | undefined {
  const found = conditionOf(object, type);
  return found && found.status === "True";
}

/** Whether the VM has the marks that MTV leaves on what it imports. */
export function isImported({ labels, annotations }: Metadata): boolean {
  const keys = { ...annotations, ...labels };
  return "vmID" in keys && ("migration" in keys || "plan" in keys);
}

export function lastRestore(vm: JsonObject): Json | undefined {
  return getAt(vm, ["metadata", "annotations", LAST_RESTORE_ANNOTATION]);
}
