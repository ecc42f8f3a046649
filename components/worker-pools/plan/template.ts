// The Machine template of a pool's set, and how a Machine shows which template it was made from.
import { encodeAnnotation, type SourceRecord } from "../../machine-api/clones/annotations.ts";
import { isSpot } from "../../machine-api/clones/eligibility.ts";
import { withOverrides } from "../../machine-api/clones/overrides.ts";
import { type AwsConfig, type MachineTemplate, ROLE_LABEL } from "../../machine-api/objects.ts";
import { isSameTaint, type NodeSettings } from "../../machine-api/rollout/in-place.ts";
import { applyMergePatch, digest, isObject, type JsonObject } from "../../platform/json.ts";
import type { PoolSpec } from "../config/resolve.ts";
import { isNodeRole, NODE_ROLE, withoutMisfits } from "./misfits.ts";

/** On a pool's sets, Machines and Nodes. */
export const POOL_LABEL = "shiftyard/pool";
/** The autoscaler takes a Node with this label for unready until its GPUs show, and so adds no others meanwhile. */
export const ACCELERATOR_LABEL = "cluster-api/accelerator";
export const COREOS_ROOT_DEVICE = "/dev/xvda";

/** Holds a digest of the template that was asked for. The controller copies it to each new Machine. */
export const TEMPLATE_ANNOTATION = "shiftyard/template";
/** Holds the Node labels and taints that were asked for, which tells them from those that others add. */
export const NODE_ANNOTATION = "shiftyard/node";

const TYPE_LABEL = "machine.openshift.io/cluster-api-machine-type";
const NVIDIA_TYPES = /^(?!g4ad)(p|g|gr)\d/;

export interface PoolTemplate {
  template: MachineTemplate;
  /**
   * The source's template with the config's changes, and nothing that Shiftyard decides by itself. The digest is
   * of this, so a release that decides otherwise makes no Machine outdated.
   */
  asked: MachineTemplate;
  /** The source's settings that do not fit the pool's own. */
  leftBehind: string[];
  /** The labels and taints that an adopted set came with, and that the config does not give. */
  adopted?: NodeSettings | undefined;
}

export function poolTemplate(record: SourceRecord, name: string, pool: PoolSpec): PoolTemplate {
  const { keyName, ...inherited } = record.template.spec.providerSpec.value;
  const source = withAws(record.template, inherited);
  const asked = askedTemplate(source, name, pool);
  const { aws, labels, leftBehind } = withoutMisfits(asked, record, pool);
  const hasGpus = pool.autoscale && NVIDIA_TYPES.test(aws.instanceType ?? "");
  const template = {
    metadata: {
      labels: asked.metadata.labels,
      annotations: {
        ...asked.metadata.annotations,
        [TEMPLATE_ANNOTATION]: digestOf(asked),
        [NODE_ANNOTATION]: encodeAnnotation(nodeSettingsOf(asked.spec)),
      },
    },
    spec: {
      ...asked.spec,
      metadata: {
        ...asked.spec.metadata,
        labels: { ...(hasGpus && { [ACCELERATOR_LABEL]: "nvidia-gpu" }), ...labels },
      },
      providerSpec: { value: withProviderSpec({ ...(keyName ? { keyName } : {}), ...aws }, pool) },
    },
  };
  return { template, asked, leftBehind, adopted: record.adopted ? notGiven(source, pool) : undefined };
}

function notGiven({ spec }: MachineTemplate, pool: PoolSpec): NodeSettings {
  const { labels, taints } = nodeSettingsOf(spec);
  return {
    labels: Object.fromEntries(
      Object.entries(labels).filter(([key]) => !Object.hasOwn(pool.nodeLabels, key)),
    ),
    taints: taints.filter((taint) => !pool.taints.some((given) => isSameTaint(given, taint))),
  };
}

function askedTemplate(source: MachineTemplate, name: string, pool: PoolSpec): MachineTemplate {
  const { role } = pool;
  const nodeLabels = { ...(role && { [NODE_ROLE + role]: "" }), ...pool.nodeLabels, [POOL_LABEL]: name };
  const { metadata, spec } = withOverrides(source, {
    ...pool,
    nodeLabels,
    rootDeviceName: COREOS_ROOT_DEVICE,
  });
  const labels = {
    ...metadata.labels,
    ...(role && { [ROLE_LABEL]: role, [TYPE_LABEL]: role }),
    [POOL_LABEL]: name,
  };
  const value = withMarket(spec.providerSpec.value, source.spec.providerSpec.value, pool.spot);
  return withAws({ metadata: { ...metadata, labels }, spec }, withProviderSpec(value, pool));
}

export function withAws({ metadata, spec }: MachineTemplate, value: AwsConfig): MachineTemplate {
  return { metadata, spec: { ...spec, providerSpec: { value } } };
}

function withProviderSpec(aws: AwsConfig, { providerSpec }: PoolSpec): AwsConfig {
  return applyMergePatch(aws as JsonObject, providerSpec as JsonObject) as AwsConfig;
}

export function nodeSettingsOf(
  spec: Omit<MachineTemplate["spec"], "providerSpec"> | undefined,
): NodeSettings {
  return { labels: spec?.metadata?.labels ?? {}, taints: spec?.taints ?? [] };
}

export function rolesIn({ labels }: NodeSettings): string[] {
  return Object.keys(labels).filter(isNodeRole).sort();
}

/** Whether a Machine, or a set's template on the cluster, has this template's digest. */
export function isMadeFrom(
  template: MachineTemplate,
  { annotations }: Pick<MachineTemplate["metadata"], "annotations"> = {},
): boolean {
  return annotations?.[TEMPLATE_ANNOTATION] === template.metadata.annotations?.[TEMPLATE_ANNOTATION];
}

/** A capacity reservation is for on-demand instances of one type, so it stays behind if either changes. */
function withMarket(aws: AwsConfig, source: AwsConfig, spot = isSpot(source)): AwsConfig {
  const { spotMarketOptions, marketType, capacityReservationId, ...onDemand } = aws;
  if (spot === isSpot(source) && (spot || aws.instanceType === source.instanceType)) return aws;
  return spot ? { ...onDemand, spotMarketOptions: {} } : onDemand;
}

/** Machines on clusters hold this, so it must never change for the same template. */
export function digestOf({ metadata, spec }: MachineTemplate): string {
  const aws = spec.providerSpec.value;
  return digest({ metadata, spec: { ...spec, providerSpec: withoutZeros(aws) }, spot: isSpot(aws) });
}

/** A controller that writes an object back adds Go's zero values to it, which change nothing for a Machine. */
export function withoutZeros(aws: object): JsonObject {
  const isZero = (value: unknown) => !value || (isObject(value) && Object.keys(value).length === 0);
  // `false` stays, as it differs from unset in `publicIp` and `encrypted`.
  const settings: unknown = JSON.parse(JSON.stringify(aws), (_key, value: unknown) =>
    value !== false && isZero(value) ? undefined : value,
  );
  return isObject(settings) ? settings : {};
}
