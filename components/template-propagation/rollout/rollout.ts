// One Template's rollout: the canaries, and then the running VMs in batches beside the others at full speed.
import { describeError } from "../../platform/errors.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { KubeError } from "../../platform/kube/transport.ts";
import { cancelled } from "../../platform/pulumi/stopping.ts";
import { PROGRESS_MARK } from "../../platform/run-report.ts";
import { count, figures } from "../../platform/text.ts";
import type { RolloutTrace } from "../plan/failures/record.ts";
import { hasUnfinishedChange, restartMark } from "../plan/one-vm/restarts.ts";
import type { VmPlan } from "../plan/one-vm/vm-plan.ts";
import { type Turn, turnOf } from "../plan/order/batches.ts";
import type { RolloutReport } from "../plan/outcomes.ts";
import type { RolloutSpec } from "../plan/rollout-spec.ts";
import { UNDO_ANNOTATION } from "../vm/annotations.ts";
import { isApplied } from "../vm/change.ts";
import { type Reason, sentenceOf, told } from "../vm/reasons/reasons.ts";
import { isRunning } from "../vm/status.ts";
import type { QueuedTurn } from "./dispatcher.ts";
import { EventRecorder } from "./events.ts";
import { takeTurn, type TurnContext } from "./guest/turn.ts";
import { Journal } from "./journal.ts";
import { PinReleaser } from "./pin-releaser.ts";
import type { Scheduler } from "./scheduler.ts";
import { Writer, type Written } from "./writer.ts";

const PROGRESS_EVERY_MS = 5000;
const MAX_NAMED = 50;

export interface RolloutResult extends RolloutTrace {
  updated: number;
  awaitingRestart: number;
  report: RolloutReport;
  /** Which VMs failed and why, if any did. */
  error?: string | undefined;
}

/** A write that does not disrupt a guest, with its plan if that has been made already. */
interface HarmlessWrite {
  vm: KubeObject;
  plan?: VmPlan;
}

export class Rollout implements TurnContext {
  readonly scheduler: Scheduler;
  readonly spec: RolloutSpec;
  readonly writer: Writer;
  readonly journal = new Journal();
  readonly events: EventRecorder;
  readonly #pins: PinReleaser;
  /** The VMs that were given a `revisionName`, which is still to be removed. */
  readonly #moved = new Set<string>();
  readonly #log: (line: string) => void;
  /** By name, what went wrong besides a guest that did not come back. */
  readonly #errors = new Map<string, string>();
  readonly #awaiting = new Map<string, KubeObject>();
  /** The VMs with work that is left to a later run. */
  readonly #waiting = new Map<string, { vm: KubeObject; reason: Reason }>();
  #recorded = 0;
  #reportedAt = Date.now();

  /** `log` gets the lines of progress. */
  constructor(scheduler: Scheduler, spec: RolloutSpec, log: (line: string) => void) {
    this.#log = log;
    this.scheduler = scheduler;
    this.spec = spec;
    this.writer = new Writer(scheduler, spec);
    this.#pins = new PinReleaser(scheduler.api, spec.rollout.timeoutSeconds);
    this.events = new EventRecorder(scheduler.api, spec.key, spec.message);
  }

  async run(): Promise<RolloutResult> {
    const { dispatcher, pace } = this.scheduler;
    const { turns, harmless } = await this.#sort();
    const { tested, done } = dispatcher.submit(turns);
    await tested;
    // VMs that were started after the listing, and so need a turn after all.
    const late: QueuedTurn[] = [];
    await pace.limit.map(harmless, async ({ vm, plan: made }) => {
      const plan = made ?? (await this.#plan(vm));
      if (!plan?.patch) return;
      await this.#attempt(vm, this.#whyStopped(vm, plan), async () => {
        const began = performance.now();
        const written = await this.#note(vm, this.writer.write(vm, plan));
        if (typeof written !== "string") pace.observe(performance.now() - began);
        if (written !== "disruptive") return;
        const ids = (plan.tried ?? []).map(({ id }) => id);
        const turn: Turn = {
          vm: keyOf(vm.metadata),
          ids,
          standing: "notReady",
          restarts: false,
          isBlind: true,
        };
        late.push(this.#queued(vm, plan, turn));
      });
    });
    await Promise.all([done, dispatcher.submit(late).done]);
    return this.#result();
  }

  write(vm: KubeObject, plan: VmPlan, instance: KubeObject | undefined): Promise<Written> {
    return this.#note(vm, this.writer.write(vm, plan, { instance }));
  }

