// The arguments of the functions in `shiftyard/automation`. Each has a flag of the same meaning.
import type { VmState } from "./report.ts";

export interface ProjectOptions {
  /** A folder in the Pulumi project. Default: the working directory. */
  readonly cwd?: string;
  /** Stops the work. Pulumi gets five seconds to finish the steps under way, and leaves no lock. */
  readonly signal?: AbortSignal;
}

export interface StacksOptions extends ProjectOptions {
  /** Their names, or "all" for every stack of the project in one organization: the only one, or the default. */
  readonly stacks: readonly string[] | "all";
  /** How many stacks run at a time. Default: 1. */
  readonly parallel?: number;
  readonly onProgress?: (stack: string, line: string) => void;
}

/** With a stack, these take the place of its own login. The stack still refuses any cluster but its own. */
export interface LoginOptions {
  /** The path of a kubeconfig. */
  readonly kubeconfig?: string;
  readonly context?: string;
}

/** A login can be given only with `whatIf`. */
export interface PlanOptions extends StacksOptions, LoginOptions {
  /** A file to save the plan in, for `apply`. It holds names and digests, and no values. */
  readonly out?: string;
  /**
   * A file or folder with Templates, instancetypes or preferences, or several. The plan is then that of template
   * propagation alone, as if these were on the cluster. It cannot be saved.
   */
  readonly whatIf?: string | readonly string[];
}

export interface ApplyOptions extends Omit<StacksOptions, "stacks"> {
  /** Default: the stacks of `plan`. */
  readonly stacks?: StacksOptions["stacks"];
  /** A saved plan. A stack that would do anything else is refused before any change. */
  readonly plan?: string;
  /** Without a plan, let VMs, MachineSets and Nodes be deleted or replaced. Default: false. */
  readonly allowDelete?: boolean;
  /** A ticket number, say, for the stack's history and for each VM's change record and Events. */
  readonly message?: string;
}

export interface StatusOptions extends Omit<StacksOptions, "stacks">, LoginOptions {
  /** Without any, the cluster is read alone, and Pulumi is not needed. */
  readonly stacks?: StacksOptions["stacks"];
  /** Only VMs in these namespaces. No others are read. */
  readonly namespaces?: readonly string[];
  /** Only VMs in these states. */
  readonly states?: readonly VmState[];
  /** Only VMs that have one of these as their `kind`, or in `withheld`. */
  readonly reasons?: readonly string[];
  /** With "change", the report also tells how far each change has got. Default: "vm". */
  readonly by?: "vm" | "change";
}

export interface ExplainOptions extends ProjectOptions, LoginOptions {
  /** A stack with a TemplatePropagation. Without one, the cluster is read alone. */
  readonly stack?: string;
  /** `namespace/name`. */
  readonly vm: string;
}

export interface WatchOptions extends ProjectOptions {
  /** A stack with `templatePropagation`, and nothing else. */
  readonly stack: string;
  /** A Template that would change more running VMs than this changes none. Default: 50. */
  readonly maxRunningVms?: number;
  /** A run that would change the spec of more running VMs than this, over all Templates, changes none. Default: 100. */
  readonly maxRunningVmsPerRun?: number;
  /** The pause between runs that no event asks for, or 0 for none. Default: 600. */
  readonly resyncSeconds?: number;
  /** `namespace/name` of the Lease. Default: named after the stack, in the first namespace of Templates. */
  readonly lease?: string;
  /** Where to serve `/healthz`, `/readyz` and `/metrics`. Default: nowhere. */
  readonly port?: number;
  /** The address for that port, or `*` for all. Default: 127.0.0.1. */
  readonly host?: string;
  /** Gets the log, one line of JSON at a time. Default: standard output. */
  readonly log?: { write(line: string): void };
}
