// One Template's rollout: the canary, and then the running VMs in batches beside the others at full speed.
import { describeError } from "../../platform/errors.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { KubeError } from "../../platform/kube/transport.ts";
import { progress } from "../../platform/pulumi/define-provider.ts";
import { count } from "../../platform/text.ts";
import type { VmPlan } from "../plan/planner.ts";
import { RESUME_ID } from "../plan/vm-groups.ts";
import { awaitsRestart, isRunning, isUnsettled, isWitness, restartMark } from "../plan/vm-state.ts";
import { VMS } from "../kinds.ts";
import { Guest, GuestFailure } from "./wait-for-vm.ts";
import type { Order } from "./rollout-spec.ts";
import type { RolloutResult } from "../resources/rollout-provider.ts";
import { Scheduler } from "./scheduler.ts";
import { Writer, type Written } from "./writer.ts";

const PROGRESS_EVERY_MS = 5000;
const MAX_NAMED_FAILURES = 50;

export async function rollOut(order: Order): Promise<RolloutResult> {
  return new Rollout(await Scheduler.for(order), order).run();
}

/** A VM that needs no care, with its plan if sorting has made one already. */
interface QuickWrite {
  vm: KubeObject;
  plan?: VmPlan;
}

class Rollout {
  readonly #scheduler: Scheduler;
  readonly #order: Order;
  readonly #writer: Writer;
  readonly #failures: string[] = [];
  readonly #awaiting = new Set<string>();
  readonly #done = { updated: 0, recorded: 0, restarted: 0 };
  #untouched = 0;
  #seenThrough = 0;
  #canaryFailed = false;
  #eventFault: string | undefined;
  #reportedAt = Date.now();

  constructor(scheduler: Scheduler, order: Order) {
    this.#scheduler = scheduler;
    this.#order = order;
    this.#writer = new Writer(scheduler.api, order);
  }

