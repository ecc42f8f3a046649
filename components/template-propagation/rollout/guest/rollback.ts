// Brings a guest back from a change that it did not survive. The first request both takes the write back and notes
// the failure on the VM, so a later run can go on from any point after it.
import { applyMergePatch, type Json, type JsonObject, sameJson } from "../../../platform/json.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { hasStatus, KubeError } from "../../../platform/kube/transport.ts";
import { isHotpluggable, parseInstance } from "../../kubevirt/instance.ts";
import { persistentDevices } from "../../kubevirt/persistent-state.ts";
import { rollbackPatch } from "../../plan/failures/rollback-patch.ts";
import type { FailedGuest, Undo, UndoStore } from "../../plan/failures/undo.ts";
import { isRefusal } from "../../plan/fleet/dry-run.ts";
import { restartAnnotation } from "../../plan/one-vm/restarts.ts";
import type { Failure } from "../../plan/outcomes.ts";
import type { RolloutSpec } from "../../plan/rollout-spec.ts";
import { VMS } from "../../vm/kinds.ts";
import { entryKey, SPEC, toModel, VOLUMES } from "../../vm/model/model.ts";
import { mergeableParts } from "../../vm/model/parts.ts";
import { child, getAt, objectsIn } from "../../vm/model/tree.ts";
import { type Reason, told } from "../../vm/reasons/reasons.ts";
import { redact, secretsIn } from "../../vm/show-value.ts";
import { hasLastingFailure, isMeantToRun, isObserved, whyNotRestartable } from "../../vm/status.ts";
import { extendChangeRecord, RESTART_ENTRY } from "../change-record.ts";
import { forVersionOf, MAX_CONFLICTS, tooManyConflicts } from "../conflicts.ts";
import { whyBusy } from "./busy.ts";
import { isOutOfService, isStoppingOrStarting, type Observation, Observer, signLacking } from "./observer.ts";

export class Rollback {
  /** Whether it has restarted the guest. */
  restarted = false;
  readonly #api: KubeApi;
  readonly #spec: RolloutSpec;
  readonly #store: UndoStore;
  readonly #undo: Undo;
  readonly #observer: Observer;

  constructor(api: KubeApi, spec: RolloutSpec, store: UndoStore, vm: KubeObject, undo: Undo) {
    this.#api = api;
    this.#spec = spec;
    this.#store = store;
    this.#undo = undo;
    this.#observer = new Observer(api, vm.metadata);
  }

  /** Takes the write back, if that is wanted and safe. The result's `failure.rollback` says which it was. */
  async begin(guest: FailedGuest): Promise<FailedGuest> {
    const { failure, restarted } = guest;
    let refusal: Reason | undefined;
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const { vm, instance } = await this.#observer.read();
      if (!vm) return { ...guest, failure: { ...failure, rollback: told({ kind: "nothingToRollBack" }) } };
      // The last request arrived, and only its answer was lost.
      const noted = this.#store.read(vm)?.failed;
      if (noted?.failure.time === failure.time) return noted;

      const patch = rollbackPatch(this.#undo, vm);
      const earlier = applyMergePatch(mergeableParts(vm), patch ?? {});
      const gainedState = this.#hasGainedState(vm, instance, earlier, restarted);
      const whyNot: Reason | undefined =
        this.#spec.rollout.onFailure === "leave"
          ? { kind: "leftAsItIs" }
          : !patch
            ? { kind: "nothingToRollBack" }
            : gainedState
              ? { kind: "persistentState" }
              : (refusal ?? whyDiskInUse(vm, instance, earlier));
      const rollback = told(whyNot ?? { kind: "rollingBack" });
      const failed = {
        failure: { ...failure, rollback },
        restarted,
        instance: instance?.metadata.uid,
        gainedState,
      };
      try {
        await this.#write(vm, whyNot ? undefined : patch, failed);
        return failed;
      } catch (error) {
        if (hasStatus(error, 404, 409)) continue;
        if (!(error instanceof KubeError)) throw error;
        const secrets = secretsIn([earlier, mergeableParts(vm)]);
        if (whyNot || !isRefusal(error))
          throw new KubeError(redact(error.message, secrets), error.status, "");
        refusal = { kind: "rollbackRefused", detail: redact(error.detail, secrets) };
      }
    }
    throw tooManyConflicts("roll it back");
  }

  /** Sees a rollback that has begun to its end. The window does not apply, since the guest is down. */
  async finish(failed: FailedGuest): Promise<Failure> {
    const isBack = failed.restarted ? await this.#restart(failed) : await this.#settle();
    const failure = { ...failed.failure, rollback: told({ kind: isBack ? "rolledBack" : "notRecovered" }) };
    const { vm } = await this.#observer.read();
    if (vm) {
      await this.#observer.annotate({
        ...(this.restarted && extendChangeRecord(vm, this.#spec, [RESTART_ENTRY])),
        ...this.#store.annotation(vm, { ...this.#undo, failed: { ...failed, failure } }),
      });
    }
    return failure;
  }

