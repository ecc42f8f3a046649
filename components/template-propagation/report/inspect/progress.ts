// How far each change has got. What VMs have taken comes from their change records, and the rest from the plan.
import { getOrMake } from "../../../platform/collections.ts";
import { keyOf, type KubeObject } from "../../../platform/kube/objects.ts";
import { restartMark } from "../../plan/one-vm/restarts.ts";
import type { PropagationReport, RecordedChange, RolloutPlan, VmGroup } from "../../plan/types.ts";
import { readChangeRecord } from "../../rollout/change-record.ts";
import { isMetadata, type PlannedChange } from "../../vm/change.ts";
import { isRunning } from "../../vm/status.ts";
import { CHANGE_STAGES, type ChangeProgress, type ChangeStage, type VmStatus } from "./types.ts";

type Target = Pick<ChangeProgress, "path" | "to">;

interface Taken {
  isRunning: boolean;
  /** The latest change of each field, and whether the guest lacks it should it still await its restart. */
  changes: (Target & { isStaged: boolean })[];
}

/** Notes VMs as they stream past, and gives a row for each change once the plan is made. */
export class ChangeTracker {
  readonly #taken = new Map<string, Taken>();

  add(vm: KubeObject): void {
    const record = readChangeRecord(vm.metadata).filter(({ action }) => action !== "restart");
    if (record.length === 0) return;
    const instance = restartMark(vm)?.instance ?? "";
    const marked = record.filter(({ stagedOn }) => stagedOn && instance.startsWith(stagedOn));
    // Earlier releases did not note this, and what awaits a restart is then at least the last write.
    const staged = marked.length > 0 ? marked : record.filter(({ time }) => time === record.at(-1)?.time);
    const latest = [...new Map(record.map((entry) => [entry.path, entry])).values()];
    const isStaged = (entry: RecordedChange) => staged.includes(entry) && !isMetadata(entry);
    this.#taken.set(keyOf(vm.metadata), {
      isRunning: isRunning(vm),
      changes: latest.flatMap((entry) =>
        entry.action ? [] : [{ path: entry.path, to: entry.to, isStaged: isStaged(entry) }],
      ),
    });
  }

  /** Changes that are not finished come first. */
  rows({ templates, failures = [] }: PropagationReport<RolloutPlan>, statuses: VmStatus[]): ChangeProgress[] {
    const changes = new Map<string, Target & { stages: Map<string, ChangeStage> }>();
    // What is noted of a VM later replaces what was noted before.
    const note = (vm: string, { path, to }: Target, stage: ChangeStage) => {
      const change = getOrMake(changes, JSON.stringify([path, to]), () => ({ path, to, stages: new Map() }));
      change.stages.set(vm, stage);
    };
    for (const { vm, awaitingRestart } of statuses) {
      const { isRunning = false, changes: taken = [] } = this.#taken.get(vm) ?? {};
      for (const change of taken)
        note(vm, change, !isRunning ? "stopped" : change.isStaged && awaitingRestart ? "staged" : "running");
    }
    for (const group of templates.flatMap(({ groups }) => groups)) {
      for (const change of group.changes) {
        const stage = stageOf(change, group);
        if (stage) for (const vm of group.vms) note(vm, change, stage);
      }
    }
    for (const { vm, changes: tried } of failures)
      for (const change of tried) if (change.path) note(vm, change, "failed");

    const rows = [...changes.values()].map(({ stages, ...target }) => {
      const byStage = CHANGE_STAGES.map((stage) => [
        stage,
        [...stages.keys()].filter((vm) => stages.get(vm) === stage).sort(),
      ]);
      return { ...target, ...(Object.fromEntries(byStage) as Record<ChangeStage, string[]>) };
    });
    const open = ({ staged, waiting, held }: ChangeProgress) => staged.length + waiting.length + held.length;
    return rows.sort(
      (a, b) => b.failed.length - a.failed.length || open(b) - open(a) || (a.path < b.path ? -1 : 1),
    );
  }
}

/** Undefined for a change that is not meant to arrive. */
function stageOf({ outcome }: PlannedChange, { blockedBy }: VmGroup): ChangeStage | undefined {
  if (outcome === "ignored" || outcome === "newVmsOnly") return undefined;
  return (outcome === "apply" || outcome === "waiting") && blockedBy.length === 0 ? "waiting" : "held";
}
