// How far KubeVirt has got with a write to a running VM, as one look at the VM and its instance shows.
import { sameJson } from "../../../platform/json.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { oneLine } from "../../../platform/text.ts";
import { GUEST_MEMORY, parseInstance, SOCKETS } from "../../kubevirt/instance.ts";
import { cannotFinishLive, hasUnfinishedChange, needsRestart } from "../../plan/one-vm/restarts.ts";
import type { VmPlan } from "../../plan/one-vm/vm-plan.ts";
import { sentenceOf } from "../../vm/reasons/reasons.ts";
import { redact } from "../../vm/show-value.ts";
import { condition, conditionOf, hasLastingFailure, isObserved } from "../../vm/status.ts";
import { isInSpec, lastMigration, needsMigration, whatIsUnderWay } from "../arrival.ts";
import type { Observation } from "./observer.ts";

export interface MadeWrite {
  /** The VM and its instance as they were before the write. */
  vm: KubeObject;
  instance: KubeObject | undefined;
  plan: VmPlan;
  mayRestart: boolean;
}

export class Uptake {
  readonly #write: MadeWrite;

  constructor(write: MadeWrite) {
    this.#write = write;
  }

  /** `desiredGeneration` can rise before the controller has acted, so this looks for the first effect too. */
  hasSign({ vm, instance }: Observation): boolean {
    const { plan, instance: before } = this.#write;
    if (!vm || !instance || !isObserved(vm)) return false;
    if (this.#newFailure(vm) || plan.restart.unannounced) return true;
    const { live, restart } = plan.impact;
    const migrates =
      conditionOf(instance, "MigrationRequired") ?? lastMigration(instance) !== lastMigration(before);
    if (needsMigration(live) && !migrates) return false;
    if (restart === "none" || live.length > 0 || needsRestart(vm, parseInstance(instance))) return true;
    return restart === "possible" && !sameJson(instance.spec, before?.spec);
  }

  /** What is still to come, in words. */
  pending({ vm, instance }: Observation): string | undefined {
    const { vm: before, plan, mayRestart } = this.#write;
    if (!vm || !instance) return undefined;
    const failure = this.#newFailure(vm);
    // Behind a hotplug that cannot finish, the next one fails until the restart.
    if (failure && (hasLastingFailure(vm) || !cannotFinishLive(vm)))
      return sentenceOf({ kind: "kubeVirtFailure", detail: this.#failureText(vm) });
    if (!isObserved(vm)) return "KubeVirt's VM controller has not looked at it";
    const guest = parseInstance(instance);
    const staged = condition(vm, "RestartRequired") === true;
    if (plan.restart.unannounced || cannotFinishLive(vm) || (staged && guest.memoryHotplugFailed))
      return undefined;
    if (!staged && needsRestart(vm, guest)) return mayRestart ? "its new disk is still importing" : undefined;
    // An owner who has edited the VM since may want other values.
    const edited = (vm.metadata.generation ?? 0) > (before.metadata.generation ?? 0) + 1;
    const live = plan.impact.live.filter((value) => isInSpec(instance, [value]));
    if (!staged && !edited && live.length < plan.impact.live.length)
      return "its instance does not have the change";
    const unknown = plan.impact.restart === "possible" || hasUnfinishedChange(before);
    const paths = [...live.map(({ path }) => path), ...(unknown ? [SOCKETS, GUEST_MEMORY] : [])];
    // A restart ends whatever is under way.
    return staged && mayRestart ? undefined : whatIsUnderWay(instance, paths);
  }

  /** KubeVirt's words for a failure of this write that it will not get over, if there is one. */
  lastingFailure({ vm }: Observation): string | undefined {
    return this.#newFailure(vm) && hasLastingFailure(vm) ? this.#failureText(vm) : undefined;
  }

  #failureText(vm: KubeObject | undefined): string {
    return oneLine(redact(String(this.#newFailure(vm)?.message), this.#write.plan.secrets()));
  }

  #newFailure(vm: KubeObject | undefined) {
    const { vm: before } = this.#write;
    const failure = condition(vm, "Failure") ? conditionOf(vm, "Failure") : undefined;
    const isOld =
      !hasUnfinishedChange(before) && failure?.message === conditionOf(before, "Failure")?.message;
    return isOld ? undefined : failure;
  }
}
