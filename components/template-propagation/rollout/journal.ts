// What one rollout does to each VM, as it happens.
import { getOrMake } from "../../platform/collections.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import type { Failure, VmOutcome, VmStep } from "../plan/outcomes.ts";
import { type Reason, told } from "../vm/reasons/reasons.ts";

type Untimed<Step> = Step extends VmStep ? Omit<Step, "time"> : never;

export class Journal {
  readonly startedAt = new Date().toISOString();
  /** The guests that did not come back. */
  readonly failures = new Map<string, Failure>();
  lastChangeAt: string | undefined;
  readonly #steps = new Map<string, VmStep[]>();

  add({ metadata }: KubeObject, step: Untimed<VmStep>, time = new Date().toISOString()): void {
    getOrMake(this.#steps, keyOf(metadata), () => []).push({ ...step, time });
    if (["written", "restarted", "rolledBack"].includes(step.action)) this.lastChangeAt = time;
  }

  waits(vm: KubeObject, reason: Reason): void {
    this.add(vm, { action: "waiting", ...told(reason) });
  }

  get outcomes(): VmOutcome[] {
    return [...this.#steps].map(([vm, steps]) => ({ vm, steps })).sort((a, b) => (a.vm < b.vm ? -1 : 1));
  }

  /** How many VMs had a step with this action. */
  count(action: VmStep["action"]): number {
    return [...this.#steps.values()].filter((steps) => steps.some((step) => step.action === action)).length;
  }
}
