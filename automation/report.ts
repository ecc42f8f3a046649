// What the commands return, and print with `--format json`. A format only ever gains fields.

// Not from contract.ts: these types are public, and its declarations would bring zod's into users' builds.
import type { LibvirtClusterNodeStatus } from "../components/libvirt-cluster/index.ts";
import type {
  ChangeProgress,
  PropagationReport,
  RolloutReport,
  UnfollowedVms,
  VmExplanation,
  VmState,
  VmStatus,
} from "../components/template-propagation/index.ts";
import type { WorkersStatus } from "../components/worker-pools/index.ts";

export type {
  ChangeProgress,
  ExplainedChange,
  ExplainedPolicy,
  OwnerChange,
  RecordedChange,
  VmState,
  VmStatus,
} from "../components/template-propagation/index.ts";
export type { LibvirtClusterNodeStatus, WorkersStatus };

export type CommandName = "plan" | "apply" | "drift";

/** `changes` is what `plan` or `drift` found, or what `apply` left because its plan did not show it. */
export type Result = "unchanged" | "changes" | "applied" | "failed" | SkipResult;

/** `apply` has skipped the stack: it is `blocked` by a failure in an earlier one, or `waiting` for a later run. */
type SkipResult = "blocked" | "waiting";

export interface Report {
  format: 1;
  command: CommandName;
  /** The worst result among the stacks. */
  result: Result;
  /** Each comes after those that it follows. */
  stacks: StackReport[];
  /** With `--all`, the stacks that have a file and are not in the backend, each with the command that creates it. */
  notCreated?: { stack: string; command: string }[];
}

export interface StackReport {
  stack: string;
  result: Result;
  /** Deletions and replacements come first. For `apply`, the steps that it began. */
  steps: Step[];
  /** The per-VM plan of each TemplatePropagation. */
  propagation: PropagationReport[];
  /** For `apply`: what each rollout did to each VM, and when. */
  rollouts?: RolloutReport[];
  /** For `drift`: the Machines that have failed, and the Machines and libvirt nodes whose Node is not Ready or gone. */
  unhealthyMachines?: string[];
  /** For `drift`: the nodes of a libvirt cluster that get new memory, vCPUs or disks only at their next start. */
  awaitingRestart?: string[];
  /** What the components and providers printed. */
  messages: Message[];
  errors: string[];
  /** For `plan` and `apply`, if the stack follows others. */
  promotion?: StackPromotion;
}

export interface StackPromotion {
  /** The stacks of this run that it follows: directly, or by way of stacks that the run leaves out. */
  after: string[];
  /** The stacks that it follows, and that the run leaves out. */
  without: string[];
  soakMinutes: number;
  /** Why `apply` did not start it. Empty if it did. */
  skipped: SkipReason[];
}

export interface SkipReason {
  /** The earlier stack. */
  stack: string;
  /** `blocked` and `waiting` say that it was skipped itself, and `unfinished` that it has left work to a later run. */
  kind:
    "failed" | "rolledBack" | "blocked" | "waiting" | "unfinished" | "soaking" | "unhealthy" | "notCreated";
  text: string;
  /** When its soak ends or its window opens, in ISO 8601 and UTC. */
  until?: string;
}

/** What happens to one resource. It names properties, and never gives their values. */
export interface Step {
  /** `forget` drops a resource from the stack, and leaves the real thing. */
  action: "delete" | "replace" | "create" | "update" | "import" | "forget";
  type: string;
  name: string;
  urn: string;
  /** The properties that change, where the provider tells. */
  paths: string[];
  /** It deletes or replaces a VM, a MachineSet, a Node or a Template, or removes a whole component. */
  destructive: boolean;
}

export interface Message {
  severity: "info" | "warning";
  /** The name of the resource that it is about. */
  resource?: string;
  text: string;
}

export interface StatusReport {
  format: 1;
  command: "status";
  stacks: StackStatus[];
}

export interface StackStatus {
  /** Empty for a cluster that was read without a stack. */
  stack: string;
  /** The TemplatePropagation's name, if the stack has several. Each then has an entry of its own. */
  component?: string;
  /** Absent if the stack could not be read. */
  server?: string;
  vms: VmStatus[];
  /** The totals of those VMs. */
  namespaces: NamespaceTotals[];
  /** With `by: "change"`, how far each change has got among those VMs. */
  changes?: ChangeProgress[];
  /** Its worker pools and RHEL workers, if it has any. */
  workers?: WorkersStatus[];
  /** The nodes of its LibvirtClusters, if it has any. */
  nodes?: LibvirtClusterNodeStatus[];
  /** What a preview would point out. */
  notes: string[];
  /** Why the stack could not be read. */
  errors: string[];
  /** Only without a stack. */
  suggestion?: Suggestion;
}

export interface Suggestion {
  /** The text of a stack's file that follows the VMs which can be followed. Absent if none can. */
  stackFile?: string;
  others: UnfollowedVms[];
}

/** It has the number of VMs in each state. */
export interface NamespaceTotals extends Record<VmState, number> {
  namespace: string;
  vms: number;
  awaitingRestart: number;
  restartRequired: number;
}

export interface ExplainReport extends VmExplanation {
  format: 1;
  command: "explain";
  stack: string;
}
