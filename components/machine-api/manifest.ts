// A clone's manifest, from the record of its source and the component's settings.
import { encodeAnnotation, SOURCE_ANNOTATION } from "./annotations.ts";
import type { Clone } from "./clone.ts";
import {
  awsOf,
  CLUSTER_LABEL,
  MACHINE_SETS,
  type MachineSet,
  type MachineTemplate,
  NAMESPACE,
  type Selector,
} from "./objects.ts";
import { type Overrides, withOverrides } from "./overrides.ts";
import { OWNER_ANNOTATION, OWNER_LABEL, ownerLabel } from "./ownership.ts";

export interface Manifest {
  apiVersion: string;
  kind: "MachineSet";
  metadata: {
    name: string;
    namespace: string;
    labels: Record<string, string>;
    annotations: Record<string, string>;
  };
  spec: { replicas: number; deletePolicy: "Oldest"; selector: Selector; template: MachineTemplate };
}

/** What a component puts into a clone, besides what comes from the source. */
export interface CloneSettings {
  owner: string;
  overrides: Overrides;
  amiId: string;
  /** The key pair's name, or a Pulumi Output of it. */
  keyName?: unknown;
  /** The component's own annotations. */
  annotations: Record<string, string>;
}

export function manifestOf(
  { name, record, replicas, live }: Clone,
  { owner, overrides, amiId, keyName, annotations }: CloneSettings,
): Manifest {
  const template = withOverrides(record.template, overrides);
  const value = { ...template.spec.providerSpec.value, ami: { id: amiId }, ...(keyName ? { keyName } : {}) };
  const cluster = template.metadata.labels?.[CLUSTER_LABEL];
  return {
    apiVersion: MACHINE_SETS.apiVersion,
    kind: "MachineSet",
    metadata: {
      name,
      namespace: NAMESPACE,
      labels: { ...(cluster && { [CLUSTER_LABEL]: cluster }), [OWNER_LABEL]: ownerLabel(owner) },
      annotations: {
        [OWNER_ANNOTATION]: owner,
        [SOURCE_ANNOTATION]: encodeAnnotation(record),
        ...annotations,
        // With a fixed field manager, a stack that lost its state still owns the fields that it set.
        // Forcing lets it take over a field that someone has set with `oc`.
        "pulumi.com/patchFieldManager": "shiftyard",
        "pulumi.com/patchForce": "true",
      },
    },
    spec: {
      replicas,
      // Scaling up and then down again thus replaces the old Machines with new ones.
      deletePolicy: "Oldest",
      selector: record.selector,
      template: {
        ...template,
        spec: withoutEmptiedMaps({ ...template.spec, providerSpec: { value } }, live),
      },
    },
  };
}

type MachineSpec = MachineTemplate["spec"];

/**
 * Server-side apply turns a map into null when an update takes its last key. The CRD refuses that in `metadata`,
 * and in `spotMarketOptions` it silently means on-demand. So each keeps a key that the Machine API reads as unset.
 */
function withoutEmptiedMaps(spec: MachineSpec, live: MachineSet | undefined): MachineSpec {
  const isEmpty = (map: object = {}) => Object.keys(map).length === 0;
  const aws = spec.providerSpec.value;
  const metadata =
    spec.metadata &&
    Object.fromEntries(Object.entries(spec.metadata).filter(([, map]) => map && !isEmpty(map)));
  const losesMetadata = isEmpty(metadata) && !isEmpty(live?.spec.template?.spec.metadata);
  const losesPrice =
    aws.spotMarketOptions &&
    isEmpty(aws.spotMarketOptions) &&
    !isEmpty(live && awsOf(live)?.spotMarketOptions);
  return {
    ...spec,
    ...(metadata && { metadata }),
    ...(losesMetadata && { metadata: { generateName: "" } }),
    ...(losesPrice && { providerSpec: { value: { ...aws, spotMarketOptions: { maxPrice: "" } } } }),
  };
}
