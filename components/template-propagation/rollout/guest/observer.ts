// Watches one VM and its instance, and asks for its restart. Waiting and rolling back both go through this.
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../../platform/backoff.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import type { KubeObject, ObjectName } from "../../../platform/kube/objects.ts";
import { hasStatus, ifStatus, KubeError } from "../../../platform/kube/transport.ts";
import { parseInstance } from "../../kubevirt/instance.ts";
import type { RestartMark } from "../../plan/one-vm/restarts.ts";
import type { Annotations } from "../../vm/annotations.ts";
import { INSTANCES, VM_ACTIONS, VMS } from "../../vm/kinds.ts";
import { child, objectsIn } from "../../vm/model/tree.ts";
import { conditionOf, isHalted, isRunning, missingSign, type Signs } from "../../vm/status.ts";
import { WindowClosed } from "../window-end.ts";

const RESTART_ATTEMPTS = 5;
/** The owner sets the grace period, so it is capped at the longest stock value. */
const MAX_GRACE_SECONDS = 3600;
/**
 * A controller often answers within moments, so the first pauses are short. Later ones are a share of the time
 * waited so far, so that polling adds little to a short wait or a long one.
 */
const PAUSE = { firstMs: 10, usualMs: 40, share: 0.02, maxMs: 2000 };

/** A VM and its instance, as read at one moment. */
export interface Observation {
  vm: KubeObject | undefined;
  instance: KubeObject | undefined;
}

export class Observer {
  /** What was read last. */
  last: Observation = { vm: undefined, instance: undefined };
  readonly #api: KubeApi;
  readonly #name: ObjectName;

  constructor(api: KubeApi, name: ObjectName) {
    this.#api = api;
    this.#name = name;
  }

  /** The VM comes first, so that the instance is never older than what the VM says of it. */
  async read(): Promise<Observation> {
    const vm = await this.#api.get(VMS, this.#name);
    return (this.last = { vm, instance: await this.#api.get(INSTANCES, this.#name) });
  }

  /** Polls until `done` holds or time is up, and gives what it saw last. `justRead` saves the first reading. */
  async poll(
    seconds: number,
    done: (seen: Observation) => boolean,
    justRead?: Observation,
  ): Promise<Observation> {
    const began = performance.now();
    for (let seen = justRead ?? (await this.read()), looks = 1; ; seen = await this.read(), looks++) {
      const waited = performance.now() - began;
      const left = seconds * 1000 - waited;
      if (done(seen) || left <= 0) return seen;
      await sleep(Math.min(left, backoffMs(looks, PAUSE), Math.max(PAUSE.usualMs, waited * PAUSE.share)));
    }
  }

  /** With `ifVersion`, it gives false if the VM has changed since. A VM that is gone needs no annotation. */
  annotate(annotations: Annotations, ifVersion?: string): Promise<boolean> {
    const patch = { metadata: { annotations, ...(ifVersion && { resourceVersion: ifVersion }) } };
    const writing = this.#api.patch(VMS, this.#name, patch, { metadataOnly: true });
    return writing.then(() => true, ifStatus([404, 409], false));
  }

  /** False if it is worth another try. The guest always gets its whole grace period, since it may be writing. */
  async requestRestart(attempt: number, isTooLate = () => false): Promise<boolean> {
    const beforeAttempt = () => {
      if (isTooLate()) throw new WindowClosed();
    };
    try {
      await this.#api.update(
        VM_ACTIONS,
        this.#name,
        {},
        { subresource: "restart", once: true, beforeAttempt },
      );
      return true;
    } catch (error) {
      if (error instanceof WindowClosed) return false;
      if (hasStatus(error, 404) && !(await this.read()).vm) return false;
      const temporary = error instanceof KubeError && (error.retryable || error.status === 409);
      if (!temporary || attempt >= RESTART_ATTEMPTS) throw error;
      await sleep(backoffMs(attempt, { firstMs: 500, maxMs: 2000 }));
      return false;
    }
  }

  /** Waits until another instance than `old` shows the signs, or the VM's owner has taken it out of service. */
  async untilBack(
    old: { uid?: string | undefined; spec?: KubeObject["spec"] },
    signs: Signs,
    timeoutSeconds: number,
  ): Promise<Observation & { isBack: boolean }> {
    // The old instance stays Ready for a while, so only a new one counts.
    const isNew = ({ instance }: Observation) => instance?.metadata.uid !== old.uid;
    const isBack = (seen: Observation) => isNew(seen) && !signLacking(seen, signs);
    // The grace period is for shutting down. Once that is over, only the timeout is left.
    const grace = Math.min(
      MAX_GRACE_SECONDS,
      Number(child(old.spec, "terminationGracePeriodSeconds") ?? 30) || 0,
    );
    await this.poll(grace, (seen) => isNew(seen) || isOutOfService(seen) || !isStoppingOrStarting(seen));
    const seen = await this.poll(timeoutSeconds, (each) => isBack(each) || isOutOfService(each), this.last);
    return { ...seen, isBack: isBack(seen) };
  }
}

/** KubeVirt copies an instance's conditions to its VM, and that is where the VM's peers look. */
export function signLacking({ vm, instance }: Observation, signs: Signs): keyof Signs | undefined {
  return missingSign(instance, signs) ?? missingSign(vm, signs);
}

/** Whether its owner has deleted, stopped or paused it. That is no failure. */
export function isOutOfService({ vm, instance }: Observation): boolean {
  const pause = conditionOf(instance, "Paused");
  const isPaused = pause?.status === "True" && pause.reason !== "PausedIOError";
  return !vm || vm.metadata.deletionTimestamp !== undefined || isHalted(vm) || isPaused;
}

/** Whether the guest that the mark is about still runs. */
export function isGuestOf(mark: RestartMark, { vm, instance }: Observation): boolean {
  if (!vm || !isRunning(vm) || instance?.metadata.uid !== mark.instance) return false;
  return !parseInstance(instance).finished;
}

export function isStoppingOrStarting({ vm, instance }: Observation): boolean {
  return (
    objectsIn(child(vm?.status, "stateChangeRequests")).length > 0 ||
    instance?.metadata.deletionTimestamp !== undefined
  );
}
