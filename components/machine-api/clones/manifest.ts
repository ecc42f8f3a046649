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
} from "../objects.ts";
import { FIELD_MANAGER, OWNER_ANNOTATION, OWNER_LABEL, ownerLabel } from "../ownership.ts";

export interface Manifest {
  apiVersion: string;
  kind: "MachineSet";
  metadata: {
    name: string;
    namespace: string;
    labels: Record<string, string>;
    annotations: Record<string, string>;
  };
  spec: {
    replicas: number;
    deletePolicy?: string | undefined;
    selector: Selector;
    template: MachineTemplate;
  };
}

/** What a component puts into a clone, besides what comes from the source. */
export interface CloneSettings {
  owner: string;
  /** The Machine template with the config's changes to that of the source. */
  templateOf(source: MachineTemplate): MachineTemplate;
  amiId: string;
  /** The key pair's name, or a Pulumi Output of it. */
  keyName?: unknown;
  /** The component's own labels and annotations. */
  labels?: Record<string, string>;
  annotations: Record<string, string>;
}

export function manifestOf(
  { name, record, replicas, live }: Clone,
  { owner, templateOf, amiId, keyName, labels, annotations }: CloneSettings,
): Manifest {
  const template = templateOf(record.template);
  const value = { ...template.spec.providerSpec.value, ami: { id: amiId }, ...(keyName ? { keyName } : {}) };
  const own = ownMetadata(name, owner);
  const cluster = template.metadata.labels?.[CLUSTER_LABEL];
  return {
    apiVersion: MACHINE_SETS.apiVersion,
    kind: "MachineSet",
    metadata: {
      ...own,
      labels: { ...(cluster && { [CLUSTER_LABEL]: cluster }), ...own.labels, ...labels },
      annotations: { ...own.annotations, [SOURCE_ANNOTATION]: encodeAnnotation(record), ...annotations },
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

/** The metadata of any object that a stack owns in the Machine API's namespace. */
export function ownMetadata(name: string, owner: string): Manifest["metadata"] {
  return {
    name,
    namespace: NAMESPACE,
    labels: { [OWNER_LABEL]: ownerLabel(owner) },
    annotations: {
      [OWNER_ANNOTATION]: owner,
      // With a fixed field manager, a stack that lost its state still owns the fields that it set.
      // Forcing lets it take over a field that someone has set with `oc`.
      "pulumi.com/patchFieldManager": FIELD_MANAGER,
      "pulumi.com/patchForce": "true",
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
