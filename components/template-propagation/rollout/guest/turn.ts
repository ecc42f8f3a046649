// One running VM's turn: the write, the wait until its guest is well, and the rollback if it is not.
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import type { FailedGuest, Undo } from "../../plan/failures/undo.ts";
import { hasUnfinishedChange } from "../../plan/one-vm/restarts.ts";
import type { VmPlan } from "../../plan/one-vm/vm-plan.ts";
import type { Failure } from "../../plan/outcomes.ts";
import type { RolloutSpec } from "../../plan/rollout-spec.ts";
import { INSTANCES, VMS } from "../../vm/kinds.ts";
import { type Reason, told } from "../../vm/reasons/reasons.ts";
import { extendChangeRecord, RESTART_ENTRY } from "../change-record.ts";
import type { EventRecorder } from "../events.ts";
import type { Journal } from "../journal.ts";
import type { Scheduler } from "../scheduler.ts";
import { GuestError, VmWaiter, type WaitResult } from "../wait-for-vm.ts";
import type { Writer, Written } from "../writer.ts";
import { whyBusy } from "./busy.ts";
import { Rollback } from "./rollback.ts";

/** What a turn has of its rollout. */
export interface TurnContext {
  scheduler: Scheduler;
  spec: RolloutSpec;
  writer: Writer;
  journal: Journal;
  events: EventRecorder;
  /** Writes the plan, and notes that it has. */
  write(vm: KubeObject, plan: VmPlan, instance: KubeObject | undefined): Promise<Written>;
  /** Notes that the VM has been given a `revisionName`. */
  moved(vm: KubeObject): void;
  report(line: string): void;
  /** For a line that the run's last words make needless. */
  progress(line: string): void;
}

export interface TurnResult {
  /** The ids of the changes that the guest is healthy with. */
  survived?: string[];
  /** Whether the guest lacks a change until it restarts, if the turn has shown that. */
  awaitsRestart?: boolean;
  /** Why its change or its restart is left to a later run. */
  waits?: Reason | undefined;
}

/** A guest's failure is not thrown. It is in the journal. */
export async function takeTurn(
  context: TurnContext,
  listed: KubeObject,
  isCanary: boolean,
): Promise<TurnResult> {
  const { scheduler, spec, writer } = context;
  // The listing may be hours old by now.
  const vm = await scheduler.api.get(VMS, listed.metadata);
  if (!vm) return {};
  const [instance, queued] = await Promise.all([
    scheduler.api.get(INSTANCES, vm.metadata),
    writer.isNamedForRestart(vm) && !hasUnfinishedChange(vm) ? scheduler.queuedWork.whyBusy(vm) : undefined,
  ]);
  const plan = await writer.plan(vm, { fresh: true, instance });
  if (!plan) return { waits: whyBusy({ vm, instance }) };
  if (plan.unsettled && plan.undo) return recover(context, vm, plan.undo, plan.unsettled, true);
  if (writer.mayRestart(vm, plan) && !hasUnfinishedChange(vm)) {
    const waits = whyBusy({ vm, instance }) ?? queued;
    if (waits) return { waits };
  }

  const written = await context.write(vm, plan, instance);
  // After a conflict, it is another plan that was written. If none was, the VM may lack a revert.
  const made = typeof written === "string" ? plan : written;
  const isLate = made.whenOpen !== undefined || (written === "nothing" && writer.isTooLate(vm, plan));
  if (isLate && !hasUnfinishedChange(vm)) return { waits: { kind: "windowClosed" } };
  if (written === "nothing" && plan.patch && !hasUnfinishedChange(vm)) return {};

  const undo =
    (typeof written !== "string" && written.undo) ||
    writer.failures.undoFor(vm, { ...made, patch: {} }, instance);
  const mayRestart = writer.mayRestart(vm, made) && (written !== "nothing" || !plan.patch);
  const windowEnd = writer.windowOf(made);
  const waiter = new VmWaiter(scheduler.api, {
    vm,
    instance,
    plan: made,
    mayRestart,
    windowEnd,
    timeoutSeconds: spec.rollout.timeoutSeconds,
    signs: undo.signs,
    soakSeconds: isCanary ? spec.rollout.soakSeconds : 0,
    whileOpen: (current) => scheduler.undoStore.annotation(current, undo),
    afterRestart: (current) => extendChangeRecord(current, spec, [RESTART_ENTRY]),
    onRestart: () => noteRestart(context, vm),
    onSoak: (seconds) =>
      context.progress(`${keyOf(vm.metadata)} is healthy, and must stay so for ${seconds} s`),
  });
  let result: WaitResult;
  try {
    result = await waiter.wait();
  } catch (error) {
    if (error instanceof GuestError) {
      const failure = failureOf(context, vm, made, error, isCanary);
      const failed = { failure, restarted: waiter.hasRestarted, gainedState: false };
      return recover(context, vm, undo, failed, false);
    }
    // Any error while waiting counts, such as a missing right: the next VM would meet it too.
    scheduler.countError();
    throw error;
  }
  const awaitsRestart = result === "awaitingRestart";
  const missed = awaitsRestart && mayRestart;
  if (missed && windowEnd.hasPassed && made.impact.restart === "urgent")
    context.report(
      `${windowEnd.name} closed before ${keyOf(vm.metadata)} could be restarted. It cannot migrate, so KubeVirt might evict it for its hotplug; restart it when you can`,
    );
  return {
    survived: waiter.isHealthy && !missed ? (made.tried ?? []).map(({ id }) => id) : [],
    awaitsRestart,
    waits: isLate || (missed && windowEnd.hasPassed) ? { kind: "windowClosed" } : waiter.whyNotRestarted,
  };
}

