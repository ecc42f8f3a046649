// A clone: a MachineSet that a stack owns, made from another one, its source.
import { digest } from "../../platform/json.ts";
import type { Metadata } from "../../platform/kube/objects.ts";
import type { SourceRecord } from "./annotations.ts";
import type { MachineSet } from "../objects.ts";

const MAX_LABEL_LENGTH = 63;

export interface Limits {
  min: number;
  max: number;
}

export interface Clone {
  name: string;
  record: SourceRecord;
  replicas: number;
  /** Whether config gives the count. If not, it is whatever the cluster has. */
  countConfigured: boolean;
  instanceType: string | undefined;
  /** Undefined until it has been looked up. */
  amiId: string | undefined;
  /** Whether the AMI is left to the cluster, which may rewrite it. */
  keepsImage?: boolean;
  /** Whether this run takes over a set that someone else made. */
  isBeingAdopted?: boolean;
  /** Those of its MachineAutoscaler, if it has one. */
  limits?: Limits | undefined;
  /** The set as the cluster has it. Unset until it has been created. */
  live?: MachineSet;
}

/** A Node that a run deletes with its Machine. Where the Machine API picks among equals, the name is "1 of a, b". */
export interface RemovedNode {
  name: string;
  /** Its MachineSet. */
  set: string;
}

export interface ClonePlan<Planned extends Clone = Clone> {
  clones: Planned[];
  /** Clones on the cluster that the config no longer asks for, and that `up` deletes. */
  retired: MachineSet[];
  /** Clones that run on, and are no longer the stack's after `up`. */
  released?: MachineSet[];
  removedNodes: RemovedNode[];
  /** The MachineAutoscalers on the cluster that have the stack's label. */
  ownAutoscalers?: { metadata: Metadata }[];
  /** The names of those that the config no longer asks for. */
  retiredAutoscalers?: string[];
}

/** The name is also a label's value. One that would not fit is cut, and kept distinct by a digest. */
export function cloneName(source: string, suffix: string): string {
  const whole = `${source}-${suffix}`;
  if (whole.length <= MAX_LABEL_LENGTH) return whole;
  const tail = `-${digest(source).slice(0, 8)}-${suffix}`;
  return source.slice(0, MAX_LABEL_LENGTH - tail.length).replace(/[.-]+$/, "") + tail;
}

export function regionOf({ record }: Pick<Clone, "record">): string | undefined {
  return record.template.spec.providerSpec.value.placement?.region;
}

/** Whether `up` will start instances for this clone. */
export function grows({ replicas, live }: Clone): boolean {
  return replicas > (live?.spec.replicas ?? 0);
}
