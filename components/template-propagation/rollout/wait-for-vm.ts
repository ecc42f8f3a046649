// Waits for a running VM after a write: until its guest shows the change, or it is restarted, and until it
// shows the signs of health that it had before.
import { ShiftyardError } from "../../platform/errors.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import { oneLine } from "../../platform/text.ts";
import { parseInstance } from "../kubevirt/instance.ts";
import {
  cannotFinishLive,
  hasUnfinishedChange,
  needsRestart,
  restartAnnotation,
  restartMark,
  type RestartMark,
  shouldWaitForReady,
} from "../plan/one-vm/restarts.ts";
import { type Annotations, UNDO_ANNOTATION } from "../vm/annotations.ts";
import { child } from "../vm/model/tree.ts";
import { type Reason, sentenceOf } from "../vm/reasons/reasons.ts";
import { condition, isMeantToRun, isObserved, type Signs, signsOf } from "../vm/status.ts";
import {
  isGuestOf,
  isOutOfService,
  isStoppingOrStarting,
  type Observation,
  Observer,
  signLacking,
} from "./guest/observer.ts";
import { restartOnce } from "./guest/restart.ts";
import { type MadeWrite, Uptake } from "./guest/uptake.ts";
import type { WindowEnd } from "./window-end.ts";

/** How long to wait for a sign that is expected, but that KubeVirt need not give. */
const SIGN_SECONDS = 20;

export type WaitResult = "current" | "restarted" | "awaitingRestart";

/** A change that a guest did not take, or a restart that it did not come back from. This fails a canary. */
export class GuestError extends ShiftyardError {
  readonly reason: Reason;

  constructor(reason: Reason) {
    super(sentenceOf(reason));
    this.reason = reason;
  }
}

export interface WaitOptions extends MadeWrite {
  windowEnd: WindowEnd;
  timeoutSeconds: number;
  /** What the guest must show again. By default, what it showed before the write. */
  signs?: Signs;
  /** How long it must then stay healthy. */
  soakSeconds?: number;
  /** Further annotations: for as long as the outcome is open, and for after a restart. */
  whileOpen?(vm: KubeObject): Annotations;
  afterRestart?(vm: KubeObject): Annotations;
  onRestart?(): void;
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
  readonly #uptake: Uptake;
  #hasAsked = false;

  constructor(api: KubeApi, options: WaitOptions) {
    this.#observer = new Observer(api, options.vm.metadata);
    this.#options = options;
    this.#signs = options.signs ?? signsOf(options.vm);
    this.#uptake = new Uptake(options);
  }

  /** Goes by the VM's restart mark, so it can take over from a run that was interrupted at any point. */
  async wait(): Promise<WaitResult> {
    const mark = this.#markIn(await this.#observer.read());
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
    const signed = await this.#observer.poll(
      signSeconds,
      (seen) => ended(seen) || this.#uptake.hasSign(seen),
      this.#seen,
    );
    if (!shouldWaitForReady(before) || ended(signed) || !this.#uptake.pending(signed)) return signed;
    // A migration takes minutes. If this run is cut short, the next one must go on watching.
    if (signed.vm && !hasUnfinishedChange(signed.vm))
      await this.#mark({ ...mark, state: "stuck" }, signed.vm.metadata.resourceVersion);
    const last = await this.#observer.poll(
      timeoutSeconds,
      (seen) => ended(seen) || this.#uptake.lastingFailure(seen) !== undefined || !this.#uptake.pending(seen),
    );
    const pending = !ended(last) && this.#uptake.pending(last);
    if (!pending) return last;
    const detail = this.#uptake.lastingFailure(last);
    throw new GuestError(
      detail
        ? { kind: "kubeVirtFailure", detail }
        : { kind: "liveUpdateStuck", seconds: timeoutSeconds, pending },
    );
  }

  async #restart(mark: RestartMark): Promise<WaitResult> {
    const { vm: before } = this.#options;
    const result = await restartOnce(this.#observer, mark, this.#options, this.#mark.bind(this));
    if (result.outcome === "guestGone") return "current";
    if (result.outcome === "withheld") {
      this.whyNotRestarted = result.busy;
      await this.#mark({ ...mark, state: "needed" });
      return "awaitingRestart";
    }
    const seen = this.#seen;
    const stopped =
      !seen.vm ||
      (!seen.instance && !isStoppingOrStarting(seen) && child(before.spec, "runStrategy") === "Manual");
    if (stopped) return "current";
    this.hasRestarted = true;
    this.#hasAsked = result.hasAsked;
    if (this.#hasAsked) this.#options.onRestart?.();
    if (shouldWaitForReady(before))
      await this.#waitUntilBack({ uid: mark.instance, spec: seen.instance?.spec });
    return "restarted";
  }

  async #waitUntilBack(old: { uid: string; spec: KubeObject["spec"] }): Promise<void> {
    const { timeoutSeconds: seconds } = this.#options;
    const seen = await this.#observer.untilBack(old, this.#signs, seconds);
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
    const seen = await this.#observer.poll(seconds, (each) => isOff(each) || !signLacking(each, this.#signs));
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
    const seen = await this.#observer.poll(
      seconds,
      (each) => isOutOfService(each) || lost(each) !== undefined,
    );
    const sign = lost(seen);
    this.isHealthy = !sign && !isOutOfService(seen);
    if (sign && !isOutOfService(seen)) throw new GuestError({ kind: "signLost", sign, seconds });
  }

  get #seen(): Observation {
    return this.#observer.last;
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