  async #write(vm: KubeObject, patch: JsonObject | undefined, failed: FailedGuest): Promise<void> {
    const entries = [
      ...(failed.restarted ? [RESTART_ENTRY] : []),
      ...(patch ? this.#undo.changes : []).map(({ path, from, to }) => ({
        action: "rollBack" as const,
        path,
        from: to,
        to: from,
      })),
    ];
    const body = forVersionOf(vm, patch, {
      ...extendChangeRecord(vm, this.#spec, entries, patch),
      ...restartAnnotation(vm.metadata, undefined),
      ...this.#store.annotation(vm, { ...this.#undo, failed }, patch),
    });
    await this.#api.patch(VMS, vm.metadata, body, { metadataOnly: true });
  }

  #hasGainedState(
    vm: KubeObject,
    instance: KubeObject | undefined,
    earlier: JsonObject,
    restarted: boolean,
  ): boolean {
    const { instance: old, wasDown, ranWith } = this.#undo;
    const mayHaveBooted = restarted || wasDown === true || instance?.metadata.uid !== old;
    return mayHaveBooted && !hasPersistentState(ranWith) && mayDropState(vm, instance, earlier);
  }

  async #restart({ instance: uid }: FailedGuest): Promise<boolean> {
    const { timeoutSeconds } = this.#spec.rollout;
    const isPending = (seen: Observation) =>
      uid !== undefined &&
      seen.instance?.metadata.uid === uid &&
      !isStoppingOrStarting(seen) &&
      !isOutOfService(seen);
    const isFree = (seen: Observation) => !whyBusy(seen) && !hasLastingFailure(seen.vm);
    let seen: Observation;
    // Look before each request: an earlier one may have arrived although its answer did not.
    for (let attempt = 1; ; attempt++) {
      seen = await this.#observer.poll(timeoutSeconds, (each) => !isPending(each) || isFree(each));
      if (!seen.vm || !isPending(seen)) break;
      if (!isFree(seen) || whyNotRestartable(seen.vm)) return false;
      this.restarted = true;
      if (await this.#observer.requestRestart(attempt)) break;
    }
    // With no instance, KubeVirt starts one by itself. A Manual VM keeps a crashed instance, and a request to start
    // until it is met, so one that has neither was stopped by its owner.
    if (!seen.vm || !(seen.instance || isMeantToRun(seen.vm) || isStoppingOrStarting(seen))) return false;
    return (
      await this.#observer.untilBack({ uid, spec: seen.instance?.spec }, this.#undo.signs, timeoutSeconds)
    ).isBack;
  }

  /** A guest that no rollout has restarted is not restarted now either. */
  async #settle(): Promise<boolean> {
    const isWell = (seen: Observation) =>
      seen.vm !== undefined && isObserved(seen.vm) && !signLacking(seen, this.#undo.signs);
    return isWell(
      await this.#observer.poll(
        this.#spec.rollout.timeoutSeconds,
        (seen) => isWell(seen) || isOutOfService(seen),
      ),
    );
  }
}

/** Whether going back to the `earlier` parts of a VM may take its persistent TPM or EFI state away. */
export function mayDropState(vm: KubeObject, instance: KubeObject | undefined, earlier: JsonObject): boolean {
  if (hasPersistentState(getAt(earlier, SPEC))) return false;
  // Only an instance shows what a preference gives.
  if (!instance && !sameJson(child(vm.spec, "preference"), getAt(earlier, ["spec", "preference"])))
    return true;
  return [instance?.spec, getAt(vm.spec, SPEC.slice(1))].some(hasPersistentState);
}

function hasPersistentState(spec: Json | undefined): boolean {
  return persistentDevices(spec).length > 0;
}

/** KubeVirt would pull a hot-plugged disk from the guest at once. */
function whyDiskInUse(
  vm: KubeObject,
  instance: KubeObject | undefined,
  earlier: JsonObject,
): Reason | undefined {
  if (!instance) return undefined;
  const { model } = parseInstance(instance);
  const has = (parts: JsonObject, key: string) => getAt(toModel(parts), [...VOLUMES, key]) !== undefined;
  const pulled = objectsIn(child(instance.status, "volumeStatus")).find(({ name, phase }) => {
    const key = entryKey(String(name));
    return (
      phase === "Ready" && isHotpluggable(model, key) && has(mergeableParts(vm), key) && !has(earlier, key)
    );
  });
  return pulled && { kind: "diskInUse", disk: String(pulled.name) };
}
