import type * as pulumi from "@pulumi/pulumi";

export interface WorkerPoolStatus {
  /** The names of its MachineSets, one for each zone. */
  machineSets: string[];
  /** The names of its Nodes, as the last `up` saw them. */
  nodes: string[];
  /** The names of the Machines that must be replaced to get a change to the pool or its source. */
  outdatedMachines: string[];
}

/** A row of `shiftyard status`: a pool, or a stack's RHEL workers. */
export interface WorkersStatus {
  /** The component that owns the sets, as `project/stack/component`. */
  owner: string;
  /** Absent for RHEL workers. */
  pool?: string | undefined;
  wanted: number;
  ready: number;
  outdated: number;
  failed: number;
  problems: { machine: string; kind: "failed" | "notReady" | "nodeDeleted" | "outdated"; reason: string }[];
}

export interface WorkerPoolsOutputs {
  /** By the pool's name. */
  pools: pulumi.Output<Record<string, WorkerPoolStatus>>;
}
