import { ShiftyardError } from "../../platform/errors.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { matchesSelector } from "../../platform/kube/label-selector.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { KubeError } from "../../platform/kube/transport.ts";
import { windowName } from "../config/policies.ts";
import { recordedLookups } from "../decide/references/lookups.ts";
import type { KubeVirtReader, Reading } from "../kubevirt/reader.ts";
import { Failures } from "../plan/failures/failures.ts";
import type { Undo, UndoStore } from "../plan/failures/undo.ts";
import { isRefusal, refusalIn } from "../plan/fleet/dry-run.ts";
import { appliedIds, groupKey } from "../plan/fleet/vm-groups.ts";
import { Planner } from "../plan/one-vm/planner.ts";
import { restartAnnotation } from "../plan/one-vm/restarts.ts";
import { actsOnGuest, type VmPlan } from "../plan/one-vm/vm-plan.ts";
import type { RolloutSpec } from "../plan/rollout-spec.ts";
import { createRevision } from "../sources/instancetypes/revisions.ts";
import { type Annotations, UNDO_ANNOTATION } from "../vm/annotations.ts";
import { INSTANCES, VMS } from "../vm/kinds.ts";
import { sentenceOf } from "../vm/reasons/reasons.ts";
import { redact } from "../vm/show-value.ts";
import { isRunning } from "../vm/status.ts";
import { entriesFor, extendChangeRecord } from "./change-record.ts";
import { forVersionOf, MAX_CONFLICTS, tooManyConflicts } from "./conflicts.ts";
import type { Scheduler } from "./scheduler.ts";
import { WindowClosed, WindowEnd } from "./window-end.ts";

/** `disruptive` means that the VM has started meanwhile, and must wait for a batch. */
export type Written = VmPlan | "nothing" | "disruptive";

/** Writes one Template's changes to one VM at a time. */
export class Writer {
  readonly #api: KubeApi;
  readonly #spec: RolloutSpec;
  readonly #planner: Planner;
  readonly #kubevirt: KubeVirtReader;
  readonly #restarts: Set<string>;
  readonly #undoStore: UndoStore;
  readonly failures: Failures;

