// Everything that planning and preflight need to know, read once.
import { type Autoscaler, parseAutoscaler } from "../../machine-api/clones/autoscaler.ts";
import {
  HEALTH_CHECKS,
  MACHINE_AUTOSCALERS,
  MACHINES,
  NAMESPACE,
  NODES,
  PAUSED_ANNOTATION,
} from "../../machine-api/objects.ts";
import {
  ifAllowed,
  mayDo,
  readClusterVersion,
  readMachineApi,
  readMatchingSets,
  type SetsAndMachines,
} from "../../machine-api/read.ts";
import { OWN_MARK } from "../../machine-api/rollout/step.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { Kind } from "../../platform/kube/objects.ts";
import { CONFIG_PATH } from "../config/path.ts";
import type { Spec } from "../config/resolve.ts";
import { readReleaseImages, type ReleaseImages } from "./image.ts";

const CLUSTER_AUTOSCALERS: Kind = { apiVersion: "autoscaling.openshift.io/v1", plural: "clusterautoscalers" };

/** From `version` on, a field is unset where the login may not read it, or the cluster has no such kind. */
export interface CurrentState extends SetsAndMachines {
  api: KubeApi;
  /** The name by which this component knows its clones. */
  owner: string;
  /** Its clones that may be another stack's. */
  inherited?: readonly string[] | undefined;
  /** The names of the sets that match `sources.selector`, if there is one. */
  matching?: readonly string[];
  version?: string;
  /** Of the cluster's release: amd64, arm64, Multi and so on. */
  releaseArchitecture?: string;
  releaseImages?: ReleaseImages;
  autoscalers?: Autoscaler[];
  hasClusterAutoscaler?: boolean;
  /** Whether the login may patch Machines and Nodes. */
  mayPatch?: boolean;
  /** Whether it may patch Machines and list Nodes. */
  mayReplace?: boolean;
  /** The names of the MachineHealthChecks that a killed rollout has left paused. */
  pausedHealthChecks?: string[];
}

export async function readCurrentState(
  spec: Spec,
  api: KubeApi,
  { stack: owner, inherited }: { stack: string; inherited?: string[] | undefined },
): Promise<CurrentState> {
  const [setsAndMachines, release, releaseImages, autoscalers, clusterAutoscalers] = await Promise.all([
    readMachineApi(api, CONFIG_PATH),
    readClusterVersion(api),
    readReleaseImages(api),
    ifAllowed(api.list(MACHINE_AUTOSCALERS, { namespace: NAMESPACE })),
    ifAllowed(api.list(CLUSTER_AUTOSCALERS, { metadataOnly: true })),
  ]);
  // This comes second, so that a cluster without the Machine API is reported as that.
  const matching = await readMatchingSets(api, spec.sources.selector, CONFIG_PATH);
  const [patchesMachines, patchesNodes, listsNodes, healthChecks] = await Promise.all([
    mayDo(api, "patch", MACHINES, NAMESPACE),
    mayDo(api, "patch", NODES),
    mayDo(api, "list", NODES),
    ifAllowed(api.list(HEALTH_CHECKS, { namespace: NAMESPACE, metadataOnly: true })),
  ]);
  return {
    ...setsAndMachines,
    mayPatch: patchesMachines && patchesNodes,
    mayReplace: patchesMachines && listsNodes,
    pausedHealthChecks: healthChecks
      ?.filter(({ metadata }) => metadata.annotations?.[PAUSED_ANNOTATION] === OWN_MARK)
      .map(({ metadata }) => metadata.name),
    api,
    owner,
    inherited,
    matching,
    version: release?.version,
    releaseArchitecture: release?.architecture,
    releaseImages,
    autoscalers: autoscalers?.map(parseAutoscaler),
    // The operator runs only the one of this name.
    hasClusterAutoscaler: clusterAutoscalers?.some(({ metadata }) => metadata.name === "default"),
  };
}
