import { architectureOfType, CAPACITY_LABELS } from "../../machine-api/clones/eligibility.ts";
import { type Manifest, manifestOf } from "../../machine-api/clones/manifest.ts";
import type { PoolSet } from "./plan.ts";
import { POOL_LABEL } from "./template.ts";

/** Tells the machine-config operator which stream of boot images a set follows. */
const OS_STREAM_LABEL = "machineconfiguration.openshift.io/osstream";

/** Preflight has refused a set without an image. */
export function poolManifest(set: PoolSet, owner: string): Manifest {
  const stream = (set.live ?? set.source)?.metadata.labels?.[OS_STREAM_LABEL];
  const nodeArchitecture = set.architecture === "arm64" ? "arm64" : "amd64";
  return manifestOf(set, {
    owner,
    templateOf: () => set.template,
    amiId: set.amiId ?? "",
    labels: { [POOL_LABEL]: set.pool, ...(stream && { [OS_STREAM_LABEL]: stream }) },
    // Without it, the autoscaler takes an empty set for one of the cluster's own architecture.
    annotations: changesArchitecture(set)
      ? { [CAPACITY_LABELS]: `kubernetes.io/arch=${nodeArchitecture}` }
      : {},
  });
}

export function changesArchitecture({ record, architecture }: PoolSet): boolean {
  return architectureOfType(record.template.spec.providerSpec.value.instanceType ?? "") !== architecture;
}
