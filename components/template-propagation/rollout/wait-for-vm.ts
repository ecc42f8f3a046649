// Seeing a running guest through a change: a live update or a restart, until it is Ready again.
import { setTimeout as sleep } from "node:timers/promises";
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
  isWitness,
  restartAnnotation,
  restartMark,
  type RestartMark,
} from "../plan/vm-state.ts";
import { INSTANCES, VM_ACTIONS, VMS } from "../kinds.ts";
import { child, getAt, objectsIn } from "../merge/model/tree.ts";
import type { Order } from "./rollout-spec.ts";

/** How long KubeVirt gets to look at a write, before its verdict is taken as it stands. */
const NOTICE_SECONDS = 20;
const RESTART_ATTEMPTS = 5;

export type Settled = "current" | "restarted" | "awaitingRestart";

/** A guest that was disturbed and did not come back. These count towards `maxFailures`. */
export class GuestFailure extends ShiftyardError {}

interface Sight {
  vm: KubeObject | undefined;
  instance: KubeObject | undefined;
}

export class Guest {
  readonly #api: KubeApi;
  readonly #name: Metadata;
  readonly #isWitness: boolean;
  readonly #rollout: Order["rollout"];

  /** `vm` is the VM as it was before the change. */
  constructor(api: KubeApi, vm: KubeObject, rollout: Order["rollout"]) {
    this.#api = api;
    this.#name = vm.metadata;
    this.#isWitness = isWitness(vm);
    this.#rollout = rollout;
  }

  /** Goes by the mark on the VM alone, so it can take over from a run that was interrupted at any point. */
  async settle(): Promise<Settled> {
    const { vm, instance } = await this.#watch(NOTICE_SECONDS, hasNoticed);
    const mark = vm && restartMark(vm);
    if (!vm || !mark) return "current";
    const sameInstance = instance?.metadata.uid === mark.instance;
    let settled: Settled = "current";
    if (mark.state === "requested") {
      if (isRunning(vm) || isOnItsWay({ vm, instance })) settled = await this.#restart(vm, mark);
    } else if (sameInstance && condition(vm, "RestartRequired")) {
      if (this.#rollout.restart === "never" || !isRestartable(vm)) return "awaitingRestart";
      await this.#mark({ ...mark, state: "requested" });
      settled = await this.#restart(vm, mark);
    } else if (sameInstance) {
      await this.#expect("its live update did not finish", 0, (sight) => !isUpdating(sight.instance)).catch(
        async (error: unknown) => {
          if (error instanceof GuestFailure) await this.#mark({ ...mark, state: "stuck" });
          throw error;
        },
      );
      // KubeVirt may find out only now that it cannot make the change live.
      if (condition(await this.#api.get(VMS, this.#name), "RestartRequired")) return this.settle();
    }
    await this.#mark(undefined);
    return settled;
  }

  async #restart(vm: KubeObject, { instance: old }: RestartMark): Promise<Settled> {
    const untouched = (sight: Sight) => sight.instance?.metadata.uid === old && !isOnItsWay(sight);
    // Look before each request: an earlier one may have arrived although its answer did not.
    for (let attempt = 1; untouched(await this.#look()); attempt++) {
      try {
        await this.#api.update(VM_ACTIONS, this.#name, {}, { subresource: "restart", once: true });
        break;
      } catch (error) {
        if (
          error instanceof KubeError &&
          (error.retryable || error.status === 409) &&
          attempt < RESTART_ATTEMPTS
        ) {
          await sleep(500 * attempt);
          continue;
        }
        if (!hasStatus(error, 404) || (await this.#look()).vm) throw error;
      }
    }
    // The old instance stays Ready for a while, so only a new one counts. An owner may stop the VM meanwhile.
    const isBack = ({ vm: now, instance }: Sight) =>
      !now ||
      !isRestartable(now) ||
      (instance?.metadata.uid !== old && condition(instance, "Ready") === true);
    await this.#expect("no new instance became Ready after its restart", gracePeriodSeconds(vm), isBack);
    return "restarted";
  }

  async #expect(failure: string, extraSeconds: number, done: (sight: Sight) => boolean): Promise<void> {
    if (!this.#isWitness) return;
    const { timeoutSeconds } = this.#rollout;
    // The grace period is for shutting down. Once that is over, only the timeout is left.
    const start = await this.#look();
    const oldIsGone = (sight: Sight) =>
      sight.instance?.metadata.uid !== start.instance?.metadata.uid || done(sight);
    if (extraSeconds > 0 && isOnItsWay(start)) await this.#watch(extraSeconds, oldIsGone);
    const last = await this.#watch(timeoutSeconds, done);
    if (done(last)) return;
    const status = oneLine(String(child(last.vm?.status, "printableStatus") ?? "unknown"), 60);
    throw new GuestFailure(`${failure} within ${timeoutSeconds} s (its status is ${status})`);
  }

  /** Looks until `done` holds or time is up, and gives what it saw last. */
  async #watch(seconds: number, done: (sight: Sight) => boolean): Promise<Sight> {
    const deadline = Date.now() + seconds * 1000;
    for (let pause = 50; ; pause = Math.min(2000, pause * 1.5)) {
      const sight = await this.#look();
      if (done(sight) || Date.now() >= deadline) return sight;
      await sleep(pause);
    }
  }

  async #look(): Promise<Sight> {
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

function hasNoticed({ vm, instance }: Sight): boolean {
  return !vm || !instance || Number(child(vm.status, "desiredGeneration")) >= (vm.metadata.generation ?? 0);
}

function isOnItsWay({ vm, instance }: Sight): boolean {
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
