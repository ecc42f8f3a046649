// What earlier failures mean for one VM's plan: a change that is stopped, a rollback to finish, or a way back.
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { type Instance, parseInstance } from "../../kubevirt/instance.ts";
import { isMetadata, type PlannedChange } from "../../vm/change.ts";
import type { Reason } from "../../vm/reasons/reasons.ts";
import { signsOf } from "../../vm/status.ts";
import { hasUnfinishedChange, NO_RESTART, restartMark } from "../one-vm/restarts.ts";
import { type VmPlan, withheld, withoutWrite } from "../one-vm/vm-plan.ts";
import type { Failure, RecordedFailure, TriedChange } from "../outcomes.ts";
import { failureId } from "./record.ts";
import { reversible } from "./rollback-patch.ts";
import { isOpen, isStillDown, type Undo, type UndoStore } from "./undo.ts";

/** What the stack's state says to one rollout. */
export interface Stops {
  /** The failures that stand, and that no policy excuses. */
  failures: RecordedFailure[];
  /** The ids of all failures that the state knows of. */
  known: string[];
  maxFailures: number;
}

export class Failures {
  readonly #key: string;
  readonly #stops: Stops;
  readonly #store: UndoStore;

  /** `key` is that of the rollout. */
  constructor(key: string, stops: Stops, store: UndoStore) {
    this.#key = key;
    this.#stops = stops;
    this.#store = store;
  }

  /** For a guest that a change took down, the instance that it last ran well as. Going back to that is no risk. */
  lastGood(vm: KubeObject): Instance | undefined {
    const undo = this.#store.read(vm);
    // Going back would make KubeVirt delete that state, so it stays held.
    if (!undo?.ranWith || !isStillDown(undo, vm) || undo.failed?.gainedState) return undefined;
    return parseInstance({ metadata: vm.metadata, spec: undo.ranWith });
  }

  /** Whether the state has this failure, or has had it. Then the state alone says what it stops. */
  isKnown(failure: Failure): boolean {
    return this.#stops.known.includes(failureId(failure));
  }

  applyTo(vm: KubeObject, plan: VmPlan): VmPlan {
    const stored = this.#store.read(vm);
    if (stored?.failed) {
      const { failure, restarted } = stored.failed;
      const isUnderWay = failure.rollback.kind === "rollingBack";
      if (isUnderWay || !this.isKnown(failure)) {
        const restart = { ...NO_RESTART, resumes: true, planned: isUnderWay && restarted };
        const blockedBy: Reason[] = [{ kind: "changeFailed", vm: failure.vm }];
        return { ...withoutWrite(plan), restart, blockedBy, undo: stored, unsettled: stored.failed };
      }
    }
    const undo = stored && isOpen(stored, vm, plan.restart.instance) ? stored : undefined;
    const stop = this.#whyStopped(vm, this.#appliedBy(plan));
    if (stop) return { ...withheld(plan), blockedBy: [stop], undo };

    const tried = this.#tried(vm, plan, undo);
    const whyNot = plan.restart.planned ? this.#whyStopped(vm, tried) : undefined;
    if (whyNot) {
      const restart = { ...plan.restart, planned: false, resumes: false, forOthers: false, whyNot };
      return { ...plan, restart, undo, tried: this.#written(plan) };
    }
    // A run was cut short while it watched this guest.
    const resumes = plan.restart.resumes || (undo !== undefined && restartMark(vm)?.state === "stuck");
    return { ...plan, restart: { ...plan.restart, resumes }, undo, tried };
  }

  /** What takes the plan's write back, and those before it that the guest has yet to survive. */
  undoFor(vm: KubeObject, plan: VmPlan, instance?: KubeObject): Undo {
    const { undo: earlier, patch = {}, restart } = plan;
    const down = earlier && isStillDown(earlier, vm) ? earlier : undefined;
    const isResumed = earlier && hasUnfinishedChange(vm) ? earlier : undefined;
    const good = down ?? isResumed;
    return {
      ...reversible(vm, patch, earlier),
      instance: isResumed?.instance ?? instance?.metadata.uid ?? restart.instance ?? earlier?.instance,
      signs: good?.signs ?? { ...signsOf(vm), ...(hasUnfinishedChange(vm) && { ready: true }) },
      ranWith: good ? good.ranWith : (instance?.spec ?? earlier?.ranWith),
      wasDown: down !== undefined,
      changes: joined(earlier, this.#written(plan)),
      failed: restart.mark || restart.planned ? undefined : earlier?.failed,
    };
  }

  /** A Template's change is tried for that Template alone. One from another source is the same in every rollout. */
  #appliedBy(
    { action, changes }: VmPlan,
    test: (change: PlannedChange) => boolean = () => true,
  ): TriedChange[] {
    return changes
      .filter((change) => action === "update" && change.outcome === "apply" && test(change))
      .map(({ id, path, source, from, to }) => ({
        id: source ? id : `${this.#key} ${id}`,
        path,
        source,
        from,
        to,
      }));
  }

  /** Labels and annotations count only where nothing else can be what acts on the guest. */
  #written(plan: VmPlan): TriedChange[] {
    const inSpec = this.#appliedBy(plan, (change) => !isMetadata(change));
    return inSpec.length === 0 && plan.impact.mayAct ? this.#appliedBy(plan) : inSpec;
  }

  /** The changes that reach the guest in this run. */
  #tried(vm: KubeObject, plan: VmPlan, undo: Undo | undefined): TriedChange[] {
    const written = this.#written(plan);
    if (plan.restart.planned || hasUnfinishedChange(vm)) {
      const all = joined(undo, written);
      return all.length > 0 ? all : [{ id: `${this.#key} restart`, path: "" }];
    }
    const live = this.#appliedBy(plan, (change) => change.effect === "live" && !isMetadata(change));
    return live.length > 0 ? live : written;
  }

  #whyStopped({ metadata }: KubeObject, changes: readonly TriedChange[]): Reason | undefined {
    const { failures, maxFailures } = this.#stops;
    const same = sharing(failures, changes);
    const stop =
      same.find(({ vm }) => vm === keyOf(metadata)) ??
      same.find(
        (failure) => same.length >= maxFailures || (failure.wasCanary && failure.maxFailures >= maxFailures),
      );
    return stop && { kind: "changeFailed", vm: stop.vm };
  }
}

/** The failures that one of these changes may have caused. */
export function sharing<T extends { changes: TriedChange[] }>(
  failures: readonly T[],
  changes: readonly TriedChange[],
): T[] {
  return failures.filter((failure) =>
    failure.changes.some(({ id }) => changes.some((each) => each.id === id)),
  );
}

function joined(undo: Undo | undefined, written: TriedChange[]): TriedChange[] {
  const earlier = undo && !undo.failed ? undo.changes : [];
  return [...earlier.filter(({ path }) => !written.some((each) => each.path === path)), ...written];
}
