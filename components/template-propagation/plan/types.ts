// The plan as data. It is what SHIFTYARD_REPORT_DIR receives, and holds no secret.
import type { PlannedChange } from "../vm/change.ts";
import type { ReasonKind } from "../vm/reasons/reasons.ts";
import type { RecordedFailure } from "./outcomes.ts";

export interface PropagationReport<Plan = TemplatePlan> {
  format: 1;
  component: "TemplatePropagation";
  name: string;
  server: string;
  /** The stack's name, for the commands that the text suggests. */
  stack?: string;
  /** How many VMs were read, whether or not they are followed. */
  vms: number;
  /** Whether the config keeps the stack from reading some namespaces or VMs. */
  isNarrowed: boolean;
  /** Every Template that has VMs. */
  templates: Plan[];
  /** VMs that are not written, by reason. */
  leftAlone: {
    kind: ReasonKind;
    reason: string;
    vms: string[];
    /** The release that they come from, if the reason is that `history` lacks it. */
    missingRelease?: string;
  }[];
  /** The guests that did not come back in earlier runs, and whose changes are not tried again. */
  failures?: RecordedFailure[];
  /** Absent if no VM is restarted. */
  order?: RestartOrder;
  notes: string[];
  /** Errors in the cluster's Templates, if there are any. Their VMs are left alone, and `up` fails at its end. */
  errors?: string[];
}

/** The restarts and live updates of all rollouts together. */
export interface RestartOrder {
  /** In their order, should every guest come back. */
  batches: { canary: boolean; vms: string[] }[];
  /** The VMs that are left to a later run, unless their peers are healthy by their turn. */
  waiting: { vm: string; kind: ReasonKind; reason: string }[];
  /** The VMs to restart that have neither a guest agent nor a readiness probe. */
  unobservable: string[];
  /** The namespaces in which the login may not list PodDisruptionBudgets. */
  budgetsUnreadIn: string[];
}

export interface TemplatePlan extends RolloutPlan {
  /** This plan as text. */
  text: string;
}

export interface RolloutPlan {
  /** The kind of source that its VMs were linked by, such as `templates`, `instancetypes` or `rules`. */
  sourceKind: string;
  /** `namespace/name`. For VMs that follow no Template, their instancetype or else preference, as `Kind/name`, or else `rules`. */
  template: string;
  /** A fingerprint of the Template and of the settings that decide what is done with it. */
  version: string;
  /** The distinct changes that `up` may make, whichever VMs get them. */
  changeIds: string[];
  /** Whether `up` has work to do. */
  pending: boolean;
  /** Why a run that has limits leaves this Template's work to a reviewed one. */
  deferred?: string;
  /** The work that waits for `rollout.window`. It is not pending, and `changeIds` and `restarts` leave it out. */
  waiting?: WaitingWork;
  counts: PlanCounts;
  /** Every VM, with those that get the same treatment together. */
  groups: VmGroup[];
  /** `namespace/name` of each VM that `up` may restart. It restarts no other. */
  restarts: string[];
  /** Running VMs that lack a change after `up`, and take no live updates, until someone restarts them. */
  leftAwaitingRestart: string[];
  /** The VMs that would be restarted, had the saved plan named them. */
  notInSavedPlan?: string[];
  /** The ids of the held and conflicting changes that were there before the source's latest change. */
  earlierHolds?: string[];
}

export interface WaitingWork {
  /** The window's place in the config, if it is a policy's. Of several windows, this is the first to open. */
  window?: string | undefined;
  /** When the window opens, in ISO 8601 and UTC. */
  until: string;
  /** The window's time zone. */
  timeZone: string;
  /** `namespace/name` of each VM whose change waits, since it would act on the running guest. */
  updates: string[];
  /** `namespace/name` of each VM whose restart waits. */
  restarts: string[];
  changeIds: string[];
}

export interface PlanCounts {
  vms: number;
  /** VMs that get a change, and those among them that run. */
  toUpdate: number;
  runningToUpdate: number;
  /** Those running VMs whose `spec` changes, and not only their own labels and annotations. */
  runningSpecsToUpdate: number;
  /** VMs that only get their base written: new VMs, and those that a change does not affect. */
  toRecord: number;
  /** VMs whose restart an earlier run left for this one. */
  toResume: number;
  conflict: number;
  held: number;
  /** VMs that a rule in `mode: report` would change. Absent if there are none. */
  reported?: number;
  /** VMs with nothing in conflict, held, reported or waiting, once the plan is applied. */
  current: number;
  /** Running VMs that lack an earlier change until they restart. */
  awaitingRestart: number;
}

export interface VmGroup {
  /** `namespace/name` of each. */
  vms: string[];
  running: number;
  /** `adopt` and `record` write only the base. */
  action: "update" | "adopt" | "record" | "none";
  changes: PlannedChange[];
  /** Rules that the changes would break, or the server's refusal. If there are any, no change is made. */
  blockedBy: string[];
  blockedKind?: ReasonKind;
  /** Why their guests are not restarted, although the settings and the changes call for it. */
  notRestarted?: { kind: ReasonKind; reason: string };
  warnings: string[];
  /** For VMs that were linked to their Template and not made from it: how many fields differ from it. */
  differingFields?: number | undefined;
  /** The indexes of the `policies` that match these VMs, if any do. */
  policies?: number[] | undefined;
  /** Their window, if work of theirs waits and the VMs of their Template wait for different windows. */
  waitsFor?: Pick<WaitingWork, "window" | "until" | "timeZone">;
}

/** How one Template's VMs stand after `up`. */
export interface TemplateStatus {
  vms: number;
  /** With nothing in conflict, held, or planned to wait for the window. */
  current: number;
  /** Changed by the last rollout. */
  updated: number;
  conflict: number;
  held: number;
  awaitingRestart: number;
}

/** One field that Shiftyard changed. The values are as the plan showed them, so secrets are masked. */
export interface RecordedChange {
  /** ISO 8601, in UTC. */
  time: string;
  /** `<project>/<stack>/<component>`. */
  stack: string;
  /** From `shiftyard apply --message`. */
  message?: string | undefined;
  /** If a guest was running and could not take the change, the start of that instance's UID. */
  stagedOn?: string | undefined;
  /** Absent for a change that was made. A restart has an empty path. */
  action?: "restart" | "rollBack" | undefined;
  path: string;
  /** One is absent where the field was added or removed. */
  from?: string | undefined;
  to?: string | undefined;
  movedFrom?: string | undefined;
  /** What changed inside a value that is too long to show whole. */
  difference?: string | undefined;
}
