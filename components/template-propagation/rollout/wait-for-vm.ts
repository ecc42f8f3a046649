// Waits for a running VM after a write: until its guest shows the change, or it is restarted, and until it
// shows the signs of health that it had before.
import { randomUUID } from "node:crypto";
import { ShiftyardError } from "../../platform/errors.ts";
import { sameJson } from "../../platform/json.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import { GUEST_MEMORY, parseInstance, SOCKETS } from "../kubevirt/instance.ts";
import type { VmPlan } from "../plan/one-vm/planner.ts";
import {
  cannotFinishLive,
  hasUnfinishedChange,
  needsRestart,
  restartAnnotation,
  restartMark,
  type RestartMark,
  shouldWaitForReady,
} from "../plan/one-vm/restarts.ts";
import { RESTART_ANNOTATION, UNDO_ANNOTATION } from "../vm/annotations.ts";
import { child } from "../vm/model/tree.ts";
import { type Reason, sentenceOf } from "../vm/reasons/reasons.ts";
import { redact } from "../vm/show-value.ts";
import {
  condition,
  conditionOf,
  hasLastingFailure,
  isMeantToRun,
  isObserved,
  isRunning,
  type Signs,
  signsOf,
  whyNotRestartable,
} from "../vm/status.ts";
import { isInSpec, lastMigration, needsMigration, whatIsUnderWay } from "./arrival.ts";
import { whyBusy } from "./guest/busy.ts";
import {
  isOutOfService,
  isStoppingOrStarting,
  type Observation,
  Observer,
  signLacking,
} from "./guest/observer.ts";
import type { WindowEnd } from "./window-end.ts";

/** How long to wait for a sign that is expected, but that KubeVirt need not give. */
const SIGN_SECONDS = 20;
/** How long another run that has set out to restart the guest is given to ask for that. */
const CLAIM_SECONDS = 5;
const MAX_CLAIMS = 10;

export type WaitResult = "current" | "restarted" | "awaitingRestart";

/** A change that a guest did not take, or a restart that it did not come back from. This fails a canary. */
export class GuestError extends ShiftyardError {
  readonly reason: Reason;

  constructor(reason: Reason) {
    super(sentenceOf(reason));
    this.reason = reason;
  }
}

type Annotations = Record<string, string | null>;

export interface WaitOptions {
  /** The VM and its instance as they were before the write. */
  vm: KubeObject;
  instance: KubeObject | undefined;
  plan: VmPlan;
  mayRestart: boolean;
  windowEnd: WindowEnd;
  timeoutSeconds: number;
  /** What the guest must show again. By default, what it showed before the write. */
  signs?: Signs;
  /** How long it must then stay healthy. */
  soakSeconds?: number;
  /** Further annotations: for as long as the outcome is open, and for after a restart. */
  whileOpen?(vm: KubeObject): Annotations;
  afterRestart?(vm: KubeObject): Annotations;
  onRestart?(): Promise<void>;
  onSoak?(seconds: number): void;
}

export class VmWaiter {
  /** Whether a rollout has restarted the guest: this one, another stack's, or one that was interrupted. */
  hasRestarted = false;
  /** Whether the guest was seen to be healthy at the end. */
  isHealthy = false;
  whyNotRestarted: Reason | undefined;
  readonly #observer: Observer;
  readonly #options: WaitOptions;
  readonly #signs: Signs;
  #hasAsked = false;
  /** The last observation. */
  #seen: Observation;

  constructor(api: KubeApi, options: WaitOptions) {
    this.#observer = new Observer(api, options.vm.metadata);
    this.#options = options;
    this.#signs = options.signs ?? signsOf(options.vm);
    this.#seen = options;
  }

  /** Goes by the VM's restart mark, so it can take over from a run that was interrupted at any point. */
  async wait(): Promise<WaitResult> {
    const mark = this.#markIn(await this.#read());
    if (!mark) return "current";
    const result = mark.state === "requested" ? await this.#restart(mark) : await this.#followWrite(mark);
    const isWatched = result !== "restarted" && (await this.#checkAfterLiveUpdate(mark));
    await this.#soak();
    if (result !== "awaitingRestart") await this.#close();
    else if (isWatched) await this.#mark({ ...mark, state: "needed" });
    return result;
  }

  /** An owner's edit leaves no mark, and an owner may remove one. */
  #markIn({ vm }: Observation): RestartMark | undefined {
    const { plan, instance, mayRestart } = this.#options;
    const mark = vm && restartMark(vm);
    const uid = plan.restart.instance ?? instance?.metadata.uid;
    const isOutdated =
      !mark || (plan.restart.forOthers && mayRestart && mark.instance !== uid && mark.state !== "requested");
    return isOutdated && uid && (mayRestart || plan.restart.mark) ? { state: "needed", instance: uid } : mark;
  }

