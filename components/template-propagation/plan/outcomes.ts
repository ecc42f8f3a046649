// What rollouts have done, as data. It holds no secret. Times are ISO 8601, in UTC.
import type { ReasonKind } from "../vm/reasons/reasons.ts";

/** What one rollout did in one `up`. SHIFTYARD_REPORT_DIR receives one for each rollout that had work. */
export interface RolloutReport {
  format: 1;
  component: "Rollout";
  /** The name of its TemplatePropagation. */
  name: string;
  /** As in the plan: a Template's `namespace/name`, or the key of another source. */
  template: string;
  startedAt: string;
  finishedAt: string;
  /** Each VM that it changed, restarted or left waiting, by name. A VM that only got a base is not listed. */
  vms: VmOutcome[];
  /** How many VMs got only their base. */
  recorded: number;
}

export interface VmOutcome {
  /** `namespace/name`. */
  vm: string;
  /** In their order. The last one says how the VM was left. */
  steps: VmStep[];
}

export type VmStep = { time: string } & (
  | { action: "written"; changes: { id: string; path: string }[] }
  | { action: "restarted" }
  | { action: "failed"; kind: ReasonKind; reason: string }
  /** `recovered` says whether the guest is as healthy again as it was before the change. */
  | { action: "rolledBack"; recovered: boolean }
  | { action: "notRolledBack"; kind: ReasonKind; reason: string }
  /** Its change or its restart is left to a later run. */
  | { action: "waiting"; kind: ReasonKind; reason: string }
);

/** What a stack's state keeps of its rollouts, as the output `record` of the child `<name>-record`. */
export interface RolloutRecord {
  format: 1;
  /** When a rollout last changed or restarted a VM. */
  lastChangeAt?: string | undefined;
  /** The failures that still stand: their source has not changed since, and no other try was asked for. */
  failures: RecordedFailure[];
  /** The latest of those that no longer stand, each as `<vm> <time>`, so that none is taken for new. */
  lifted: string[];
}

/** A guest that did not come back from a change. */
export interface Failure {
  vm: string;
  /** The key of its rollout. */
  template: string;
  time: string;
  kind: ReasonKind;
  reason: string;
  /** The changes that may have caused it. */
  changes: TriedChange[];
  wasCanary: boolean;
  /** What became of the VM. */
  rollback: { kind: ReasonKind; reason: string };
}

export interface RecordedFailure extends Failure {
  /** Fingerprints of the VM's sources, and two settings of `rollout`, as they were when it failed. */
  version: string;
  sharedVersion: string;
  maxFailures: number;
  retry?: string | undefined;
  /** A policy leaves the VM out, so its failure stops nothing. */
  excused?: true | undefined;
}

/** A change that a guest is put to the test with. */
export interface TriedChange {
  /** The same for all VMs for which one canary can stand. */
  id: string;
  /** Empty for a restart that brings no known change of Shiftyard's. */
  path: string;
  /** As in the plan. */
  source?: string | undefined;
  from?: string | undefined;
  to?: string | undefined;
}
