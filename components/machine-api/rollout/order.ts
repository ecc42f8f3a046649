// What a plan hands to the rollout. The rollout replaces no Machine that is not named here.
import type { RolloutWindow } from "../../platform/config/window.ts";
import type { NodeChange } from "./in-place.ts";

export interface Pace {
  maxSurge: number;
  maxUnavailable: number;
}

export interface SetOrder {
  name: string;
  /** The annotations that its Machine template must have, so that new Machines are the planned ones. */
  templateAnnotations: Record<string, string>;
  /** The autoscaler's minimum. */
  minimum: number;
  /** In the order in which they go, each with the Node that the plan showed. */
  replace: { machine: string; node?: string | undefined }[];
}

/** The work in one pool, which is a group of sets whose Machines count together. */
export interface PoolOrder extends Pace {
  /** The pool's place in the config, for messages. */
  path: string;
  sets: SetOrder[];
  changes: NodeChange[];
  /** The sets whose capacity annotations describe another instance type. */
  staleCapacity: string[];
  /** The name of the MachineHealthCheck that pauses while Machines are replaced. */
  healthCheck?: string | undefined;
  window?: RolloutWindow | undefined;
  nodesMinutes: number;
  drainTimeoutSeconds: number;
}