  async #followWrite(mark: RestartMark): Promise<WaitResult> {
    const { vm: before, plan, mayRestart } = this.#options;
    const { vm, instance } = await this.#settle(mark);
    if (vm && restartMark(vm)?.state === "requested") return this.#restart(mark);
    if (!vm || !instance || !isGuestOf(mark, { vm, instance })) return "current";
    const lacks = plan.restart.unannounced || !isObserved(vm) || needsRestart(vm, parseInstance(instance));
    // A restart that the VM awaited already, and that no change of the Template calls for, is its owner's.
    const isOurs = plan.restart.due || plan.restart.planned || !condition(before, "RestartRequired");
    if (!lacks || !isOurs) return "current";
    if (mayRestart && this.#isReadyToRestart(vm)) return this.#restart(mark);
    if (restartMark(vm)?.state === "stuck") await this.#mark({ ...mark, state: "needed" });
    return "awaitingRestart";
  }

  /** Whether KubeVirt has done all that it can without a restart. It does nothing while a new disk imports. */
  #isReadyToRestart(vm: KubeObject): boolean {
    const { unannounced = false } = this.#options.plan.restart;
    return unannounced || condition(vm, "RestartRequired") === true || cannotFinishLive(vm);
  }

  /** Waits until KubeVirt has done what it will do with the write. */
  async #settle(mark: RestartMark): Promise<Observation> {
    const { vm: before, plan, windowEnd, timeoutSeconds } = this.#options;
    const ended = (seen: Observation) => !isGuestOf(mark, seen) || windowEnd.mustRestartBeforeClose(plan);
    const signSeconds = Math.min(SIGN_SECONDS, timeoutSeconds);
    const signed = await this.#poll(signSeconds, (seen) => ended(seen) || this.#hasSign(seen));
    if (!shouldWaitForReady(before) || ended(signed) || !this.#pending(signed)) return signed;
    // A migration takes minutes. If this run is cut short, the next one must go on watching.
    if (signed.vm && !hasUnfinishedChange(signed.vm))
      await this.#mark({ ...mark, state: "stuck" }, signed.vm.metadata.resourceVersion);
    const isFinal = ({ vm }: Observation) => this.#newFailure(vm) !== undefined && hasLastingFailure(vm);
    const last = await this.#poll(
      timeoutSeconds,
      (seen) => ended(seen) || isFinal(seen) || !this.#pending(seen),
    );
    const pending = !ended(last) && this.#pending(last);
    if (!pending) return last;
    const detail = isFinal(last) && this.#failureText(last.vm);
    throw new GuestError(
      detail
        ? { kind: "kubeVirtFailure", detail }
        : { kind: "liveUpdateStuck", seconds: timeoutSeconds, pending },
    );
  }

  /** `desiredGeneration` can rise before the controller has acted, so this looks for the first effect too. */
  #hasSign({ vm, instance }: Observation): boolean {
    const { plan, instance: before } = this.#options;
    if (!vm || !instance || !isObserved(vm)) return false;
    if (this.#newFailure(vm) || plan.restart.unannounced) return true;
    const { live, restart } = plan.impact;
    const migrates =
      conditionOf(instance, "MigrationRequired") ?? lastMigration(instance) !== lastMigration(before);
    if (needsMigration(live) && !migrates) return false;
    if (restart === "none" || live.length > 0 || needsRestart(vm, parseInstance(instance))) return true;
    return restart === "possible" && !sameJson(instance.spec, before?.spec);
  }

  /** What is still to come, in words. */
  #pending({ vm, instance }: Observation): string | undefined {
    const { vm: before, plan, mayRestart } = this.#options;
    if (!vm || !instance) return undefined;
    const failure = this.#newFailure(vm);
    // Behind a hotplug that cannot finish, the next one fails until the restart.
    if (failure && (hasLastingFailure(vm) || !cannotFinishLive(vm)))
      return sentenceOf({ kind: "kubeVirtFailure", detail: this.#failureText(vm) });
    if (!isObserved(vm)) return "KubeVirt's VM controller has not looked at it";
    const guest = parseInstance(instance);
    const staged = condition(vm, "RestartRequired") === true;
    if (plan.restart.unannounced || cannotFinishLive(vm) || (staged && guest.memoryHotplugFailed))
      return undefined;
    if (!staged && needsRestart(vm, guest)) return mayRestart ? "its new disk is still importing" : undefined;
    // An owner who has edited the VM since may want other values.
    const edited = (vm.metadata.generation ?? 0) > (before.metadata.generation ?? 0) + 1;
    const live = plan.impact.live.filter((value) => isInSpec(instance, [value]));
    if (!staged && !edited && live.length < plan.impact.live.length)
      return "its instance does not have the change";
    const unknown = plan.impact.restart === "possible" || hasUnfinishedChange(before);
    const paths = [...live.map(({ path }) => path), ...(unknown ? [SOCKETS, GUEST_MEMORY] : [])];
    // A restart ends whatever is under way.
    return staged && mayRestart ? undefined : whatIsUnderWay(instance, paths);
  }

  #failureText(vm: KubeObject | undefined): string {
    return oneLine(redact(String(this.#newFailure(vm)?.message), this.#options.plan.secrets()));
  }

  #newFailure(vm: KubeObject | undefined) {
    const { vm: before } = this.#options;
    const failure = condition(vm, "Failure") ? conditionOf(vm, "Failure") : undefined;
    const isOld =
      !hasUnfinishedChange(before) && failure?.message === conditionOf(before, "Failure")?.message;
    return isOld ? undefined : failure;
  }

  async #restart(mark: RestartMark): Promise<WaitResult> {
    const { vm: before, mayRestart, windowEnd, timeoutSeconds } = this.#options;
    const isPending = (seen: Observation) =>
      seen.instance?.metadata.uid === mark.instance && !isStoppingOrStarting(seen);
    const claim = randomUUID().slice(0, 8);
    const claimIn = ({ vm }: Observation) =>
      vm && restartMark(vm)?.state === "requested"
        ? vm.metadata.annotations?.[RESTART_ANNOTATION]
        : undefined;
    let seen = this.#seen;
    let requests = 0;
    // Look before each request: an earlier one may have arrived although its answer did not.
    for (let claims = 0; isPending(seen); seen = await this.#read()) {
      const other = claimIn(seen);
      if (other && !other.endsWith(claim))
        seen = await this.#poll(Math.min(CLAIM_SECONDS, timeoutSeconds), (each) => !isPending(each));
      if (whyBusy(seen))
        seen = await this.#poll(
          timeoutSeconds,
          (each) => !isPending(each) || !whyBusy(each) || windowEnd.hasPassed,
        );
      if (!isPending(seen)) break;
      // KubeVirt would power on a guest that has shut down, and drop the memory of one that is paused.
      if (!seen.vm || !isGuestOf(mark, seen)) return "current";
      this.whyNotRestarted = whyBusy(seen);
      if (
        !mayRestart ||
        windowEnd.hasPassed ||
        this.whyNotRestarted ||
        whyNotRestartable(seen.vm) ||
        condition(seen.instance, "Paused")
      ) {
        await this.#mark({ ...mark, state: "needed" });
        return "awaitingRestart";
      }
      // Of two runs that get here at once, only one can write its claim to this version of the VM.
      const isClaimed =
        claimIn(seen)?.endsWith(claim) ||
        (claimIn(seen) === other &&
          (await this.#mark({ ...mark, state: "requested", claim }, seen.vm.metadata.resourceVersion)));
      if (!isClaimed && ++claims >= MAX_CLAIMS)
        throw new ShiftyardError(
          `it was changed by someone else ${MAX_CLAIMS} times while Shiftyard tried to restart it`,
        );
      if (isClaimed && (await this.#observer.requestRestart(++requests, () => windowEnd.hasPassed))) {
        this.#hasAsked = true;
        break;
      }
    }
    const stopped =
      !seen.vm ||
      (!seen.instance && !isStoppingOrStarting(seen) && child(before.spec, "runStrategy") === "Manual");
    if (stopped) return "current";
    this.hasRestarted = true;
    this.#hasAsked ||= requests > 0;
    if (this.#hasAsked) await this.#options.onRestart?.();
    if (shouldWaitForReady(before))
      await this.#waitUntilBack({ uid: mark.instance, spec: seen.instance?.spec });
    return "restarted";
  }

  async #waitUntilBack(old: { uid: string; spec: KubeObject["spec"] }): Promise<void> {
    const { timeoutSeconds: seconds } = this.#options;
    const seen = await this.#observer.untilBack(old, this.#signs, seconds);
    this.#seen = seen;
    this.isHealthy = seen.isBack;
    if (seen.isBack || isOutOfService(seen)) return;
    if (seen.instance?.metadata.uid !== old.uid && signLacking(seen, this.#signs) === "agent")
      throw new GuestError({ kind: "signMissing", sign: "agent", seconds });
    const status = oneLine(String(child(seen.vm?.status, "printableStatus") ?? "unknown"), 60);
    throw new GuestError({ kind: "notReady", seconds, status });
  }

  /** True if it has marked the VM as `stuck`, so that the next run goes on watching if this one is cut short. */
  async #checkAfterLiveUpdate(mark: RestartMark): Promise<boolean> {
    const { vm: before, plan, timeoutSeconds: seconds, soakSeconds } = this.#options;
    // A guest that has shut itself down is no failure, but one that has crashed is.
    const isOff = (seen: Observation) =>
      isOutOfService(seen) ||
      (seen.vm !== undefined && !isMeantToRun(seen.vm) && child(seen.instance?.status, "phase") !== "Failed");
    const hasActed = plan.impact.mayAct || hasUnfinishedChange(before);
    if (!hasActed || !shouldWaitForReady(before) || isOff(this.#seen)) return false;
    this.isHealthy = !signLacking(this.#seen, this.#signs);
    if (this.isHealthy && !soakSeconds) return false;
    await this.#mark({ ...mark, state: "stuck" });
    const seen = await this.#poll(seconds, (each) => isOff(each) || !signLacking(each, this.#signs));
    const sign = signLacking(seen, this.#signs);
    if (sign && !isOff(seen)) throw new GuestError({ kind: "signMissing", sign, seconds });
    this.isHealthy = !sign;
    return true;
  }

  async #soak(): Promise<void> {
    const { soakSeconds: seconds } = this.#options;
    if (!seconds || !this.isHealthy) return;
    this.#options.onSoak?.(seconds);
    const uid = this.#seen.instance?.metadata.uid;
    const lost = (seen: Observation) =>
      seen.instance?.metadata.uid === uid ? signLacking(seen, this.#signs) : "ready";
    const seen = await this.#poll(seconds, (each) => isOutOfService(each) || lost(each) !== undefined);
    const sign = lost(seen);
    this.isHealthy = !sign && !isOutOfService(seen);
    if (sign && !isOutOfService(seen)) throw new GuestError({ kind: "signLost", sign, seconds });
  }

  async #poll(seconds: number, done: (seen: Observation) => boolean): Promise<Observation> {
    return (this.#seen = await this.#observer.poll(seconds, done));
  }

  async #read(): Promise<Observation> {
    return (this.#seen = await this.#observer.read());
  }

  #mark(mark: RestartMark, ifVersion?: string): Promise<boolean> {
    const vm = this.#seen.vm ?? this.#options.vm;
    return this.#observer.annotate(
      { ...restartAnnotation(vm.metadata, mark), ...this.#options.whileOpen?.(vm) },
      ifVersion,
    );
  }

  async #close(): Promise<void> {
    const vm = this.#seen.vm ?? this.#options.vm;
    await this.#observer.annotate({
      ...restartAnnotation(vm.metadata, undefined),
      [UNDO_ANNOTATION]: null,
      ...(this.#hasAsked && this.#options.afterRestart?.(vm)),
    });
  }
}

/** Whether the guest that the mark is about still runs. */
function isGuestOf(mark: RestartMark, { vm, instance }: Observation): boolean {
  if (!vm || !isRunning(vm) || instance?.metadata.uid !== mark.instance) return false;
  return !parseInstance(instance).finished;
}
