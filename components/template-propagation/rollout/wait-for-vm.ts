// Waits for a running VM after a write: until its live update ends, or it is restarted and Ready again.
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../platform/backoff.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { KubeObject, Metadata } from "../../platform/kube/objects.ts";
import { hasStatus, KubeError } from "../../platform/kube/transport.ts";
import { oneLine } from "../../platform/text.ts";
import {
  condition,
  gracePeriodSeconds,
  isRestartable,
  isRunning,
  shouldWaitForReady,
  restartAnnotation,
  restartMark,
  type RestartMark,
} from "../plan/vm-state.ts";
import { INSTANCES, VM_ACTIONS, VMS } from "../kinds.ts";
import { child, getAt, objectsIn } from "../merge/model/tree.ts";
import type { RolloutSpec } from "./rollout-spec.ts";

/** How long to wait for KubeVirt to observe a write. After that, the VM's conditions are taken as they are. */
const OBSERVE_SECONDS = 20;
const RESTART_ATTEMPTS = 5;

export type WaitResult = "current" | "restarted" | "awaitingRestart";

/** A restart or live update that did not finish in time. These count towards `maxFailures`. */
export class VmTimeoutError extends ShiftyardError {}

/** A VM and its instance, as read at one moment. */
interface Observation {
  vm: KubeObject | undefined;
  instance: KubeObject | undefined;
}

export class VmWaiter {
  readonly #api: KubeApi;
  readonly #name: Metadata;
  readonly #waitsForReady: boolean;
  readonly #rollout: RolloutSpec["rollout"];

  /** `vm` is the VM as it was before the change. */
  constructor(api: KubeApi, vm: KubeObject, rollout: RolloutSpec["rollout"]) {
    this.#api = api;
    this.#name = vm.metadata;
    this.#waitsForReady = shouldWaitForReady(vm);
    this.#rollout = rollout;
  }

  /** Goes by the VM's restart mark alone, so it can take over from a run that was interrupted at any point. */
  async wait(): Promise<WaitResult> {
    const { vm, instance } = await this.#poll(OBSERVE_SECONDS, hasObservedWrite);
    const mark = vm && restartMark(vm);
    if (!vm || !mark) return "current";
    const sameInstance = instance?.metadata.uid === mark.instance;
    let result: WaitResult = "current";
    if (mark.state === "requested") {
      if (isRunning(vm) || isStoppingOrStarting({ vm, instance })) result = await this.#restart(vm, mark);
    } else if (sameInstance && condition(vm, "RestartRequired")) {
      if (this.#rollout.restart === "never" || !isRestartable(vm)) return "awaitingRestart";
      await this.#mark({ ...mark, state: "requested" });
      result = await this.#restart(vm, mark);
    } else if (sameInstance) {
      await this.#expect("its live update did not finish", 0, (seen) => !isUpdating(seen.instance)).catch(
        async (error: unknown) => {
          if (error instanceof VmTimeoutError) await this.#mark({ ...mark, state: "stuck" });
          throw error;
        },
      );
      // KubeVirt may find out only now that it cannot make the change live.
      if (condition(await this.#api.get(VMS, this.#name), "RestartRequired")) return this.wait();
    }
    await this.#mark(undefined);
    return result;
  }

  async #restart(vm: KubeObject, { instance: old }: RestartMark): Promise<WaitResult> {
    const untouched = (seen: Observation) =>
      seen.instance?.metadata.uid === old && !isStoppingOrStarting(seen);
    // Look before each request: an earlier one may have arrived although its answer did not.
    for (let attempt = 1; untouched(await this.#read()); attempt++) {
      try {
        await this.#api.update(VM_ACTIONS, this.#name, {}, { subresource: "restart", once: true });
        break;
      } catch (error) {
        if (
          error instanceof KubeError &&
          (error.retryable || error.status === 409) &&
          attempt < RESTART_ATTEMPTS
        ) {
          await sleep(backoffMs(attempt, { firstMs: 500, maxMs: 2000 }));
          continue;
        }
        if (!hasStatus(error, 404) || (await this.#read()).vm) throw error;
      }
    }
    // The old instance stays Ready for a while, so only a new one counts. An owner may stop the VM meanwhile.
    const isBack = ({ vm: now, instance }: Observation) =>
      !now ||
      !isRestartable(now) ||
      (instance?.metadata.uid !== old && condition(instance, "Ready") === true);
    await this.#expect("no new instance became Ready after its restart", gracePeriodSeconds(vm), isBack);
    return "restarted";
  }

  async #expect(failure: string, extraSeconds: number, done: (seen: Observation) => boolean): Promise<void> {
    if (!this.#waitsForReady) return;
    const { timeoutSeconds } = this.#rollout;
    // The grace period is for shutting down. Once that is over, only the timeout is left.
    const start = await this.#read();
    const oldIsGone = (seen: Observation) =>
      seen.instance?.metadata.uid !== start.instance?.metadata.uid || done(seen);
    if (extraSeconds > 0 && isStoppingOrStarting(start)) await this.#poll(extraSeconds, oldIsGone);
    const last = await this.#poll(timeoutSeconds, done);
    if (done(last)) return;
    const status = oneLine(String(child(last.vm?.status, "printableStatus") ?? "unknown"), 60);
    throw new VmTimeoutError(`${failure} within ${timeoutSeconds} s (its status is ${status})`);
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
    const vm = await this.#api.get(VMS, this.#name);
    return { vm, instance: await this.#api.get(INSTANCES, this.#name) };
  }

  async #mark(mark: RestartMark | undefined): Promise<void> {
    const patch = { metadata: { annotations: restartAnnotation(this.#name, mark) } };
    await this.#api.patch(VMS, this.#name, patch, { metadataOnly: true }).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    });
  }
}

function hasObservedWrite({ vm, instance }: Observation): boolean {
  return !vm || !instance || Number(child(vm.status, "desiredGeneration")) >= (vm.metadata.generation ?? 0);
}

function isStoppingOrStarting({ vm, instance }: Observation): boolean {
  return (
    objectsIn(child(vm?.status, "stateChangeRequests")).length > 0 ||
    instance?.metadata.deletionTimestamp !== undefined
  );
}

function isUpdating(instance: KubeObject | undefined): boolean {
  const migration = getAt(instance?.status, ["migrationState"]);
  const migrating = migration !== undefined && !child(migration, "completed") && !child(migration, "failed");
  return migrating || ["HotVCPUChange", "HotMemoryChange"].some((type) => condition(instance, type));
}
