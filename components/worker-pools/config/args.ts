// Generated from the schema beside this file. Edit that, and run `npm run generate`.
import type { Input } from "@pulumi/pulumi";
import type { ClusterArgs } from "../../platform/config/cluster-args.ts";

/** Clones AWS MachineSets as pools of CoreOS workers, such as GPU, infra, spot or arm64 ones. */
export interface WorkerPoolsArgs {
  /** How to reach the cluster. If unset: `KUBECONFIG`, `~/.kube/config`, then the pod's own account. */
  readonly cluster?: Input<ClusterArgs>;
  /** The pools, by name. Each is one MachineSet for each zone, named `<source>-<pool>`. */
  readonly pools: Input<Readonly<Record<string, Input<WorkerPoolArgs>>>>;
  /** Which MachineSets to clone. If unset: the plain, on-demand worker sets that the installer makes. */
  readonly sources?: Input<WorkerPoolsSourcesArgs>;
  /** How long `up` may wait. */
  readonly timeouts?: Input<WorkerPoolsTimeoutsArgs>;
  /**
   * After a lost state file, set this for one `up` to confirm that the MachineSets with this stack's name
   * are its own. Default: `false`.
   */
  readonly reclaim?: Input<boolean>;
  /**
   * Let `up` and `destroy` delete a set that has Nodes, or trade Ready Nodes for ones that are not.
   * Default: `false`.
   */
  readonly deleteJoined?: Input<boolean>;
}

export interface WorkerPoolArgs {
  /**
   * MachineSets that exist, and become this pool's sets in place of clones. A set that leaves this list
   * is deleted.
   */
  readonly adopt?: Input<readonly Input<string>[]>;
  /** If unset: every zone that has a source. The set of a zone that leaves this list is deleted. */
  readonly zones?: Input<readonly Input<string>[]>;
  /**
   * How many Machines. Without this or `autoscale`, each set starts with one, which `oc scale` may then
   * change.
   */
  readonly replicas?: Input<WorkerPoolReplicasArgs>;
  /** Leave the count to the cluster autoscaler, within limits that are spread over the zones. */
  readonly autoscale?: Input<WorkerPoolAutoscaleArgs>;
  /** The Machines' role, such as `infra`. Nodes get the label `node-role.kubernetes.io/<role>`. */
  readonly role?: Input<string>;
  /** Spot instances, or on-demand ones. If unset: as the source. */
  readonly spot?: Input<boolean>;
  /** If unset: that of the instance type. Another than the source's gets the release's own image. */
  readonly architecture?: Input<"x86_64" | "arm64">;
  /** In place of the source's. */
  readonly instanceType?: Input<string>;
  /** Security groups besides the source's, by id or by Name tag. */
  readonly extraSecurityGroups?: Input<readonly Input<string>[]>;
  /** EC2 tags besides the source's. */
  readonly tags?: Input<Readonly<Record<string, Input<string>>>>;
  /** Node labels besides the source's. */
  readonly nodeLabels?: Input<Readonly<Record<string, Input<string>>>>;
  /** Changes to the source's root disk. */
  readonly rootDisk?: Input<WorkerPoolRootDiskArgs>;
  /** Node taints besides the source's. */
  readonly taints?: Input<readonly Input<WorkerPoolTaintArgs>[]>;
  /** Merged into the Machines' `providerSpec.value` last. Maps are merged, and lists are replaced. */
  readonly providerSpec?: Input<Readonly<Record<string, Input<unknown>>>>;
  /** How a change reaches Machines that cannot take it in place. */
  readonly update?: Input<WorkerPoolUpdateArgs>;
  /** Have a MachineHealthCheck replace the Machines whose Nodes stay NotReady. Default: `false`. */
  readonly autoRepair?: Input<boolean>;
  /**
   * Stop managing the pool. Its sets and autoscalers run on, and are no longer this stack's. Default:
   * `false`.
   */
  readonly release?: Input<boolean>;
}

/**
 * How many Machines. Without this or `autoscale`, each set starts with one, which `oc scale` may then
 * change.
 */
export interface WorkerPoolReplicasArgs {
  /** The count of every clone. */
  readonly perSet?: Input<number>;
  /** The count of all clones together, spread evenly over their zones. */
  readonly total?: Input<number>;
  /** The counts of single clones, by the name of their source. */
  readonly bySource?: Input<Readonly<Record<string, Input<number>>>>;
}

/** Leave the count to the cluster autoscaler, within limits that are spread over the zones. */
export interface WorkerPoolAutoscaleArgs {
  /** The fewest Machines of all zones together. Default: `0`. */
  readonly min?: Input<number>;
  /** The most Machines of all zones together. At least one for each zone. */
  readonly max: Input<number>;
}

/** Changes to the source's root disk. */
export interface WorkerPoolRootDiskArgs {
  /** A worker needs 15 GB for /var alone. */
  readonly sizeGiB?: Input<number>;
  /** The EBS volume type, such as `gp3`. */
  readonly type?: Input<string>;
  /** Provisioned IOPS. */
  readonly iops?: Input<number>;
  /** Encrypts the disk with this key. */
  readonly kmsKeyArn?: Input<string>;
}

export interface WorkerPoolTaintArgs {
  /** The taint's key. */
  readonly key: Input<string>;
  /** The taint's value. */
  readonly value?: Input<string>;
  /** The taint's effect. */
  readonly effect: Input<"NoSchedule" | "PreferNoSchedule" | "NoExecute">;
}

/** How a change reaches Machines that cannot take it in place. */
export interface WorkerPoolUpdateArgs {
  /**
   * `rolling` has `up` replace outdated Machines. With `onDelete`, they stay until you delete them.
   * Default: `onDelete`.
   */
  readonly strategy?: Input<"onDelete" | "rolling">;
  /** How many Machines the whole pool may have above its count. Default: `1`. */
  readonly maxSurge?: Input<number>;
  /** How many Ready Nodes the whole pool may have below its count. Default: `0`. */
  readonly maxUnavailable?: Input<number>;
  /** How long one drain may take before the rollout stops. It is never forced. Default: `1800`. */
  readonly drainTimeoutSeconds?: Input<number>;
  /** When a replacement may begin. If unset: at any time. */
  readonly window?: Input<WorkerPoolWindowArgs>;
}

/** When a replacement may begin. If unset: at any time. */
export interface WorkerPoolWindowArgs {
  /** The days on which it opens. If unset: every day. */
  readonly days?: Input<readonly Input<"sun" | "mon" | "tue" | "wed" | "thu" | "fri" | "sat">[]>;
  /** When it opens, such as `22:00`. */
  readonly from: Input<string>;
  /** When it closes. A time before `from` is on the next day. */
  readonly until: Input<string>;
  /** The IANA time zone of these days and times, such as `Europe/Riga`. */
  readonly timeZone: Input<string>;
}

/** Which MachineSets to clone. If unset: the plain, on-demand worker sets that the installer makes. */
export interface WorkerPoolsSourcesArgs {
  /** Clone exactly these. The clone of a source that leaves this list is deleted. */
  readonly names?: Input<readonly Input<string>[]>;
  /** Clone the sets that match this label selector. Narrowing it deletes no clone. */
  readonly selector?: Input<string>;
  /** Never clone these, and delete their clones. */
  readonly exclude?: Input<readonly Input<string>[]>;
}

/** How long `up` may wait. */
export interface WorkerPoolsTimeoutsArgs {
  /** For all Nodes to be Ready. Default: `20`. */
  readonly nodesMinutes?: Input<number>;
}
