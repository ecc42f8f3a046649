// One Template's rollout: the canary, and then the running VMs in batches beside the others at full speed.
import { describeError } from "../../platform/errors.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { KubeError } from "../../platform/kube/transport.ts";
import { cancelled } from "../../platform/pulumi/stopping.ts";
import { count } from "../../platform/text.ts";
import type { VmPlan } from "../plan/one-vm/planner.ts";
import { hasUnfinishedChange, restartMark, shouldWaitForReady } from "../plan/one-vm/restarts.ts";
import type { RolloutSpec } from "../plan/rollout-spec.ts";
import { INSTANCES, VMS } from "../vm/kinds.ts";
import { isRunning } from "../vm/status.ts";
import { EventRecorder } from "./events.ts";
import { PinReleaser } from "./pin-releaser.ts";
import type { Scheduler } from "./scheduler.ts";
import { GuestError, VmWaiter } from "./wait-for-vm.ts";
import { Writer, type Written } from "./writer.ts";

const PROGRESS_EVERY_MS = 5000;
const MAX_NAMED_FAILURES = 50;

export interface RolloutResult {
  updated: number;
  awaitingRestart: number;
  /** Which VMs failed and why, if any did. */
  error?: string;
}

/** `log` gets the lines of progress. */
export function rollOut(
  scheduler: Scheduler,
  spec: RolloutSpec,
  log: (line: string) => void,
): Promise<RolloutResult> {
  return new Rollout(scheduler, spec, log).run();
}

/** A write that does not disrupt a guest, with its plan if that has been made already. */
interface HarmlessWrite {
  vm: KubeObject;
  plan?: VmPlan;
}

class Rollout {
  readonly #scheduler: Scheduler;
  readonly #spec: RolloutSpec;
  readonly #writer: Writer;
  readonly #events: EventRecorder;
  readonly #pins: PinReleaser;
  /** The VMs that were given a `revisionName`, which is still to be removed. */
  readonly #moved = new Set<string>();
  readonly #log: (line: string) => void;
  readonly #failures: string[] = [];
  readonly #awaiting = new Set<string>();
  /** The VMs with work that is left for the next opening of the window. */
  readonly #waiting = new Set<string>();
  readonly #done = { updated: 0, recorded: 0, restarted: 0 };
  /** For each VM that was not tried, the reason. */
  readonly #untouched: string[] = [];
  #verified = 0;
  #canaryFailed = false;
  #reportedAt = Date.now();

  constructor(scheduler: Scheduler, spec: RolloutSpec, log: (line: string) => void) {
    this.#log = log;
    this.#scheduler = scheduler;
    this.#spec = spec;
    this.#writer = new Writer(scheduler, spec);
    this.#pins = new PinReleaser(scheduler.api, spec.rollout.timeoutSeconds);
    this.#events = new EventRecorder(scheduler.api, spec.key);
  }

