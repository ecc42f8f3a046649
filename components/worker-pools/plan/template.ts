// The Machine template of a pool's set, and how a Machine shows which template it was made from.
import { isSpot } from "../../machine-api/clones/eligibility.ts";
import { type AwsConfig, type MachineTemplate, ROLE_LABEL } from "../../machine-api/objects.ts";
import { withOverrides } from "../../machine-api/clones/overrides.ts";
import { digest, isObject } from "../../platform/json.ts";
import type { PoolSpec } from "../config/resolve.ts";

/** On a pool's sets, Machines and Nodes. */
export const POOL_LABEL = "shiftyard/pool";

const TYPE_LABEL = "machine.openshift.io/cluster-api-machine-type";
const COREOS_ROOT_DEVICE = "/dev/xvda";

/**
 * Holds a digest of the template, and the controller copies it to each new Machine. Their specs cannot be
 * compared, as a webhook fills in a Machine's. The image is no part of it.
 */
const TEMPLATE_ANNOTATION = "shiftyard/template";

export function poolTemplate(source: MachineTemplate, name: string, pool: PoolSpec): MachineTemplate {
  const { role } = pool;
  const nodeLabels = {
    ...(role && { [`node-role.kubernetes.io/${role}`]: "" }),
    ...pool.nodeLabels,
    [POOL_LABEL]: name,
  };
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
  const template = { metadata: { ...metadata, labels }, spec: { ...spec, providerSpec: { value } } };
  const annotations = { ...metadata.annotations, [TEMPLATE_ANNOTATION]: digestOf(template) };
  return { ...template, metadata: { labels, annotations } };
}

/** Whether a Machine, or a set's template on the cluster, comes from this template. */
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

/** A controller that writes a source back adds Go's zero values to it, which change nothing for a Machine. */
function digestOf({ metadata, spec }: MachineTemplate): string {
  const aws = spec.providerSpec.value;
  const isZero = (value: unknown) => !value || (isObject(value) && Object.keys(value).length === 0);
  // `false` stays, as it differs from unset in `publicIp` and `encrypted`.
  const settings: unknown = JSON.parse(JSON.stringify(aws), (_key, value: unknown) =>
    value !== false && isZero(value) ? undefined : value,
  );
  return digest({ metadata, spec: { ...spec, providerSpec: settings }, spot: isSpot(aws) });
}
