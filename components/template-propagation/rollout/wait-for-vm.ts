// Waits for a running VM after a write: until its guest shows the change, or it is restarted and Ready again.
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../platform/backoff.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { sameJson } from "../../platform/json.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { KubeObject } from "../../platform/kube/objects.ts";
import { hasStatus, KubeError } from "../../platform/kube/transport.ts";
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
import { INSTANCES, VM_ACTIONS, VMS } from "../vm/kinds.ts";
import { child, objectsIn } from "../vm/model/tree.ts";
import { redact } from "../vm/show-value.ts";
import {
  condition,
  conditionOf,
  hasLastingFailure,
  hasRestartableStrategy,
  isObserved,
  isRunning,
  whyNotRestartable,
} from "../vm/status.ts";
import { isInSpec, lastMigration, needsMigration, whatIsUnderWay } from "./arrival.ts";
import { WindowClosed, type WindowEnd } from "./window-end.ts";

/** How long to wait for a sign that is expected, but that KubeVirt need not give. */
const SIGN_SECONDS = 20;
const RESTART_ATTEMPTS = 5;
/** The owner sets the grace period, so it is capped at the longest stock value. */
const MAX_GRACE_SECONDS = 3600;

export type WaitResult = "current" | "restarted" | "awaitingRestart";

/** A change that a guest did not take, or a restart that it did not come back from. This fails a canary. */
export class GuestError extends ShiftyardError {}

/** A VM and its instance, as read at one moment. */
interface Observation {
  vm: KubeObject | undefined;
  instance: KubeObject | undefined;
}

export interface WaitOptions {
  /** The VM and its instance as they were before the write. */
  vm: KubeObject;
  instance: KubeObject | undefined;
  plan: VmPlan;
  mayRestart: boolean;
  windowEnd: WindowEnd;
  timeoutSeconds: number;
}

export class VmWaiter {
  readonly #api: KubeApi;
  readonly #options: WaitOptions;

  constructor(api: KubeApi, options: WaitOptions) {
    this.#api = api;
    this.#options = options;
  }

  /** Goes by the VM's restart mark, so it can take over from a run that was interrupted at any point. */
  async wait(): Promise<WaitResult> {
    const { vm } = await this.#read();
    const mark = vm && restartMark(vm);
    if (!mark) return "current";
    const result = mark.state === "requested" ? await this.#restart(mark) : await this.#followWrite(mark);
    if (result !== "awaitingRestart") await this.#mark(undefined);
    return result;
  }

