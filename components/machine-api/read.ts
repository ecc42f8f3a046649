import { z } from "zod";
import { ShiftyardError } from "../platform/errors.ts";
import { isObject } from "../platform/json.ts";
import type { KubeApi } from "../platform/kube/api.ts";
import type { Kind, KubeObject } from "../platform/kube/objects.ts";
import { hasStatus, ifStatus } from "../platform/kube/transport.ts";
import { parseNode, withNodes } from "./nodes.ts";
import {
  type Machine,
  MACHINE_SETS,
  MACHINES,
  type MachineSet,
  NAMESPACE,
  NODES,
  parseMachine,
  parseMachineSet,
} from "./objects.ts";
import { OWNER_LABEL, ownerLabel } from "./ownership.ts";

export interface SetsAndMachines {
  sets: readonly MachineSet[];
  machines: readonly Machine[];
}

export interface ClusterVersion {
  version: string;
  /** Of the release that it runs: amd64, arm64, Multi and so on. */
  architecture?: string | undefined;
}

const ACCESS_REVIEWS: Kind = { apiVersion: "authorization.k8s.io/v1", plural: "selfsubjectaccessreviews" };
const CLUSTER_VERSIONS: Kind = { apiVersion: "config.openshift.io/v1", plural: "clusterversions" };

const versionSchema = z.object({
  status: z.object({
    desired: z.object({ version: z.string(), architecture: z.string().optional() }),
    conditions: z.array(z.object({ type: z.string(), message: z.string().default("") })).default([]),
  }),
});

/** The sets, and the Machines with their Nodes. */
export async function readMachineApi(api: KubeApi, configPath: string): Promise<SetsAndMachines> {
  const { sets, machines } = await readSetsAndMachines(api, configPath);
  // Nodes come last, so that one which has just registered is not taken for deleted.
  const nodes = await ifAllowed(api.list(NODES));
  return { sets, machines: withNodes(machines, sets, nodes?.map(parseNode)) };
}

/** Each Machine's `node` is only what its `nodeRef` says. */
export async function readSetsAndMachines(api: KubeApi, configPath: string): Promise<SetsAndMachines> {
  const [sets, machines] = await Promise.all([
    list(api, MACHINE_SETS, configPath),
    list(api, MACHINES, configPath),
  ]);
  return { sets: sets.map(parseMachineSet), machines: machines.map(parseMachine) };
}

/** Their metadata alone. None where there is no Machine API, so that a wrong cluster is reported as that first. */
export async function readOwnedSets(api: KubeApi, owner: string): Promise<KubeObject[]> {
  const options = {
    namespace: NAMESPACE,
    labelSelector: `${OWNER_LABEL}=${ownerLabel(owner)}`,
    metadataOnly: true,
  };
  return api.list(MACHINE_SETS, options).catch(ifStatus([404], []));
}

/** Undefined if the login may not read it. */
export async function readClusterVersion(api: KubeApi): Promise<ClusterVersion | undefined> {
  const object = await ifAllowed(api.get(CLUSTER_VERSIONS, { name: "version" }));
  const status = versionSchema.safeParse(object).data?.status;
  if (!status) return undefined;
  // `desired.architecture` is only ever Multi, and older releases lack it.
  const accepted = status.conditions.find(({ type }) => type === "ReleaseAccepted")?.message ?? "";
  const architecture = status.desired.architecture || /architecture="(\w+)"/.exec(accepted)?.[1];
  return { version: status.desired.version, architecture };
}

/** For optional rights and kinds: undefined where the login lacks the one, or the cluster the other. */
export function ifAllowed<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch(ifStatus([403, 404], undefined));
}

/** The names of the sets that match `sources.selector`, or undefined if it is empty. */
export async function readMatchingSets(
  api: KubeApi,
  labelSelector: string,
  configPath: string,
): Promise<string[] | undefined> {
  if (!labelSelector) return undefined;
  try {
    const sets = await api.list(MACHINE_SETS, { namespace: NAMESPACE, labelSelector, metadataOnly: true });
    return sets.map(({ metadata }) => metadata.name);
  } catch (error) {
    if (!hasStatus(error, 400)) throw error;
    throw new ShiftyardError(
      `${configPath}.sources.selector: ${JSON.stringify(labelSelector)} is not a label selector, such as tier=app: ${error.detail}`,
    );
  }
}

async function list(api: KubeApi, kind: Kind, configPath: string): Promise<KubeObject[]> {
  try {
    return await api.list(kind, { namespace: NAMESPACE });
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    throw new ShiftyardError(
      `${api.server} has no Machine API (machine.openshift.io). ${configPath} needs an OpenShift or OKD cluster on AWS; check cluster.context.`,
    );
  }
}

/** Whether the login may do this to every object of a kind. */
export async function mayDo(api: KubeApi, verb: string, kind: Kind, namespace?: string): Promise<boolean> {
  const group = kind.apiVersion.includes("/") ? kind.apiVersion.split("/")[0] : "";
  const resourceAttributes = { verb, group, resource: kind.plural, namespace };
  const review = { metadata: {}, spec: { resourceAttributes } };
  const answer = await ifAllowed(api.create(ACCESS_REVIEWS, review, { dryRun: true }));
  return answer !== undefined && !(isObject(answer.status) && answer.status.allowed === false);
}
