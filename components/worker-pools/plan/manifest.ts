import { architectureOfType, CAPACITY_LABELS } from "../../machine-api/clones/eligibility.ts";
import { type Manifest, manifestOf } from "../../machine-api/clones/manifest.ts";
import type { PoolSet } from "./pool-set.ts";
import { POOL_LABEL, withAws } from "./template.ts";

/** Tells the machine-config operator which stream of boot images a set follows. */
const OS_STREAM_LABEL = "machineconfiguration.openshift.io/osstream";
const ARCHITECTURE_LABEL = "kubernetes.io/arch";
const ZONE_LABELS = ["topology.ebs.csi.aws.com/zone", "topology.kubernetes.io/zone"];

/** Preflight has refused a set without an image. */
export function poolManifest(set: PoolSet, owner: string): Manifest {
  const stream = (set.live ?? set.source)?.metadata.labels?.[OS_STREAM_LABEL];
  const manifest = manifestOf(set, {
    owner,
    templateOf: () => set.template,
    amiId: set.amiId ?? "",
    labels: { [POOL_LABEL]: set.pool, ...(stream && { [OS_STREAM_LABEL]: stream }) },
    annotations: capacityLabels(set),
  });
  const { spec } = manifest;
  if (set.amiQuery)
    spec.template = withAws(spec.template, { ...spec.template.spec.providerSpec.value, ami: set.amiQuery });
  if (set.keepsDeletePolicy) spec.deletePolicy = set.live?.spec.deletePolicy;
  return manifest;
}

export function changesArchitecture({ record, architecture }: PoolSet): boolean {
  return architectureOfType(record.template.spec.providerSpec.value.instanceType ?? "") !== architecture;
}

/** Without these, the autoscaler takes an empty set for one of the cluster's own architecture, in no zone. */
function capacityLabels(set: PoolSet): Record<string, string> {
  const text = set.live?.metadata.annotations?.[CAPACITY_LABELS];
  const stated = text?.split(",").filter(Boolean) ?? [];
  const architecture = `${ARCHITECTURE_LABEL}=${set.architecture === "arm64" ? "arm64" : "amd64"}`;
  const own = [architecture, ...(set.limits ? ZONE_LABELS.map((key) => `${key}=${set.zone}`) : [])];
  const keyOf = (pair: string) => pair.split("=")[0];
  const isWrong = stated.some((pair) => keyOf(pair) === ARCHITECTURE_LABEL && pair !== architecture);
  if (!set.limits && !changesArchitecture(set) && !isWrong) return {};
  const others = stated.filter((pair) => !own.some((one) => keyOf(one) === keyOf(pair)));
  return { [CAPACITY_LABELS]: [...own, ...others].sort().join() };
}
