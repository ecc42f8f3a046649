// Generated from the schema beside this file. Edit that, and run `npm run generate`.
import type { Input } from "@pulumi/pulumi";
import type { ClusterArgs } from "../../platform/config/cluster-args.ts";

/** Carries Template changes to the KubeVirt VMs made from them, and keeps what their owners changed. */
export interface TemplatePropagationArgs {
  /** How to reach the cluster. If unset: `KUBECONFIG`, `~/.kube/config`, then the pod's own account. */
  readonly cluster?: Input<ClusterArgs>;
  /** The kinds of Template to follow: OpenShift's, KubeVirt's, both or none. If unset: `[Template]`. */
  readonly kinds?: Input<readonly Input<TemplateKind>[]>;
  /** Where Templates are read. If unset: `openshift`, or nowhere if `files` is set. */
  readonly namespaces?: Input<readonly Input<string>[]>;
  /** Narrows the Templates in `namespaces` to these names. */
  readonly names?: Input<readonly Input<string>[]>;
  /** Narrows the Templates in `namespaces` by a label selector. */
  readonly selector?: Input<string>;
  /** Files with Templates that this stack applies itself. */
  readonly files?: Input<readonly Input<string>[]>;
  /** The namespace of Templates in `files` that name none. If unset: the only entry of `namespaces`. */
  readonly filesNamespace?: Input<string>;
  /** Take over a Template in `files` that exists already. Default: `false`. */
  readonly adopt?: Input<boolean>;
  /**
   * After a lost state file, set this for one `up` to confirm that the Templates with this stack's name
   * are its own. Default: `false`.
   */
  readonly reclaim?: Input<boolean>;
  /**
   * Files, or folders of them, with earlier releases of the Templates: single Templates, Lists or release
   * bundles.
   */
  readonly history?: Input<readonly Input<string>[]>;
  /** Adopt VMs whose release is unknown as if they were made today. Default: `false`. */
  readonly adoptUnknown?: Input<boolean>;
  /** Only record each VM's base. Every change is shown as held, and no VM is restarted. Default: `false`. */
  readonly recordOnly?: Input<boolean>;
  /** Ties VMs that name no Template, or no Template namespace, to a Template. */
  readonly links?: Input<readonly Input<TemplateLinkArgs>[]>;
  /** Lets a Template reach VMs outside its own namespace, without narrowing any other. */
  readonly reach?: Input<readonly Input<TemplateReachArgs>[]>;
  /**
   * Moves VMs to the newest revisions of their instancetypes and preferences. `{}` follows all. If unset:
   * none.
   */
  readonly instancetypes?: Input<InstancetypesArgs>;
  /** Changes to any VMs that a rule chooses. Rules win over Templates, and a later rule over an earlier. */
  readonly rules?: Input<readonly Input<VmRuleArgs>[]>;
  /** Narrows the VMs. */
  readonly vms?: Input<VmScopeArgs>;
  /** What to do where both the template and a VM's owner have changed a field. Default: `keepVm`. */
  readonly onConflict?: Input<OnConflict>;
  /** Kinds of held change to let through. */
  readonly allow?: Input<readonly Input<HoldKind>[]>;
  /** Settings for some of the VMs. Each entry that matches a VM applies, in order. */
  readonly policies?: Input<readonly Input<PolicyArgs>[]>;
  /** How fast VMs are changed, and whether they are restarted. */
  readonly rollout?: Input<RolloutArgs>;
}

export type TemplateKind = "Template" | "VirtualMachineTemplate";

export interface TemplateLinkArgs {
  /** A label selector for VMs. */
  readonly selector: Input<string>;
  /** `namespace/name` of their Template. */
  readonly template: Input<string>;
  /** The link wins over a VM's own label. This also moves VMs to a Template's successor. Default: `false`. */
  readonly override?: Input<boolean>;
}

export interface TemplateReachArgs {
  /** `namespace/name` of a Template outside `openshift`, or `namespace/*` for all that are there. */
  readonly template: Input<string>;
  /** Other namespaces whose VMs may follow it, or `"*"` for all. */
  readonly namespaces: Input<readonly Input<string>[]>;
}

/**
 * Moves VMs to the newest revisions of their instancetypes and preferences. `{}` follows all. If unset:
 * none.
 */
export interface InstancetypesArgs {
  /** Only instancetypes and preferences with these names. */
  readonly names?: Input<readonly Input<string>[]>;
  /** Only instancetypes and preferences that match this label selector. */
  readonly selector?: Input<string>;
}

