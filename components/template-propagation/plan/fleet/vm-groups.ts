import { getOrMake, sum } from "../../../platform/collections.ts";
import { digest } from "../../../platform/json.ts";
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { isApplied } from "../../vm/change.ts";
import { type Outcome, sentenceOf, told } from "../../vm/reasons/reasons.ts";
import { isRunning } from "../../vm/status.ts";
import { restartMark, type RestartPlan } from "../one-vm/restarts.ts";
import { type VmPlan, withoutWrite } from "../one-vm/vm-plan.ts";
import { type Turn, turnOf } from "../order/batches.ts";
import type { PlanCounts, VmGroup, WaitingWork } from "../types.ts";

/** A change id that allows the rollout to make the restarts that an earlier run began or left undone. */
const RESUME_ID = "resume-restarts";

export function appliedIds({ action, changes }: Pick<VmGroup, "action" | "changes">): string[] {
  return action === "update" ? changes.filter(isApplied).map(({ id }) => id) : [];
}

/** The same for VMs that get the same writes, even if the values that their owners keep differ. */
export function groupKey(plan: Pick<VmGroup, "action" | "changes">): string {
  return digest([plan.action, appliedIds(plan), plan.changes.map(({ id }) => id)]);
}

const has =
  (outcome: Outcome) =>
  ({ changes }: VmGroup) =>
    changes.some((each) => each.outcome === outcome);

/** What a plan means for a VM's guest. */
interface GuestPlan {
  restart: RestartPlan;
  turn: Turn | undefined;
  getsSpec: boolean;
  waitsToRestart: boolean;
}

/** One Template's VMs, gathered into groups as they stream past. It keeps their names, not the VMs. */
export class VmGroups {
  readonly #groups = new Map<string, VmGroup>();
  readonly #listedObjects = new Map<string[], Set<string>>();
  /** By name, the VMs that have a guest, or have lost theirs to a change. */
  readonly #guests = new Map<string, GuestPlan>();

  /** The turns of the VMs whose guests are disturbed. */
  get turns(): Turn[] {
    return [...this.#guests.values()].flatMap(({ turn }) => turn ?? []);
  }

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
    const group = getOrMake(this.#groups, JSON.stringify(treatment), () => ({
      vms: [],
      running: 0,
      ...treatment,
    }));
    group.vms.push(keyOf(vm.metadata));
    changes.forEach(({ objects = [] }, index) => this.#addObjects(group.changes[index]?.objects, objects));
    if (isRunning(vm)) group.running++;
    this.#noteGuest(vm, plan);
    return group;
  }

  #addObjects(list: string[] | undefined, objects: string[]): void {
    if (!list) return;
    const listed = getOrMake(this.#listedObjects, list, () => new Set<string>());
    list.push(...objects.filter((object) => !listed.has(object) && listed.add(object)));
  }

  #noteGuest(vm: KubeObject, plan: VmPlan): void {
    const { action, patch, blockedBy, restart, whenOpen, unsettled } = plan;
    const isBlocked = blockedBy.length > 0 && !unsettled;
    const guest = {
      restart: isBlocked ? withoutWrite(plan).restart : restart,
      turn: isBlocked ? undefined : turnOf(vm, plan, restart.planned),
      getsSpec: action === "update" && patch?.spec !== undefined && isRunning(vm),
      waitsToRestart: whenOpen?.restart.planned === true,
    };
    if (isRunning(vm) || restartMark(vm) || unsettled) this.#guests.set(keyOf(vm.metadata), guest);
    else this.#guests.delete(keyOf(vm.metadata));
  }

  /** The names of the VMs with such a guest. */
  withGuest(test: (guest: GuestPlan) => boolean): string[] {
    return [...this.#guests].flatMap(([name, guest]) => (test(guest) ? [name] : [])).sort();
  }

  get changeIds(): string[] {
    const resumes = this.withGuest(({ restart }) => restart.resumes).length > 0;
    return [...new Set([...this.all.flatMap(appliedIds), ...(resumes ? [RESUME_ID] : [])])].sort();
  }

  /** What waits for `rollout.window`, if anything does. */
  get waiting(): Omit<WaitingWork, "until" | "timeZone"> | undefined {
    const groups = this.all.filter(has("waiting"));
    const restarts = this.withGuest(({ waitsToRestart }) => waitsToRestart);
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
    const isHeld = (group: VmGroup) => group.blockedBy.length > 0 || has("held")(group);
    const unfinished = [has("conflict"), isHeld, has("reported"), has("waiting")];
    return {
      vms: where(() => true),
      toUpdate: where(({ action }) => action === "update"),
      runningToUpdate: sum(groups.map(({ action, running }) => (action === "update" ? running : 0))),
      runningSpecsToUpdate: this.withGuest(({ getsSpec }) => getsSpec).length,
      toRecord: where(({ action }) => action === "adopt" || action === "record"),
      toResume: this.withGuest(({ restart }) => restart.resumes).length,
      conflict: where(has("conflict")),
      held: where(isHeld),
      ...(groups.some(has("reported")) && { reported: where(has("reported")) }),
      current: where((group) => !unfinished.some((test) => test(group))),
      awaitingRestart: this.withGuest(({ restart }) => restart.awaited).length,
    };
  }
}
