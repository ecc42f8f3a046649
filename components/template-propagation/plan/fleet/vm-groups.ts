import { sum } from "../../../platform/collections.ts";
import { digest } from "../../../platform/json.ts";
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { sentenceOf, told } from "../../vm/reasons/reasons.ts";
import { isRunning } from "../../vm/status.ts";
import type { VmPlan } from "../one-vm/planner.ts";
import type { RestartPlan } from "../one-vm/restarts.ts";
import { hasWaitingChange } from "../one-vm/waiting.ts";
import { type Turn, turnOf } from "../order/batches.ts";
import type { PlanCounts, VmGroup, WaitingWork } from "../types.ts";

/** A change id that allows the rollout to make the restarts that an earlier run began or left undone. */
const RESUME_ID = "resume-restarts";

export function appliedIds({ action, changes }: Pick<VmGroup, "action" | "changes">): string[] {
  return action === "update" ? changes.filter(({ outcome }) => outcome === "apply").map(({ id }) => id) : [];
}

/** The same for VMs that get the same writes, even if the values that their owners keep differ. */
export function groupKey(plan: Pick<VmGroup, "action" | "changes">): string {
  return digest([plan.action, appliedIds(plan), plan.changes.map(({ id }) => id)]);
}

/** One Template's VMs, gathered into groups as they stream past. It keeps their names, not the VMs. */
export class VmGroups {
  readonly #groups = new Map<string, VmGroup>();
  readonly #listedObjects = new Map<string[], Set<string>>();
  /** By name, the running VMs that await or get a restart, and those whose spec changes. */
  readonly #restarts = new Map<string, RestartPlan>();
  readonly #specUpdates = new Set<string>();
  readonly #waitingRestarts = new Set<string>();
  /** By name, the VMs whose guests are disturbed. */
  readonly turns = new Map<string, Turn>();

  get all(): VmGroup[] {
    const groups = [...this.#groups.values()].filter(({ vms }) => vms.length > 0);
    return groups.sort((a, b) => b.vms.length - a.vms.length);
  }

  /** A VM that is added again, as after its dry run, keeps only the later plan's restart. */
  add(vm: KubeObject, plan: VmPlan): VmGroup {
    const { action, changes, blockedBy, warnings, policies, restart, differingFields } = plan;
    // Each VM may wait for a Secret of its own. They are one group all the same, which lists all those Secrets.
    const alike = changes.map((change) => (change.objects ? { ...change, objects: [] } : change));
    const treatment = {
      action,
      changes: alike,
      blockedBy: blockedBy.map(sentenceOf),
      ...(blockedBy[0] && { blockedKind: blockedBy[0].kind }),
      ...(restart.whyNot && { notRestarted: told(restart.whyNot) }),
      warnings,
      ...(policies && { policies }),
      ...(differingFields && { differingFields }),
    };
    const signature = JSON.stringify(treatment);
    const group = this.#groups.get(signature) ?? { vms: [], running: 0, ...treatment };
    this.#groups.set(signature, group);
    group.vms.push(keyOf(vm.metadata));
    changes.forEach(({ objects = [] }, index) => this.#addObjects(group.changes[index]?.objects, objects));
    if (isRunning(vm)) group.running++;
    this.#noteGuest(vm, plan);
    return group;
  }

  #addObjects(list: string[] | undefined, objects: string[]): void {
    if (!list) return;
    const listed = this.#listedObjects.get(list) ?? new Set();
    this.#listedObjects.set(list, listed);
    for (const object of objects.filter((each) => !listed.has(each))) {
      listed.add(object);
      list.push(object);
    }
  }

  #noteGuest(vm: KubeObject, plan: VmPlan): void {
    const { action, patch, blockedBy, restart, whenOpen, unsettled } = plan;
    const name = keyOf(vm.metadata);
    const isBlocked = blockedBy.length > 0 && !unsettled;
    const turn = !isBlocked && turnOf(vm, plan, restart.planned);
    if (turn) this.turns.set(name, turn);
    else this.turns.delete(name);
    if (action === "update" && patch?.spec && isRunning(vm)) this.#specUpdates.add(name);
    else this.#specUpdates.delete(name);
    if (whenOpen?.restart.planned) this.#waitingRestarts.add(name);
    else this.#waitingRestarts.delete(name);
    const unwritten = isBlocked && { planned: false, resumes: false, due: restart.awaited };
    if (restart.planned || restart.resumes || restart.due || restart.awaited)
      this.#restarts.set(name, { ...restart, ...unwritten });
  }

  /** The names of the VMs whose restart is like this. */
  withRestart(test: (restart: RestartPlan) => boolean): string[] {
    return [...this.#restarts].flatMap(([name, restart]) => (test(restart) ? [name] : [])).sort();
  }

  get changeIds(): string[] {
    const resumes = this.withRestart(({ resumes }) => resumes).length > 0;
    return [...new Set([...this.all.flatMap(appliedIds), ...(resumes ? [RESUME_ID] : [])])].sort();
  }

  /** What waits for `rollout.window`, if anything does. */
  get waiting(): Omit<WaitingWork, "until" | "timeZone"> | undefined {
    const groups = this.all.filter(hasWaitingChange);
    const restarts = [...this.#waitingRestarts].sort();
    const ids = [
      ...groups.flatMap(({ changes }) =>
        changes.flatMap(({ id, outcome }) => (outcome === "waiting" ? [id] : [])),
      ),
      ...(restarts.length > 0 ? [RESUME_ID] : []),
    ];
    if (ids.length === 0) return undefined;
    return {
      updates: groups.flatMap(({ vms }) => vms).sort(),
      restarts,
      changeIds: [...new Set(ids)].sort(),
    };
  }

  get counts(): PlanCounts {
    const groups = this.all;
    const where = (test: (group: VmGroup) => boolean) =>
      sum(groups.filter(test).map(({ vms }) => vms.length));
    const inConflict = ({ changes }: VmGroup) => changes.some(({ outcome }) => outcome === "conflict");
    const isHeld = ({ changes, blockedBy }: VmGroup) =>
      blockedBy.length > 0 || changes.some(({ outcome }) => outcome === "held");
    const isReported = ({ changes }: VmGroup) => changes.some(({ outcome }) => outcome === "reported");
    return {
      vms: where(() => true),
      toUpdate: where(({ action }) => action === "update"),
      runningToUpdate: sum(groups.map(({ action, running }) => (action === "update" ? running : 0))),
      runningSpecsToUpdate: this.#specUpdates.size,
      toRecord: where(({ action }) => action === "adopt" || action === "record"),
      toResume: this.withRestart(({ resumes }) => resumes).length,
      conflict: where(inConflict),
      held: where(isHeld),
      ...(groups.some(isReported) && { reported: where(isReported) }),
      current: where(
        (group) => ![inConflict, isHeld, isReported, hasWaitingChange].some((test) => test(group)),
      ),
      awaitingRestart: this.withRestart(({ awaited }) => awaited).length,
    };
  }
}
