import { ShiftyardError } from "../../platform/errors.ts";
import type { JsonObject } from "../../platform/json.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { matchesSelector } from "../../platform/kube/label-selector.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { KubeError } from "../../platform/kube/transport.ts";
import { recordedLookups } from "../decide/references/lookups.ts";
import type { KubeVirtReader } from "../kubevirt/reader.ts";
import { isRefusal, refusalIn } from "../plan/dry-run.ts";
import { Planner, type VmPlan } from "../plan/one-vm/planner.ts";
import { restartAnnotation } from "../plan/one-vm/restarts.ts";
import { roomFor } from "../plan/one-vm/room.ts";
import { actsOnGuest, hasWaitingChange } from "../plan/one-vm/waiting.ts";
import type { RolloutSpec } from "../plan/rollout-spec.ts";
import { appliedIds, groupKey } from "../plan/vm-groups.ts";
import { createRevision } from "../sources/instancetypes/revisions.ts";
import { CHANGES_ANNOTATION } from "../vm/annotations.ts";
import { INSTANCES, VMS } from "../vm/kinds.ts";
import { child } from "../vm/model/tree.ts";
import { sentenceOf } from "../vm/reasons/reasons.ts";
import { redact } from "../vm/show-value.ts";
import { isRunning } from "../vm/status.ts";
import { extendChangeRecord } from "./change-record.ts";
import type { Scheduler } from "./scheduler.ts";
import { WindowClosed, WindowEnd } from "./window-end.ts";

const MAX_CONFLICTS = 10;

/** `disruptive` means that the VM has started meanwhile, and must wait for a batch. */
export type Written = VmPlan | "nothing" | "disruptive";

/** Writes one Template's changes to one VM at a time. */
export class Writer {
  readonly #api: KubeApi;
  readonly #spec: RolloutSpec;
  readonly #planner: Planner;
  readonly #kubevirt: KubeVirtReader;
  readonly #restarts: Set<string>;
  readonly windowEnd: WindowEnd;

  constructor(scheduler: Scheduler, spec: RolloutSpec) {
    this.#kubevirt = scheduler.kubevirt;
    this.#restarts = new Set(spec.restarts);
    this.#api = scheduler.api;
    this.#spec = spec;
    this.windowEnd = new WindowEnd(spec.windowCloses);
    this.#planner = new Planner(scheduler.sourcesOf(spec), {
      key: spec.key,
      settings: spec.settings,
      lookups: recordedLookups(spec.answers),
      isWindowClosed: (plan) => this.windowEnd.hasPassedFor(plan),
    });
  }

  /** The VM's plan, if the VM is this rollout's and the plan stays within what preview showed. */
  async plan(vm: KubeObject, options: { fresh?: boolean } = {}): Promise<VmPlan | undefined> {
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

  mayRestart({ metadata }: KubeObject, { restart }: VmPlan): boolean {
    return restart.planned && this.#restarts.has(keyOf(metadata));
  }

  isDisruptive(vm: KubeObject, plan: VmPlan): boolean {
    return (isRunning(vm) && plan.impact.mayAct) || this.mayRestart(vm, plan);
  }

  isTooLate(vm: KubeObject, plan: VmPlan): boolean {
    return actsOnGuest(vm, plan) && this.windowEnd.hasPassedFor(plan);
  }

  /** The change, its record and the new base go in one request, which fails if the VM is no longer what was merged. */
  async write(listed: KubeObject, planned: VmPlan | undefined, inBatch: boolean): Promise<Written> {
    let [vm, plan]: [KubeObject | undefined, VmPlan | undefined] = [listed, planned];
    let tried: VmPlan | undefined;
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      // With nothing left to do after a conflict, the first write arrived and only its answer was lost.
      if (!vm || !plan?.patch) return plan && tried && !hasWaitingChange(plan) ? tried : "nothing";
      if (!inBatch && this.isDisruptive(vm, plan)) return "disruptive";
      const isTooLate = this.isTooLate.bind(this, vm, plan);
      try {
        // First, so that no crash leaves the VM naming a revision that does not exist.
        for (const revision of plan.revisions ?? []) await createRevision(this.#api, revision);
        await this.#api.patch(VMS, vm.metadata, await this.#body(vm, plan), {
          strict: true,
          metadataOnly: true,
          beforeAttempt() {
            if (isTooLate()) throw new WindowClosed();
          },
        });
        return plan;
      } catch (error) {
        if (error instanceof KubeError) {
          const expected = isRefusal(error) && this.#spec.refusedGroups.includes(groupKey(plan));
          if (error.status === 404 || expected) return "nothing";
          if (error.status !== 409) throw withoutSecrets(error, vm, plan);
        } else if (!(error instanceof WindowClosed)) throw error;
      }
      tried = plan;
      vm = await this.#api.get(VMS, listed.metadata);
      plan = vm && (await this.plan(vm, { fresh: true }));
    }
    throw new ShiftyardError(
      `it was changed by someone else ${MAX_CONFLICTS} times while Shiftyard tried to write it`,
    );
  }

  async #body(vm: KubeObject, { action, changes, patch = {}, restart }: VmPlan): Promise<object> {
    // Where the plan had to do without the instance, this read says which right is missing.
    const mustKnow = restart.mark && restart.mark !== "firstBoot";
    const instance =
      restart.instance ?? (mustKnow && (await this.#api.get(INSTANCES, vm.metadata))?.metadata.uid);
    const mark = restart.mark && instance ? { state: restart.mark, instance } : undefined;
    const metadata = child(patch, "metadata") as JsonObject | undefined;
    const write = { time: new Date(), stack: this.#spec.stack, changes };
    const record =
      action === "update" && extendChangeRecord(vm.metadata, write, roomFor(CHANGES_ANNOTATION, vm, patch));
    const annotations = {
      ...(metadata?.annotations as JsonObject),
      ...(record && { [CHANGES_ANNOTATION]: record }),
      ...(restart.mark !== undefined && restartAnnotation(vm.metadata, mark)),
    };
    return { ...patch, metadata: { ...metadata, annotations, resourceVersion: vm.metadata.resourceVersion } };
  }
}

function withoutSecrets(error: KubeError, vm: KubeObject, plan: VmPlan): KubeError {
  const message = isRefusal(error)
    ? sentenceOf(refusalIn(error, vm, plan))
    : redact(error.message, plan.secrets());
  return new KubeError(message, error.status, "");
}
