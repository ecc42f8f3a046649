// KubeVirt's objects, as far as the simulator reads them. The API server's schema vouches for their shape.
import type { Json, JsonObject } from "../../../components/platform/json.ts";
import type { Kind, KubeObject, Metadata, ObjectName } from "../../../components/platform/kube/objects.ts";

export const REVISIONS: Kind = { apiVersion: "apps/v1", plural: "controllerrevisions" };

/** Looks an object up. */
export type Find = (kind: Kind, name: ObjectName) => KubeObject | undefined;

export type Named = JsonObject & { name: string };
export type Network = Named & { multus?: { networkName: string } };
export type Topology = { sockets?: number; cores?: number; threads?: number };
export type Condition = { type: string; status: string; reason?: string; message?: string };
export type Amounts = { cpu?: string; memory?: string };

export type InstanceSpec = {
  architecture?: string;
  domain: {
    cpu?: Topology & { maxSockets?: number; model?: string; features?: Named[] };
    memory?: { guest?: string; maxGuest?: string; hugepages?: { pageSize?: string } };
    resources?: { requests?: Amounts; limits?: Amounts };
    devices: {
      disks?: Named[];
      interfaces?: Named[];
      filesystems?: Named[];
      inputs?: JsonObject[];
      autoattachPodInterface?: boolean;
      networkInterfaceMultiqueue?: boolean;
    };
    firmware?: { uuid?: string; serial?: string; bootloader?: { bios?: JsonObject; efi?: JsonObject } };
    features?: Record<string, JsonObject>;
    machine?: { type?: string };
  };
  networks?: Network[];
  volumes?: Named[];
  nodeSelector?: Json;
  affinity?: Json;
  tolerations?: Json;
  evictionStrategy?: string;
};

export type InstanceTemplate = {
  metadata?: { labels?: Record<string, string>; annotations?: Record<string, string> };
  spec: InstanceSpec;
};

export type Matcher = { name?: string; kind?: string; revisionName?: string };
export type Pin = { name?: string; kind?: string; controllerRevisionRef?: { name: string } };

export type VmSpec = {
  running?: boolean;
  runStrategy?: string;
  instancetype?: Matcher;
  preference?: Matcher;
  updateVolumesStrategy?: string;
  dataVolumeTemplates?: { metadata: { name: string }; spec: JsonObject }[];
  template: InstanceTemplate;
};

export type Vm = {
  metadata: Metadata;
  spec: VmSpec;
  status?: {
    conditions?: Condition[];
    created?: boolean;
    ready?: boolean;
    printableStatus?: string;
    runStrategy?: string;
    desiredGeneration?: number;
    observedGeneration?: number;
    stateChangeRequests?: { action: "Start" | "Stop"; uid?: string }[];
    instancetypeRef?: Pin;
    preferenceRef?: Pin;
  };
};

export type Instance = {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec: InstanceSpec;
  status: {
    phase: string;
    conditions: Condition[];
    nodeName?: string;
    currentCPUTopology?: Topology;
    memory?: { guestAtBoot: string; guestCurrent: string; guestRequested: string };
    interfaces?: Named[];
    volumeStatus?: Named[];
    migrationState?: { migrationUid: string; completed: boolean };
    virtualMachineRevisionName?: string;
  };
};

/** What the KubeVirt object says. */
export interface Settings {
  version: string;
  strategy: "LiveUpdate" | "Stage";
  referencePolicy?: "reference" | "expand" | "expandAll" | undefined;
  workloadUpdateMethods?: string[] | undefined;
  featureGates?: string[] | undefined;
}

/** Whether this is KubeVirt 1.`minor` or later. */
export function since(minor: number, { version }: Pick<Settings, "version">): boolean {
  return Number(version.split(".")[1]) >= minor;
}

/** The same, where a fix came to each of several series: `{ 6: 4, 7: 1 }` is 1.6.4, 1.7.1, and all from 1.8 on. */
export function sincePatch(firstPatches: Record<number, number>, { version }: Settings): boolean {
  const [, minor = 0, patch = 0] = version.split(".").map((part) => parseInt(part));
  const isLater = Object.keys(firstPatches).every((series) => minor > Number(series));
  return isLater || patch >= (firstPatches[minor] ?? Infinity);
}

export function hasGate(name: string, { featureGates = [] }: Pick<Settings, "featureGates">): boolean {
  return featureGates.includes(name);
}

export function named<T extends Named>(list: T[] | undefined, name: string): T | undefined {
  return list?.find((item) => item.name === name);
}

export function conditionOf(object: Vm | Instance | undefined, type: string): Condition | undefined {
  return object?.status?.conditions?.find((condition) => condition.type === type);
}

export function isTrue(object: Vm | Instance | undefined, type: string): boolean {
  return conditionOf(object, type)?.status === "True";
}

export function runStrategyOf({ spec }: Vm): string {
  return spec.runStrategy ?? (spec.running ? "Always" : "Halted");
}

export function ownedBy({ metadata: { name, uid = "" } }: Vm): Pick<Metadata, "ownerReferences"> {
  const owner = { apiVersion: "kubevirt.io/v1", kind: "VirtualMachine", name, uid };
  const reference = { ...owner, controller: true, blockOwnerDeletion: true };
  return { ownerReferences: [reference] };
}