  async run(): Promise<RolloutResult> {
    const { disruptive, harmless } = await this.#sort();
    const { canary } = this.#spec.rollout;
    // A canary that is refused or deleted has not tested the change, so the next VM takes its place.
    while (this.#verified < canary && disruptive.length > 0 && !this.#stopped) {
      await this.#inBatches(disruptive.splice(0, canary - this.#verified), "canary");
    }
    // VMs that were started after the listing, and so need a batch after all.
    const late: KubeObject[] = [];
    await Promise.all([
      this.#inBatches(disruptive, "batch"),
      this.#scheduler.writeLimit.map(harmless, async ({ vm, plan: made }) => {
        const plan = made ?? (await this.#plan(vm));
        if (!plan?.patch) return;
        await this.#attempt(vm, async () => {
          if ((await this.#write(vm, plan, false)) === "disruptive") late.push(vm);
        });
      }),
    ]);
    await this.#inBatches(late, "batch");
    return this.#result();
  }

  async #sort(): Promise<{ disruptive: KubeObject[]; harmless: HarmlessWrite[] }> {
    const disruptive: KubeObject[] = [];
    const harmless: HarmlessWrite[] = [];
    const vms = this.#scheduler.candidatesFor(this.#spec);
    // No change disrupts a stopped VM. Its merge is put off, so that it overlaps the wait for other writes.
    const { stopped = [], running = [] } = Object.groupBy(vms, (vm) =>
      isRunning(vm) || restartMark(vm) ? "running" : "stopped",
    );
    const plans = await this.#scheduler.writeLimit.map(running, (vm) => this.#plan(vm));
    for (const [index, vm] of running.entries()) {
      const plan = plans[index];
      if (!plan) continue;
      if (plan.whenOpen) this.#waiting.add(keyOf(vm.metadata));
      if (plan.restart.awaited) this.#awaiting.add(keyOf(vm.metadata));
      const unfinished =
        restartMark(vm)?.state === "stuck" || (plan.restart.resumes && hasUnfinishedChange(vm));
      if (unfinished || this.#writer.isDisruptive(vm, plan)) disruptive.push(vm);
      else if (plan.patch) harmless.push({ vm, plan });
    }
    // A VM that did not come back last time goes first, so that a rerun does not break further ones.
    const rank = (vm: KubeObject) => (hasUnfinishedChange(vm) ? 0 : shouldWaitForReady(vm) ? 1 : 2);
    return {
      disruptive: disruptive.sort((a, b) => rank(a) - rank(b)),
      harmless: [...harmless, ...stopped.map((vm) => ({ vm }))],
    };
  }

  /** A plan reads the VM's instance, and a failure of that is this VM's alone. */
  async #plan(vm: KubeObject): Promise<VmPlan | undefined> {
    try {
      return await this.#writer.plan(vm);
    } catch (error) {
      await this.#attempt(vm, () => Promise.reject(error));
      return undefined;
    }
  }

  async #inBatches(vms: KubeObject[], stage: "canary" | "batch"): Promise<void> {
    const { batchSize } = this.#spec.rollout;
    const earlierFailures = this.#failures.length;
    for (let start = 0; start < vms.length; start += batchSize) {
      const batch = vms.slice(start, start + batchSize);
      await this.#scheduler.batchLimit(async () => {
        const names = batch.map(({ metadata }) => keyOf(metadata)).join(", ");
        if (!this.#stopped && !this.#writer.windowEnd.hasPassed)
          this.#report(
            `${stage === "canary" ? stage : `batch ${start / batchSize + 1} of ${Math.ceil(vms.length / batchSize)}`}: ${names}`,
          );
        const announce = () => this.#report(`cancelled: no further VM is begun. Still finishing ${names}`);
        cancelled.addEventListener("abort", announce);
        await Promise.all(batch.map((vm) => this.#attempt(vm, () => this.#writeAndWait(vm, stage))));
        cancelled.removeEventListener("abort", announce);
      });
    }
    if (this.#failures.length > earlierFailures)
      this.#report(`${stage}: ${count(this.#failures.length - earlierFailures, "VM")} failed`);
  }

  async #writeAndWait(listed: KubeObject, stage: "canary" | "batch"): Promise<void> {
    // The listing may be hours old by now.
    const { api } = this.#scheduler;
    const vm = await api.get(VMS, listed.metadata);
    const plan = vm && (await this.#writer.plan(vm, { fresh: true }));
    if (!vm || !plan) return;
    const instance = await api.get(INSTANCES, vm.metadata);
    const written = await this.#write(vm, plan, true);
    // After a conflict, it is another plan that was written. If none was, the VM may lack a revert.
    const made = typeof written === "string" ? plan : written;
    const waits = made.whenOpen !== undefined || (written === "nothing" && this.#writer.isTooLate(vm, plan));
    if (waits) this.#waiting.add(keyOf(vm.metadata));
    if (waits && !hasUnfinishedChange(vm)) return;
    if (written === "nothing" && plan.patch && !hasUnfinishedChange(vm)) return;
    try {
      const mayRestart = this.#writer.mayRestart(vm, made) && (written !== "nothing" || !plan.patch);
      const { timeoutSeconds } = this.#spec.rollout;
      const { windowEnd } = this.#writer;
      const options = { vm, instance, plan: made, mayRestart, windowEnd, timeoutSeconds };
      const result = await new VmWaiter(api, options).wait();
      if (result === "awaitingRestart" && mayRestart && windowEnd.hasPassed) this.#missedRestart(vm, made);
      if (written !== "nothing" || result === "restarted") this.#verified++;
      if (result === "restarted") this.#done.restarted++;
      if (result === "awaitingRestart") this.#awaiting.add(keyOf(vm.metadata));
      else this.#awaiting.delete(keyOf(vm.metadata));
    } catch (error) {
      // Any error while waiting counts, such as a missing right: the next VM would meet it too.
      this.#scheduler.countFailure();
      this.#canaryFailed ||= stage === "canary" && error instanceof GuestError;
      throw error;
    }
  }

  #missedRestart({ metadata }: KubeObject, { impact }: VmPlan): void {
    this.#waiting.add(keyOf(metadata));
    if (impact.restart !== "urgent") return;
    this.#report(
      `rollout.window closed before ${keyOf(metadata)} could be restarted. It cannot migrate, so KubeVirt might evict it for its hotplug; restart it when you can`,
    );
  }

  async #write(vm: KubeObject, plan: VmPlan, inBatch: boolean): Promise<Written> {
    const written = await this.#writer.write(vm, plan, inBatch);
    this.#scheduler.serverErrors.count(200, vm.metadata.namespace);
    if (typeof written === "string") return written;
    this.#done[written.action === "update" ? "updated" : "recorded"]++;
    if (written.revisions) this.#moved.add(keyOf(vm.metadata));
    if (written.restart.due) this.#awaiting.add(keyOf(vm.metadata));
    if (written.action === "update") await this.#events.record(vm, written.changes);
    if (Date.now() - this.#reportedAt > PROGRESS_EVERY_MS) this.#report(`${this.#summary()} so far`);
    return written;
  }

  /** One VM's failure is noted by name, and the others go on. */
  async #attempt(vm: KubeObject, work: () => Promise<void>): Promise<void> {
    const stopped = this.#stopped ?? this.#scheduler.serverErrors.whyStopped(vm.metadata.namespace);
    if (stopped) return void this.#untouched.push(stopped);
    try {
      await work().finally(() => this.#moved.delete(keyOf(vm.metadata)) && this.#pins.release(vm.metadata));
    } catch (error) {
      if (error instanceof KubeError) this.#scheduler.serverErrors.count(error.status, vm.metadata.namespace);
      this.#failures.push(`${keyOf(vm.metadata)}: ${describeError(error)}`);
    }
  }

  get #stopped(): string | undefined {
    const { stopped, serverErrors } = this.#scheduler;
    return this.#canaryFailed ? "the canary failed" : (stopped ?? serverErrors.whyStopped());
  }

  #result(): RolloutResult {
    if (this.#pins.unreleased > 0)
      this.#report(
        `KubeVirt has yet to take over the new revisions of ${count(this.#pins.unreleased, "VM")}. The next run removes revisionName from their specs`,
      );
    if (this.#events.error) this.#report(`some VMs got no Event: ${this.#events.error}`);
    if (this.#waiting.size > 0 && this.#spec.windowCloses)
      this.#report(
        `rollout.window ${this.#writer.windowEnd.hasPassed ? "has closed" : "is about to close"}. A run in its next opening goes on from here`,
      );
    this.#report(this.#summary());
    const result = { updated: this.#done.updated, awaitingRestart: this.#awaiting.size };
    if (this.#failures.length + this.#untouched.length === 0) return result;
    const unnamed = this.#failures.length - MAX_NAMED_FAILURES;
    const outcome = this.#failures.length > 0 ? `${count(this.#failures.length, "VM")} failed` : "stopped";
    const lines = [
      `${this.#spec.key}: ${outcome}.`,
      ...this.#failures
        .sort()
        .slice(0, MAX_NAMED_FAILURES)
        .map((failure) => `  ${failure}`),
      ...(unnamed > 0 ? [`  and ${unnamed} more`] : []),
      ...[...Map.groupBy(this.#untouched, (reason) => reason)].map(
        ([reason, { length }]) => `${count(length, "VM")} left untouched, because ${reason}.`,
      ),
    ];
    return { ...result, error: lines.join("\n") };
  }

  #summary(): string {
    const { updated, recorded, restarted } = this.#done;
    const extras: [number, string][] = [
      [recorded, "given only a base"],
      [restarted, "restarted"],
      [this.#awaiting.size, "awaiting restart"],
      [this.#waiting.size, "waiting for the window"],
    ];
    return [
      `${count(updated, "VM")} updated`,
      ...extras.flatMap(([n, what]) => (n > 0 ? [`${n} ${what}`] : [])),
    ].join(", ");
  }

  #report(line: string): void {
    this.#reportedAt = Date.now();
    this.#log(`${this.#spec.key}: ${line}`);
  }
}
