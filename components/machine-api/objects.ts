// The parts of the Machine API that Shiftyard reads.
import { z } from "zod";
import type { Kind, KubeObject, Metadata } from "../platform/kube/objects.ts";

export const NAMESPACE = "openshift-machine-api";

// Always the full group: cluster.x-k8s.io has kinds of the same names.
const apiVersion = "machine.openshift.io/v1beta1";
export const MACHINE_SETS: Kind = { apiVersion, plural: "machinesets" };
export const MACHINES: Kind = { apiVersion, plural: "machines" };
export const HEALTH_CHECKS: Kind = { apiVersion, plural: "machinehealthchecks" };
export const MACHINE_AUTOSCALERS: Kind = {
  apiVersion: "autoscaling.openshift.io/v1beta1",
  plural: "machineautoscalers",
};
export const NODES: Kind = { apiVersion: "v1", plural: "nodes" };

export const CLUSTER_LABEL = "machine.openshift.io/cluster-api-cluster";
export const SET_LABEL = "machine.openshift.io/cluster-api-machineset";
export const ROLE_LABEL = "machine.openshift.io/cluster-api-machine-role";
/** Stops a MachineHealthCheck. */
export const PAUSED_ANNOTATION = "cluster.x-k8s.io/paused";

const strings = z.record(z.string(), z.string());
const labelled = z.object({ labels: strings.optional(), annotations: strings.optional() });

export const selectorSchema = z.object({
  matchLabels: strings.optional(),
  matchExpressions: z
    .array(z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }))
    .optional(),
});

export const taintSchema = z.object({ key: z.string(), value: z.string().optional(), effect: z.string() });

/** No CRD validates a provider's settings. Those that are not read here pass through as they are. */
export const awsSchema = z.looseObject({
  kind: z.literal("AWSMachineProviderConfig"),
  ami: z.looseObject({ id: z.string().optional() }).optional(),
  instanceType: z.string().optional(),
  spotMarketOptions: z.looseObject({}).optional(),
  capacityReservationId: z.string().optional(),
  placement: z
    .looseObject({ region: z.string().optional(), availabilityZone: z.string().optional() })
    .optional(),
  blockDevices: z.array(z.looseObject({ ebs: z.looseObject({}).optional() })).optional(),
  securityGroups: z.array(z.looseObject({})).optional(),
  tags: z.array(z.looseObject({ name: z.string() })).optional(),
});

/** What a clone copies of a set's Machine template. Lifecycle hooks are dropped, as no controller would release them on a clone. */
export const machineTemplateSchema = z.object({
  metadata: labelled.prefault({}),
  spec: z.object({
    // `generateName` is read only for the empty one that manifest.ts may write.
    metadata: labelled.extend({ generateName: z.literal("").optional().catch(undefined) }).optional(),
    taints: z.array(taintSchema).optional(),
    providerSpec: z.object({ value: awsSchema }),
  }),
});

const authority = z.object({ authoritativeAPI: z.string().optional() });

const machineSetSchema = z.object({
  spec: authority
    .extend({
      replicas: z.number().default(1),
      deletePolicy: z.string().optional(),
      selector: selectorSchema.prefault({}),
      // Undefined for any platform but AWS.
      template: machineTemplateSchema.optional().catch(undefined),
    })
    .prefault({}),
  status: authority
    .extend({ replicas: z.number().optional(), readyReplicas: z.number().optional() })
    .prefault({}),
});

const machineSchema = z.object({
  spec: z
    .object({
      metadata: labelled.optional(),
      taints: z.array(taintSchema).optional(),
      providerSpec: z.object({
        value: z.looseObject({ ami: z.object({ id: z.string().optional() }).prefault({}) }),
      }),
      lifecycleHooks: z.object({ preDrain: z.array(z.object({ name: z.string() })).optional() }).optional(),
    })
    .optional()
    .catch(undefined),
  status: z
    .object({
      phase: z.string().optional(),
      errorMessage: z.string().optional(),
      errorReason: z.string().optional(),
      nodeRef: z.object({ name: z.string() }).optional(),
      addresses: z.array(z.object({ type: z.string(), address: z.string() })).default([]),
      providerStatus: z
        .object({ conditions: z.array(z.object({ status: z.string(), message: z.string().optional() })) })
        .catch({ conditions: [] }),
    })
    .optional(),
});

export type Selector = z.infer<typeof selectorSchema>;
export type Taint = z.infer<typeof taintSchema>;
export type AwsConfig = z.infer<typeof awsSchema>;
export type MachineTemplate = z.infer<typeof machineTemplateSchema>;
export type MachineSet = z.infer<typeof machineSetSchema> & { metadata: Metadata };
/** `node` is unset until the Machine has joined, and again if its Node is deleted. See `withNodes`. */
export type Machine = z.infer<typeof machineSchema> & { metadata: Metadata; node?: Node | undefined };

export interface Node {
  name: string;
  /** Undefined where that cannot be told. */
  ready: boolean | undefined;
}

export function parseMachineSet(object: KubeObject): MachineSet {
  return { ...machineSetSchema.parse(withoutNulls(object)), metadata: object.metadata };
}

export function parseMachine(object: KubeObject): Machine {
  const machine = machineSchema.parse(withoutNulls(object));
  const nodeRef = machine.status?.nodeRef;
  return { ...machine, metadata: object.metadata, node: nodeRef && { name: nodeRef.name, ready: undefined } };
}

export function awsOf({ spec }: MachineSet): AwsConfig | undefined {
  return spec.template?.spec.providerSpec.value;
}

/** Empty if the template names none. */
export function zoneOf({ template }: { template?: MachineTemplate | undefined }): string {
  return template?.spec.providerSpec.value.placement?.availabilityZone ?? "";
}

export function hasFailed({ status }: Machine): boolean {
  return status?.phase === "Failed";
}

/** By owner, since labels can be shared. */
export function ownedMachines({ metadata: set }: MachineSet, machines: readonly Machine[]): Machine[] {
  return machines.filter(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === set.uid));
}

/** The Machines that count for a set, which are those that are not being deleted. */
export function machinesOf(set: MachineSet, machines: readonly Machine[]): Machine[] {
  return ownedMachines(set, machines).filter(({ metadata }) => !metadata.deletionTimestamp);
}

export function nodesOf(set: MachineSet, machines: readonly Machine[]): string[] {
  return machinesOf(set, machines).flatMap(({ node }) => node?.name ?? []);
}

// Go writes null for what is unset. Empty objects stay: `spotMarketOptions: {}` is what asks for spot.
function withoutNulls({ spec, status }: KubeObject): unknown {
  return JSON.parse(JSON.stringify({ spec, status }, (_key, value: unknown) => value ?? undefined));
}