  constructor(scheduler: Scheduler, spec: RolloutSpec) {
    this.#kubevirt = scheduler.kubevirt;
    this.#restarts = new Set(spec.restarts);
    this.#api = scheduler.api;
    this.#spec = spec;
    this.#undoStore = scheduler.undoStore;
    this.failures = new Failures(spec.key, spec.stops, scheduler.undoStore);
    this.#planner = new Planner(scheduler.sourcesOf(spec), {
      key: spec.key,
      settings: spec.settings,
      lookups: recordedLookups(spec.answers),
      failures: this.failures,
      isWindowClosed: (plan) => this.windowOf(plan).hasPassedFor(plan),
    });
  }

  /** The VM's plan, if the VM is this rollout's and the plan stays within what preview showed. */
  async plan(vm: KubeObject, options: Reading = {}): Promise<VmPlan | undefined> {
    const { scope, changeIds } = this.#spec;
    if (this.#planner.sources[0]?.isNamedBy?.(vm) === false) return undefined;
    if (!matchesSelector(scope.selector, vm.metadata.labels)) return undefined;
    await this.#planner.load(vm);
    const plan = await this.#kubevirt.withFacts(vm, (facts) => this.#planner.plan(vm, facts), options);
    if ("leftAlone" in plan) {
      if (plan.leftAlone.kind === "internalError") throw new ShiftyardError(plan.leftAlone.trace);
      return undefined;
    }
    // Without its restart, this write could get the guest evicted.
    const lacksRestart = isRunning(vm) && plan.impact.restart === "urgent" && !this.mayRestart(vm, plan);
    const wasShown = appliedIds(plan).every((id) => changeIds.includes(id));
    return wasShown && !lacksRestart && !plan.failsOnConflict ? plan : undefined;
  }

  windowOf({ policies }: VmPlan): WindowEnd {
    const name = windowName(this.#spec.windowsClose, policies);
    return new WindowEnd(this.#spec.windowsClose[name], name);
  }

  /** The windows that were open when the plan was made, and that end now. */
  get closingWindows(): WindowEnd[] {
    return Object.entries(this.#spec.windowsClose)
      .flatMap(([name, closes]) => (closes > 0 ? [new WindowEnd(closes, name)] : []))
      .filter(({ isNear }) => isNear);
  }

  isNamedForRestart({ metadata }: KubeObject): boolean {
    return this.#restarts.has(keyOf(metadata));
  }

  mayRestart(vm: KubeObject, { restart }: VmPlan): boolean {
    return restart.planned && this.isNamedForRestart(vm);
  }

  isTooLate(vm: KubeObject, plan: VmPlan): boolean {
    return actsOnGuest(vm, plan) && this.windowOf(plan).hasPassedFor(plan);
  }

  /**
   * The change, its record and the new base go in one request, which fails if the VM is no longer what was merged.
   * Only in a VM's `turn` may it disturb the guest.
   */
  async write(
    listed: KubeObject,
    planned: VmPlan,
    turn?: { instance: KubeObject | undefined },
  ): Promise<Written> {
    let vm: KubeObject | undefined = listed;
    let plan: VmPlan | undefined = planned;
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      if (!vm || !plan?.patch) return "nothing";
      const isDisruptive = (isRunning(vm) && plan.impact.mayAct) || this.mayRestart(vm, plan);
      if (!turn && isDisruptive) return "disruptive";
      const isTooLate = this.isTooLate.bind(this, vm, plan);
      const undo = this.#undoFor(vm, plan, turn?.instance);
      const body = await this.#body(vm, plan, undo);
      const made = { ...plan, undo };
      try {
        // First, so that no crash leaves the VM naming a revision that does not exist.
        for (const revision of plan.revisions ?? []) await createRevision(this.#api, revision);
        await this.#api.patch(VMS, vm.metadata, body, {
          strict: true,
          metadataOnly: true,
          beforeAttempt() {
            if (isTooLate()) throw new WindowClosed();
          },
        });
        return made;
      } catch (error) {
        if (error instanceof KubeError) {
          const expected = isRefusal(error) && this.#spec.refusedGroups.includes(groupKey(plan));
          if (error.status === 404 || expected) return "nothing";
          if (error.status !== 409) throw withoutSecrets(error, vm, plan);
        } else if (!(error instanceof WindowClosed)) throw error;
      }
      vm = await this.#api.get(VMS, listed.metadata);
      // A request that is sent again, because its answer was lost, conflicts with itself.
      if (vm && hasArrived(body.metadata.annotations, vm)) return made;
      plan = vm && (await this.plan(vm, { fresh: true }));
    }
    throw tooManyConflicts("write it");
  }

  /** Every write joins those that the guest has yet to survive, so that values and base go back together. */
  #undoFor(vm: KubeObject, plan: VmPlan, instance: KubeObject | undefined): Undo | undefined {
    const { mark } = plan.restart;
    const isOpen = plan.undo ? mark !== null || plan.undo.failed : mark;
    return isOpen ? this.failures.undoFor(vm, plan, instance) : undefined;
  }

  async #body(vm: KubeObject, { action, changes, patch = {}, restart }: VmPlan, undo: Undo | undefined) {
    // Where the plan had to do without the instance, this read says which right is missing.
    const mustKnow = restart.mark && restart.mark !== "firstBoot";
    const instance =
      restart.instance ?? (mustKnow && (await this.#api.get(INSTANCES, vm.metadata))?.metadata.uid);
    const mark = restart.mark && instance ? { state: restart.mark, instance } : undefined;
    const entries = action === "update" ? entriesFor(changes, restart.due ? mark?.instance : undefined) : [];
    return forVersionOf(vm, patch, {
      ...extendChangeRecord(vm, this.#spec, entries, patch),
      ...(restart.mark !== undefined && restartAnnotation(vm.metadata, mark)),
      // Another stack's is left alone.
      ...(undo
        ? this.#undoStore.annotation(vm, undo, patch)
        : this.#undoStore.read(vm) && { [UNDO_ANNOTATION]: null }),
    });
  }
}

/** Each write has annotations of its own, such as the record with its time and stack. */
function hasArrived(sent: Annotations, { metadata }: KubeObject): boolean {
  const entries = Object.entries(sent);
  return (
    entries.length > 0 && entries.every(([key, value]) => (metadata.annotations?.[key] ?? null) === value)
  );
}

function withoutSecrets(error: KubeError, vm: KubeObject, plan: VmPlan): KubeError {
  const message = isRefusal(error)
    ? sentenceOf(refusalIn(error, vm, plan))
    : redact(error.message, plan.secrets());
  return new KubeError(message, error.status, "");
}