  moved({ metadata }: KubeObject): void {
    this.#moved.add(keyOf(metadata));
  }

  report(line: string): void {
    this.#reportedAt = Date.now();
    this.#log(`${this.spec.key}: ${line}`);
  }

  progress(line: string): void {
    this.#reportedAt = Date.now();
    this.#log(`${PROGRESS_MARK}${this.spec.key}: ${line}`);
  }

  async #sort(): Promise<{ turns: QueuedTurn[]; harmless: HarmlessWrite[] }> {
    const turns: QueuedTurn[] = [];
    const harmless: HarmlessWrite[] = [];
    // No change disrupts a stopped VM. Its merge is put off, so that it overlaps the wait for other writes.
    const { stopped = [], running = [] } = Object.groupBy(this.scheduler.candidatesFor(this.spec), (vm) =>
      isRunning(vm) || restartMark(vm) || vm.metadata.annotations?.[UNDO_ANNOTATION] ? "running" : "stopped",
    );
    const plans = await this.scheduler.pace.limit.map(running, (vm) => this.#plan(vm));
    for (const [index, vm] of running.entries()) {
      const plan = plans[index];
      if (!plan) continue;
      if (plan.whenOpen) this.#wait(vm, { kind: "windowClosed" });
      if (plan.restart.awaited) this.#awaiting.set(keyOf(vm.metadata), vm);
      const turn = turnOf(vm, plan, this.writer.mayRestart(vm, plan));
      if (turn) turns.push(this.#queued(vm, plan, turn));
      else if (plan.patch) harmless.push({ vm, plan });
    }
    return { turns, harmless: [...harmless, ...stopped.map((vm) => ({ vm }))] };
  }

  /** A plan reads the VM's instance, and a failure of that is this VM's alone. */
  async #plan(vm: KubeObject): Promise<VmPlan | undefined> {
    try {
      return await this.writer.plan(vm);
    } catch (error) {
      await this.#attempt(vm, this.#whyStopped(vm), () => Promise.reject(error));
      return undefined;
    }
  }