export interface VmRuleArgs {
  /** Each VM records under this name what the rule has replaced. */
  readonly name: Input<string>;
  /** Only VMs of these Templates, each as `namespace/name`. */
  readonly templates?: Input<readonly Input<string>[]>;
  /** Only VMs in these namespaces. */
  readonly namespaces?: Input<readonly Input<string>[]>;
  /** Only VMs that match this label selector. */
  readonly selector?: Input<string>;
  /** Only VMs that have these values, by path. `*` stands for any text, and a list for any of its values. */
  readonly where?: Input<Readonly<Record<string, Input<unknown>>>>;
  /** Values to give, by path. */
  readonly set?: Input<Readonly<Record<string, Input<unknown>>>>;
  /** Entries to put into lists, by the list's path. */
  readonly add?: Input<Readonly<Record<string, Input<readonly Input<unknown>[]>>>>;
  /** Paths to take out. */
  readonly remove?: Input<readonly Input<string>[]>;
  /**
   * `ifUnset` writes only where a VM has no value, `report` writes nothing, and `undo` gives back what
   * the rule replaced. Default: `write`.
   */
  readonly mode?: Input<RuleMode>;
  /** Further kinds of held change that this rule may make. */
  readonly allow?: Input<readonly Input<HoldKind>[]>;
}

export type RuleMode = "write" | "ifUnset" | "report" | "undo";

export type HoldKind =
  | "lessCpu"
  | "lessMemory"
  | "firmware"
  | "tpm"
  | "removePersistentState"
  | "machineType"
  | "architecture"
  | "diskBus"
  | "addDisk"
  | "removeDisk"
  | "removeNic"
  | "nicModel"
  | "nicBinding"
  | "otherHardware"
  | "blockDrain"
  | "noNode"
  | "parameterDefault"
  | "noUndo";

/** Narrows the VMs. */
export interface VmScopeArgs {
  /** Only VMs in these namespaces. */
  readonly namespaces?: Input<readonly Input<string>[]>;
  /** Only VMs that match this label selector. */
  readonly selector?: Input<string>;
  /** Write VMs although a controller (a pool), Argo CD or Flux, or an MTV import manages them. */
  readonly includeManaged?: Input<readonly Input<VmManager>[]>;
}

export type VmManager = "controller" | "gitops" | "import";

export type OnConflict = "keepVm" | "useTemplate" | "fail";

export interface PolicyArgs {
  /** Only VMs of these Templates, each as `namespace/name`. */
  readonly templates?: Input<readonly Input<string>[]>;
  /** Only VMs in these namespaces. */
  readonly namespaces?: Input<readonly Input<string>[]>;
  /** Only VMs that match this label selector. */
  readonly selector?: Input<string>;
  /** Further kinds of held change to let through. */
  readonly allow?: Input<readonly Input<HoldKind>[]>;
  /** Paths whose changes are neither carried nor held. Write them as the plan prints them. */
  readonly ignore?: Input<readonly Input<string>[]>;
  /** Replaces `onConflict` for these VMs. */
  readonly onConflict?: Input<OnConflict>;
  /** Replaces `rollout.restart` for these VMs. */
  readonly restart?: Input<"never" | "ifRequired" | "anyRequired">;
  /** Replaces `rollout.window` for these VMs. */
  readonly window?: Input<RolloutWindowArgs>;
}

/** Replaces `rollout.window` for these VMs. */
export interface RolloutWindowArgs {
  /** The days on which it opens. If unset: every day. */
  readonly days?: Input<readonly Input<Weekday>[]>;
  /** When it opens, such as `22:00`. */
  readonly from: Input<string>;
  /** When it closes. A time before `from` is on the next day. */
  readonly until: Input<string>;
  /** The IANA time zone of these days and times, such as `Europe/Riga`. */
  readonly timeZone: Input<string>;
}

export type Weekday = "sun" | "mon" | "tue" | "wed" | "thu" | "fri" | "sat";

/** How fast VMs are changed, and whether they are restarted. */
export interface RolloutArgs {
  /**
   * `ifRequired` restarts running VMs for which KubeVirt says a change needs it. `anyRequired` also
   * restarts those that need it for any other reason. Default: `never`.
   */
  readonly restart?: Input<"never" | "ifRequired" | "anyRequired">;
  /**
   * How many running VMs must survive each change, one after the other, before any other VM is written.
   * Default: `1`.
   */
  readonly canary?: Input<number>;
  /** How long a canary must stay healthy. Default: `30`. */
  readonly soakSeconds?: Input<number>;
  /** Whether a VM that does not come back is rolled back, or left as it is. Default: `rollBack`. */
  readonly onFailure?: Input<"rollBack" | "leave">;
  /** Give it another number to try the changes that have failed once more. */
  readonly retry?: Input<number>;
  /** A label of VMs. Those of one namespace that have the same value are never restarted together. */
  readonly separateBy?: Input<string>;
  /** How many running VMs are updated live or restarted at a time, over the whole stack. Default: `3`. */
  readonly batchSize?: Input<number>;
  /** The rollout stops when this many VMs have not come back. Default: `1`. */
  readonly maxFailures?: Input<number>;
  /** How long a VM may take to come back, on top of its own grace period. Default: `600`. */
  readonly timeoutSeconds?: Input<number>;
  /**
   * The most requests for VMs at a time. If unset: 8, and up to 32 writes while the server keeps up with
   * them.
   */
  readonly concurrency?: Input<number>;
  /** When restarts and live changes may begin. If unset: at any time. */
  readonly window?: Input<RolloutWindowArgs>;
}
