// The MachineAutoscalers of autoscaled clones: one for each set, under the set's name.
import { z } from "zod";
import type { Limits } from "./clone.ts";
import { ownMetadata } from "./manifest.ts";
import { MACHINE_AUTOSCALERS, MACHINE_SETS } from "../objects.ts";
import type { KubeObject, Metadata } from "../../platform/kube/objects.ts";

const targetSchema = z.object({ scaleTargetRef: z.object({ name: z.string() }) });

export interface Autoscaler {
  metadata: Metadata;
  /** The name of the set that it scales. */
  target: string | undefined;
}

export interface AutoscalerManifest {
  apiVersion: string;
  kind: string;
  metadata: ReturnType<typeof ownMetadata>;
  spec: object;
}

export function parseAutoscaler({ metadata, spec }: KubeObject): Autoscaler {
  return { metadata, target: targetSchema.safeParse(spec).data?.scaleTargetRef.name };
}

export function autoscalerManifest(set: string, { min, max }: Limits, owner: string): AutoscalerManifest {
  const scaleTargetRef = { apiVersion: MACHINE_SETS.apiVersion, kind: "MachineSet", name: set };
  return {
    apiVersion: MACHINE_AUTOSCALERS.apiVersion,
    kind: "MachineAutoscaler",
    metadata: ownMetadata(set, owner),
    spec: { minReplicas: min, maxReplicas: max, scaleTargetRef },
  };
}