  #queued(vm: KubeObject, plan: VmPlan, turn: Turn): QueuedTurn {
    // A guest that is down is brought back, whatever else has failed.
    const onlyRecovers = plan.unsettled || (hasUnfinishedChange(vm) && !plan.patch && !turn.restarts);
    const whyStopped = () => (onlyRecovers && !cancelled.aborted ? undefined : this.#whyStopped(vm, plan));
    const windowEnd = this.writer.windowOf(plan);
    return {
      ...turn,
      isOver: () => whyStopped() !== undefined || (windowEnd.hasPassed && turn.standing !== "unfinished"),
      take: async (isCanary) => {
        let survived: string[] = [];
        await this.#attempt(vm, whyStopped(), async () => {
          const result = await takeTurn(this, vm, isCanary);
          survived = result.survived ?? [];
          if (result.waits) this.#wait(vm, result.waits);
          if (result.awaitsRestart) this.#awaiting.set(turn.vm, vm);
          else if (result.awaitsRestart === false) this.#awaiting.delete(turn.vm);
        });
        return survived;
      },
      wait: (reason) => this.#wait(vm, reason),
      fail: (error) => this.#fail(vm, error),
      report: (line) => this.report(line),
      progress: (line) => this.progress(line),
    };
  }

  async #note(vm: KubeObject, writing: Promise<Written>): Promise<Written> {
    const written = await writing;
    this.scheduler.serverErrors.count(200, vm.metadata.namespace);
    if (typeof written === "string") return written;
    if (written.revisions) this.moved(vm);
    if (written.restart.due) this.#awaiting.set(keyOf(vm.metadata), vm);
    if (written.action === "update") {
      const changes = written.changes.filter(isApplied).map(({ id, path }) => ({ id, path }));
      this.journal.add(vm, { action: "written", changes });
      this.events.written(vm, written.changes);
    } else this.#recorded++;
    if (Date.now() - this.#reportedAt > PROGRESS_EVERY_MS) this.progress(`${this.#summary()} so far`);
    return written;
  }

  #wait(vm: KubeObject, reason: Reason): void {
    this.#waiting.set(keyOf(vm.metadata), { vm, reason });
  }

  /** One VM's failure is noted by name, and the others go on. */
  async #attempt(vm: KubeObject, stopped: string | undefined, work: () => Promise<void>): Promise<void> {
    if (stopped) return this.#wait(vm, { kind: "rolloutStopped", because: stopped });
    try {
      await work().finally(() => this.#moved.delete(keyOf(vm.metadata)) && this.#pins.release(vm.metadata));
    } catch (error) {
      this.#fail(vm, error);
    }
    await this.events.sent(vm);
  }

  #fail(vm: KubeObject, error: unknown): void {
    if (error instanceof KubeError) this.scheduler.serverErrors.count(error.status, vm.metadata.namespace);
    const detail = describeError(error);
    this.#errors.set(keyOf(vm.metadata), detail);
    this.journal.add(vm, { action: "failed", ...told({ kind: "requestFailed", detail }) });
  }

  #whyStopped({ metadata }: KubeObject, plan?: VmPlan): string | undefined {
    const { serverErrors } = this.scheduler;
    return (
      this.scheduler.whyStopped(this.spec.key, plan?.tried ?? []) ??
      serverErrors.whyStopped(metadata.namespace)
    );
  }

  #result(): RolloutResult {
    if (this.#pins.unreleased > 0)
      this.report(
        `KubeVirt has yet to take over the new revisions of ${count(this.#pins.unreleased, "VM")}. The next run removes revisionName from their specs`,
      );
    if (this.events.error) this.report(`some VMs got no Event: ${this.events.error}`);
    if (this.#waitingFor("windowClosed") > 0) {
      for (const window of this.writer.closingWindows)
        this.report(
          `${window.name} ${window.hasPassed ? "has closed" : "is about to close"}. A run in its next opening goes on from here`,
        );
    }
    const named = [...this.#waiting].filter(
      ([, { reason }]) => !["windowClosed", "rolloutStopped"].includes(reason.kind),
    );
    for (const [name, { reason }] of named.slice(0, MAX_NAMED))
      this.report(`${name} waits for a later run: ${sentenceOf(reason)}`);
    this.progress(this.#summary());

    const { journal, spec } = this;
    for (const { vm, reason } of this.#waiting.values()) journal.waits(vm, reason);
    for (const [name, vm] of this.#awaiting)
      if (!this.#waiting.has(name)) journal.waits(vm, { kind: "awaitsRestart" });
    return {
      updated: journal.count("written"),
      awaitingRestart: this.#awaiting.size,
      lastChangeAt: journal.lastChangeAt,
      failed: [...journal.failures.values()],
      error: this.#errorText(),
      report: {
        format: 1,
        component: "Rollout",
        name: spec.component,
        template: spec.key,
        startedAt: journal.startedAt,
        finishedAt: new Date().toISOString(),
        vms: journal.outcomes,
        recorded: this.#recorded,
      },
    };
  }

  #errorText(): string | undefined {
    const { failures } = this.journal;
    const news = [...failures.values()].flatMap((failure) =>
      this.writer.failures.isKnown(failure) && failure.rollback.kind === "rolledBack" ? [] : [failure.vm],
    );
    const failed = [...new Set([...news, ...this.#errors.keys()])].sort().map((name) => {
      const { reason, rollback } = failures.get(name) ?? {};
      return `  ${name}: ${[reason, rollback?.reason, this.#errors.get(name)].filter(Boolean).join("; ")}`;
    });
    const untried = [...this.#waiting.values()].flatMap(({ reason }) =>
      reason.kind === "rolloutStopped" ? [reason.because] : [],
    );
    if (failed.length + untried.length === 0) return undefined;
    return [
      `${this.spec.key}: ${failed.length > 0 ? `${count(failed.length, "VM")} failed` : "stopped"}.`,
      ...failed.slice(0, MAX_NAMED),
      ...(failed.length > MAX_NAMED ? [`  and ${failed.length - MAX_NAMED} more`] : []),
      ...[...Map.groupBy(untried, (reason) => reason)].map(
        ([reason, { length }]) => `${count(length, "VM")} still waiting, because ${reason}.`,
      ),
    ].join("\n");
  }

  #waitingFor(...kinds: Reason["kind"][]): number {
    return [...this.#waiting.values()].filter(({ reason }) => kinds.includes(reason.kind)).length;
  }

  #summary(): string {
    const deeds: [number, string][] = [
      [this.journal.count("written"), "written"],
      [this.journal.count("restarted"), "restarted"],
      [this.journal.count("rolledBack"), "rolled back"],
      [this.#awaiting.size, "awaiting restart"],
      [this.#waitingFor("windowClosed"), "waiting for the window"],
      [this.#waiting.size - this.#waitingFor("windowClosed", "rolloutStopped"), "waiting for a later run"],
    ];
    const parts = [...figures("VM", deeds), ...figures("base", [[this.#recorded, "recorded"]])];
    return parts.join(", ") || "no VM was changed";
  }
}
