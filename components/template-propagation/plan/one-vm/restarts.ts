// Which VMs await a restart for a Template's sake, and which of them a run restarts.
import type { KubeObject, Metadata } from "../../../platform/kube/objects.ts";
import type { PlanSettings } from "../../config/resolve.ts";
import type { Impact } from "../../decide/impact.ts";
import { type Instance, lacksVolume } from "../../kubevirt/instance.ts";
import type { Facts } from "../../kubevirt/reader.ts";
import { lacksUnannounced } from "../../kubevirt/unannounced.ts";
import { type Annotations, RESTART_ANNOTATION } from "../../vm/annotations.ts";
import { toModel } from "../../vm/model/model.ts";
import { child } from "../../vm/model/tree.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";
import { condition, isObserved, isRunning, mayLagBehind, whyNotRestartable } from "../../vm/status.ts";

const MARK_STATES = ["needed", "firstBoot", "requested", "stuck"] as const;

/**
 * A change that `instance` may lack. `firstBoot` is one that a restart would not bring either, `requested` means
 * that Shiftyard has set out to restart it, and `stuck` that its live update has not been seen to finish well.
 */
export interface RestartMark {
  state: (typeof MARK_STATES)[number];
  instance: string;
  /** Tells apart two runs that set out to restart it. */
  claim?: string;
}

/** A mark names its VM's UID, so one that was copied along with a VM's YAML counts for nothing. */
export function restartMark({ metadata }: KubeObject): RestartMark | undefined {
  const [text, uid, instance = ""] = metadata.annotations?.[RESTART_ANNOTATION]?.split(":", 3) ?? [];
  const state = MARK_STATES.find((known) => known === text);
  return state && uid === metadata.uid ? { state, instance } : undefined;
}

export function restartAnnotation({ uid }: Metadata, mark: RestartMark | undefined): Annotations {
  const parts = mark && [mark.state, uid, mark.instance, ...(mark.claim ? [mark.claim] : [])];
  return { [RESTART_ANNOTATION]: parts?.join(":") ?? null };
}

/** Whether an earlier run began a restart or live update of this VM, and did not see it finish. */
export function hasUnfinishedChange(vm: KubeObject): boolean {
  return ["requested", "stuck"].includes(restartMark(vm)?.state ?? "");
}

/** A VM that was not Ready before the change is not waited for, so that it cannot stop a rollout. */
export function shouldWaitForReady(vm: KubeObject): boolean {
  return child(vm.status, "ready") === true || hasUnfinishedChange(vm);
}

/** Whether a live update has begun that needs a migration which this guest cannot make. */
export function cannotFinishLive(vm: KubeObject): boolean {
  const begun = ["HotVCPUChange", "MigrationRequired"].some((type) => condition(vm, type));
  return begun && condition(vm, "LiveMigratable") === false;
}

/** Whether only a restart gives the guest what its VM's spec has. */
export function needsRestart(vm: KubeObject, instance: Instance | undefined): boolean {
  if (condition(vm, "RestartRequired") || cannotFinishLive(vm)) return true;
  return instance !== undefined && lacksVolume(instance, toModel({ spec: vm.spec ?? {} }));
}

export interface RestartPlan {
  /** Whether the guest lacks an earlier run's change until it restarts. */
  awaited: boolean;
  /** Whether this run goes on with that restart. */
  resumes: boolean;
  /** Whether this run may restart the VM. */
  planned: boolean;
  /** Whether the guest lacks a change after this run, unless it is restarted. */
  due: boolean;
  /** Whether KubeVirt will not ask for the restart, so that there is no `RestartRequired` to wait for. */
  unannounced?: boolean;
  /** The mark that the write leaves. Null removes it, and undefined leaves it as it is. */
  mark?: RestartMark["state"] | null | undefined;
  /** The UID of the instance that all this is about, if it was read. */
  instance?: string | undefined;
  /** The restart is for something else than a change of Shiftyard's, under `anyRequired`. */
  forOthers?: boolean;
  /** Why a restart that the settings ask for is not made. */
  whyNot?: Reason | undefined;
}

export const NO_RESTART: RestartPlan = { awaited: false, resumes: false, planned: false, due: false };

/** `withdrawn` says that the VM keeps a staged value which its Template no longer has. */
export function planRestart(
  vm: KubeObject,
  facts: Facts,
  { restart }: PlanSettings,
  impact: Impact,
  withdrawn = false,
): RestartPlan {
  const mark = restartMark(vm);
  const matters =
    isRunning(vm) && (impact.mayAct || impact.restart !== "none" || impact.remaining !== undefined);
  const isAsked = restart === "anyRequired" && isRunning(vm) && condition(vm, "RestartRequired") === true;
  if (!mark && !matters && !isAsked) return NO_RESTART;
  const lacks = mark !== undefined && lacksUnannounced(vm, facts);
  const mayLag = lacks || mayLagBehind(vm);
  const instance = matters || mayLag ? facts.instance() : undefined;
  const touches = matters && !instance?.finished;
  // If the owner has restarted it since, what it awaits now is a change of their own.
  const sameGuest = mayLag && (!instance || (instance.uid === mark?.instance && !instance.finished));
  const underWay = mark?.state === "requested";
  const marked = mark && sameGuest && (underWay || lacks || !isObserved(vm) || needsRestart(vm, instance));
  const earlier = !marked
    ? "none"
    : (impact.remaining ?? (mark.state === "firstBoot" ? "firstBoot" : "needed"));
  const needs = touches ? [earlier, impact.restart] : [earlier];
  const desired = needs.some((need) => need !== "none" && need !== "firstBoot");
  const firstBoot = needs.includes("firstBoot");
  const whyNot: Reason | undefined = withdrawn ? { kind: "withdrawnValue" } : whyNotRestartable(vm);
  // If the write takes back what was staged, the next run sees whether anything else still calls for a restart.
  const forOthers = isAsked && !desired && !instance?.finished && impact.remaining === undefined;
  const isWanted = restart !== "never" && (desired || forOthers);
  const planned = isWanted && !whyNot;
  const next = desired ? (underWay && sameGuest ? "requested" : "needed") : firstBoot ? "firstBoot" : null;
  return {
    awaited: earlier !== "none" || (underWay && !sameGuest),
    resumes:
      restart !== "never" && ((planned && (earlier === "needed" || forOthers)) || (underWay && !sameGuest)),
    planned,
    due: needs.some((need) => need !== "none" && need !== "possible"),
    unannounced: (lacks && earlier === "needed") || (touches && impact.unannounced === true),
    instance: instance?.uid,
    ...(touches && { mark: next ?? (impact.mayAct ? "needed" : null) }),
    ...(forOthers && { forOthers }),
    ...(isWanted && { whyNot }),
  };
}