  async run(): Promise<RolloutResult> {
    const { careful, quick } = this.#sort();
    const { canary } = this.#order.rollout;
    // A VM that is refused, or gone, has shown nothing, so the next one takes its place.
    while (this.#seenThrough < canary && careful.length > 0 && !this.#stopped) {
      await this.#inBatches(careful.splice(0, canary - this.#seenThrough), "canary");
    }
    const late: KubeObject[] = [];
    await Promise.all([
      this.#inBatches(careful, "batch"),
      this.#scheduler.quickly.map(quick, async ({ vm, plan = this.#writer.plan(vm) }) => {
        if (!plan?.patch) return;
        await this.#attempt(vm, async () => {
          if ((await this.#write(vm, plan, false)) === "careful") late.push(vm);
        });
      }),
    ]);
    await this.#inBatches(late, "batch");
    return this.#conclude();
  }

  #sort(): { careful: KubeObject[]; quick: QuickWrite[] } {
    const careful: KubeObject[] = [];
    const quick: QuickWrite[] = [];
    const resumes = this.#order.changeIds.includes(RESUME_ID);
    for (const vm of this.#scheduler.candidatesFor(this.#order.source.key)) {
      // No change disturbs a stopped VM, so its merge can wait until the server is busy with other writes.
      if (!isRunning(vm) && !restartMark(vm)) {
        quick.push({ vm });
        continue;
      }
      const plan = this.#writer.plan(vm);
      if (!plan) continue;
      if (awaitsRestart(vm)) this.#awaiting.add(keyOf(vm.metadata));
      const unfinished = restartMark(vm)?.state === "stuck" || (resumes && awaitsRestart(vm));
      if (unfinished || this.#writer.needsCare(plan)) careful.push(vm);
      else if (plan.patch) quick.push({ vm, plan });
    }
    // A VM that did not come back last time goes first, so that a rerun does not break further ones.
    const rank = (vm: KubeObject) => (isUnsettled(vm) ? 0 : isWitness(vm) ? 1 : 2);
    return { careful: careful.sort((a, b) => rank(a) - rank(b)), quick };
  }

  async #inBatches(vms: KubeObject[], stage: "canary" | "batch"): Promise<void> {
    const { batchSize } = this.#order.rollout;
    const earlierFailures = this.#failures.length;
    for (let start = 0; start < vms.length; start += batchSize) {
      const batch = vms.slice(start, start + batchSize);
      await this.#scheduler.inTurn(async () => {
        const names = batch.map(({ metadata }) => keyOf(metadata)).join(", ");
        if (!this.#stopped)
          this.#say(
            `${stage === "canary" ? stage : `batch ${start / batchSize + 1} of ${Math.ceil(vms.length / batchSize)}`}: ${names}`,
          );
        await Promise.all(batch.map((vm) => this.#attempt(vm, () => this.#disturb(vm, stage))));
      });
    }
    if (this.#failures.length > earlierFailures)
      this.#say(`${stage}: ${count(this.#failures.length - earlierFailures, "VM")} failed`);
  }

  async #disturb(listed: KubeObject, stage: "canary" | "batch"): Promise<void> {
    // The listing may be hours old by now.
    const vm = await this.#scheduler.api.get(VMS, listed.metadata);
    const plan = vm && this.#writer.plan(vm);
    if (!vm || !plan) return;
    const written = await this.#write(vm, plan, true);
    try {
      const settled = await new Guest(this.#scheduler.api, vm, this.#order.rollout).settle();
      if (written !== "nothing" || settled === "restarted") this.#seenThrough++;
      if (settled === "restarted") this.#done.restarted++;
      if (settled === "awaitingRestart") this.#awaiting.add(keyOf(vm.metadata));
      else this.#awaiting.delete(keyOf(vm.metadata));
    } catch (error) {
      // Whatever kept this guest from being seen through would keep the next one too.
      this.#scheduler.countFailure();
      this.#canaryFailed ||= stage === "canary" && error instanceof GuestFailure;
      throw error;
    }
  }

  async #write(vm: KubeObject, plan: VmPlan, inBatch: boolean): Promise<Written> {
    const written = await this.#writer.write(vm, plan, inBatch);
    this.#scheduler.countAnswer(200);
    if (typeof written === "string") return written;
    this.#done[written.action === "update" ? "updated" : "recorded"]++;
    if (written.needsRestart) this.#awaiting.add(keyOf(vm.metadata));
    if (written.action === "update" && this.#order.events)
      this.#eventFault ??= await this.#writer.announce(vm, written);
    if (Date.now() - this.#reportedAt > PROGRESS_EVERY_MS) this.#say(`${this.#summary()} so far`);
    return written;
  }

  /** One VM's failure is noted by name, and the others go on. */
  async #attempt(vm: KubeObject, work: () => Promise<void>): Promise<void> {
    if (this.#stopped) return void this.#untouched++;
    try {
      await work();
    } catch (error) {
      if (error instanceof KubeError) this.#scheduler.countAnswer(error.status);
      this.#failures.push(`${keyOf(vm.metadata)}: ${describeError(error)}`);
    }
  }

  get #stopped(): string | undefined {
    return this.#canaryFailed ? "the canary failed" : this.#scheduler.stopped;
  }

  #conclude(): RolloutResult {
    if (this.#eventFault) this.#say(`some VMs got no Event: ${this.#eventFault}`);
    this.#say(this.#summary());
    const result = { updated: this.#done.updated, awaitingRestart: this.#awaiting.size, failure: null };
    if (this.#failures.length + this.#untouched === 0) return result;
    const unnamed = this.#failures.length - MAX_NAMED_FAILURES;
    const lines = [
      `${this.#order.source.key}: ${count(this.#failures.length, "VM")} failed.`,
      ...this.#failures
        .sort()
        .slice(0, MAX_NAMED_FAILURES)
        .map((failure) => `  ${failure}`),
      ...(unnamed > 0 ? [`  and ${unnamed} more`] : []),
      ...(this.#untouched > 0
        ? [`${count(this.#untouched, "VM")} left untouched, because ${this.#stopped}.`]
        : []),
    ];
    return { ...result, failure: { message: lines.join("\n"), at: Date.now() } };
  }

  #summary(): string {
    const { updated, recorded, restarted } = this.#done;
    const extras: [number, string][] = [
      [recorded, "given only a base"],
      [restarted, "restarted"],
      [this.#awaiting.size, "awaiting restart"],
    ];
    return [
      `${count(updated, "VM")} updated`,
      ...extras.flatMap(([n, what]) => (n > 0 ? [`${n} ${what}`] : [])),
    ].join(", ");
  }

  #say(line: string): void {
    this.#reportedAt = Date.now();
    progress(`${this.#order.source.key}: ${line}`);
  }
}