function failureOf(
  { scheduler, spec }: TurnContext,
  vm: KubeObject,
  { tried = [] }: VmPlan,
  { reason }: GuestError,
  wasCanary: boolean,
): Failure {
  // A change that other guests have survived is to blame only if there is no other.
  const untested = scheduler.dispatcher.untested(tried.map(({ id }) => id));
  return {
    vm: keyOf(vm.metadata),
    template: spec.key,
    time: new Date().toISOString(),
    ...told(reason),
    changes: tried.filter(({ id }) => untested.length === 0 || untested.includes(id)),
    wasCanary: wasCanary && untested.length > 0,
    rollback: told({ kind: "rollingBack" }),
  };
}

/** `isFromEarlierRun` says that a run met this failure, and ended before it was over or before the state had it. */
async function recover(
  context: TurnContext,
  vm: KubeObject,
  undo: Undo,
  failed: FailedGuest,
  isFromEarlierRun: boolean,
): Promise<TurnResult> {
  const { scheduler, spec, writer, journal, events } = context;
  const { kind, reason, time } = failed.failure;
  // An owner cannot forge the note of a failure, but can put an old one back.
  if (!writer.failures.isKnown(failed.failure)) scheduler.countFailure(failed.failure, spec.stops);
  journal.failures.set(failed.failure.vm, failed.failure);
  journal.add(vm, { action: "failed", kind, reason }, time);
  const rollback = new Rollback(scheduler.api, spec, scheduler.undoStore, vm, undo);
  if (!isFromEarlierRun) {
    context.progress(`${failed.failure.vm} failed: ${reason}`);
    failed = await rollback.begin(failed);
    events.failed(vm, reason);
  }
  let { failure } = failed;
  if (failure.rollback.kind === "rollingBack") {
    context.progress(`rolling ${failure.vm} back`);
    if (Object.keys(undo.pins).length > 0) context.moved(vm);
    failure = await rollback.finish(failed);
    if (rollback.restarted) noteRestart(context, vm);
    events.rolledBack(vm, undo.changes);
  }
  journal.failures.set(failure.vm, failure);
  const recovered = failure.rollback.kind === "rolledBack";
  const isRolledBack = recovered || failure.rollback.kind === "notRecovered";
  journal.add(
    vm,
    isRolledBack ? { action: "rolledBack", recovered } : { action: "notRolledBack", ...failure.rollback },
  );
  return { awaitsRestart: false };
}

function noteRestart({ journal, events }: TurnContext, vm: KubeObject): void {
  journal.add(vm, { action: "restarted" });
  events.restarted(vm);
}
