import type * as pulumi from "@pulumi/pulumi";

export interface WorkerPoolStatus {
  /** The names of its MachineSets, one for each zone. */
  machineSets: string[];
  /** The names of its Nodes, as the last `up` saw them. */
  nodes: string[];
  /** The names of the Machines that were made before the pool or its source last changed. */
  outdatedMachines: string[];
}

export interface WorkerPoolsOutputs {
  /** By the pool's name. */
  pools: pulumi.Output<Record<string, WorkerPoolStatus>>;
}