  async #followWrite(mark: RestartMark): Promise<WaitResult> {
    const { vm: before, plan, mayRestart } = this.#options;
    const { vm, instance } = await this.#settle(mark);
    if (!vm || !instance || !isGuestOf(mark, { vm, instance })) return "current";
    const lacks = plan.restart.unannounced || !isObserved(vm) || needsRestart(vm, parseInstance(instance));
    // A restart that the VM awaited already, and that no change of the Template calls for, is its owner's.
    const isOurs = plan.restart.due || plan.restart.planned || !condition(before, "RestartRequired");
    if (!lacks || !isOurs) return "current";
    if (mayRestart && this.#isReadyToRestart(vm)) {
      await this.#mark({ ...mark, state: "requested" });
      return this.#restart(mark);
    }
    if (mark.state === "stuck") await this.#mark({ ...mark, state: "needed" });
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
    if (!shouldWaitForReady(before)) return signed;
    const isFinal = ({ vm }: Observation) => this.#newFailure(vm) !== undefined && hasLastingFailure(vm);
    const last = await this.#poll(
      timeoutSeconds,
      (seen) => ended(seen) || isFinal(seen) || !this.#pending(seen),
    );
    const pending = !ended(last) && this.#pending(last);
    if (!pending) return last;
    await this.#mark({ ...mark, state: "stuck" });
    throw new GuestError(
      isFinal(last) ? pending : `its live update did not finish within ${timeoutSeconds} s: ${pending}`,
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
      return `KubeVirt reports a Failure: ${oneLine(redact(String(failure.message), plan.secrets()))}`;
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

  #newFailure(vm: KubeObject | undefined) {
    const { vm: before } = this.#options;
    const failure = condition(vm, "Failure") ? conditionOf(vm, "Failure") : undefined;
    const isOld =
      !hasUnfinishedChange(before) && failure?.message === conditionOf(before, "Failure")?.message;
    return isOld ? undefined : failure;
  }

  async #restart(mark: RestartMark): Promise<WaitResult> {
    const { vm: before, mayRestart, windowEnd } = this.#options;
    let seen = await this.#read();
    // Look before each request: an earlier one may have arrived although its answer did not.
    for (
      let attempt = 1;
      seen.instance?.metadata.uid === mark.instance && !isStoppingOrStarting(seen);
      attempt++
    ) {
      // KubeVirt would power on a guest that has shut down, and drop the memory of one that is paused.
      if (!seen.vm || !isGuestOf(mark, seen)) return "current";
      if (
        !mayRestart ||
        windowEnd.hasPassed ||
        whyNotRestartable(seen.vm) ||
        condition(seen.instance, "Paused")
      ) {
        await this.#mark({ ...mark, state: "needed" });
        return "awaitingRestart";
      }
      if (await this.#requestRestart(attempt)) return this.#waitUntilBack(mark, seen.instance);
      seen = await this.#read();
    }
    const stopped =
      !seen.vm ||
      (!seen.instance && !isStoppingOrStarting(seen) && child(before.spec, "runStrategy") === "Manual");
    return stopped ? "current" : this.#waitUntilBack(mark, seen.instance);
  }

  /** False if it is worth another try. */
  async #requestRestart(attempt: number): Promise<boolean> {
    const { vm, windowEnd } = this.#options;
    const beforeAttempt = () => {
      if (windowEnd.hasPassed) throw new WindowClosed();
    };
    try {
      await this.#api.update(
        VM_ACTIONS,
        vm.metadata,
        {},
        { subresource: "restart", once: true, beforeAttempt },
      );
      return true;
    } catch (error) {
      if (error instanceof WindowClosed) return false;
      if (hasStatus(error, 404) && !(await this.#read()).vm) return false;
      const temporary = error instanceof KubeError && (error.retryable || error.status === 409);
      if (!temporary || attempt >= RESTART_ATTEMPTS) throw error;
      await sleep(backoffMs(attempt, { firstMs: 500, maxMs: 2000 }));
      return false;
    }
  }

  async #waitUntilBack(mark: RestartMark, last: KubeObject | undefined): Promise<WaitResult> {
    const { vm: before, timeoutSeconds } = this.#options;
    if (!shouldWaitForReady(before)) return "restarted";
    const isNew = ({ instance }: Observation) => instance?.metadata.uid !== mark.instance;
    // The old instance stays Ready for a while, so only a new one counts. An owner may stop the VM meanwhile.
    const isBack = (seen: Observation) =>
      !seen.vm ||
      !hasRestartableStrategy(seen.vm) ||
      (isNew(seen) && condition(seen.instance, "Ready") === true);
    // The grace period is for shutting down. Once that is over, only the timeout is left.
    const grace = Math.min(
      MAX_GRACE_SECONDS,
      Number(child(last?.spec, "terminationGracePeriodSeconds") ?? 30) || 0,
    );
    await this.#poll(grace, (seen) => isNew(seen) || isBack(seen) || !isStoppingOrStarting(seen));
    const seen = await this.#poll(timeoutSeconds, isBack);
    if (isBack(seen)) return "restarted";
    const status = oneLine(String(child(seen.vm?.status, "printableStatus") ?? "unknown"), 60);
    throw new GuestError(
      `no new instance became Ready after its restart within ${timeoutSeconds} s (its status is ${status})`,
    );
  }

  /** Polls until `done` holds or time is up, and gives what it saw last. */
  async #poll(seconds: number, done: (seen: Observation) => boolean): Promise<Observation> {
    const deadline = Date.now() + seconds * 1000;
    for (let attempt = 1; ; attempt++) {
      const seen = await this.#read();
      if (done(seen) || Date.now() >= deadline) return seen;
      await sleep(backoffMs(attempt, { firstMs: 50, maxMs: 2000 }));
    }
  }

  async #read(): Promise<Observation> {
    const { metadata } = this.#options.vm;
    const vm = await this.#api.get(VMS, metadata);
    return { vm, instance: await this.#api.get(INSTANCES, metadata) };
  }

  async #mark(mark: RestartMark | undefined): Promise<void> {
    const { metadata } = this.#options.vm;
    const patch = { metadata: { annotations: restartAnnotation(metadata, mark) } };
    await this.#api.patch(VMS, metadata, patch, { metadataOnly: true }).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }
}

/** Whether the guest that the mark is about still runs. */
function isGuestOf(mark: RestartMark, { vm, instance }: Observation): boolean {
  if (!vm || !isRunning(vm) || instance?.metadata.uid !== mark.instance) return false;
  return !parseInstance(instance).finished;
}

function isStoppingOrStarting({ vm, instance }: Observation): boolean {
  return (
    objectsIn(child(vm?.status, "stateChangeRequests")).length > 0 ||
    instance?.metadata.deletionTimestamp !== undefined
  );
}
