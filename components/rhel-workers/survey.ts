// Everything that planning and preflight need from the cluster, read once and at the same time.
import { z } from "zod";
import { ShiftyardError } from "../platform/errors.ts";
import type { KubeApi } from "../platform/kube/api.ts";
import type { Kind } from "../platform/kube/objects.ts";
import { hasStatus } from "../platform/kube/transport.ts";
import { type Bastion, findBastion } from "./bastion.ts";
import {
  HEALTH_CHECKS,
  type Machine,
  MACHINE_SETS,
  MACHINES,
  type MachineSet,
  NAMESPACE,
  parseMachine,
  parseMachineSet,
  selectorSchema,
} from "./machine-api.ts";
import type { Listing } from "./plan.ts";
import type { Spec } from "./config/resolve.ts";

const CLUSTER_VERSIONS: Kind = { apiVersion: "config.openshift.io/v1", plural: "clusterversions" };
const SECRETS: Kind = { apiVersion: "v1", plural: "secrets" };

const versionSchema = z.object({ status: z.object({ desired: z.object({ version: z.string() }) }) });
const healthCheckSchema = z.object({
  metadata: z.object({ name: z.string(), annotations: z.record(z.string(), z.string()).default({}) }),
  spec: z.object({ selector: selectorSchema.prefault({}), nodeStartupTimeout: z.string().default("10m") }),
});

export interface Fleet {
  sets: readonly MachineSet[];
  machines: readonly Machine[];
}

/** What is optional here is unset where it may not be read. */
export interface Survey extends Fleet, Listing {
  bastion: Bastion;
  version?: string;
  healthChecks?: z.infer<typeof healthCheckSchema>[];
  hasUserData?: boolean;
}

export async function surveyCluster(api: KubeApi, spec: Spec): Promise<Survey> {
  const { userDataSecret } = spec;
  const named = {
    namespace: NAMESPACE,
    fieldSelector: `metadata.name=${userDataSecret}`,
    metadataOnly: true,
  };
  const [fleet, version, healthChecks, secrets] = await Promise.all([
    readFleet(api),
    ifAllowed(api.get(CLUSTER_VERSIONS, { name: "version" })),
    ifAllowed(api.list(HEALTH_CHECKS, { namespace: NAMESPACE })),
    userDataSecret ? ifAllowed(api.list(SECRETS, named)) : undefined,
  ]);
  // These come second, so that a cluster without the Machine API is reported as that.
  const [matching, bastion] = await Promise.all([
    matchingSets(api, spec.sources.selector),
    findBastion(api, spec),
  ]);
  return {
    ...fleet,
    matching,
    bastion,
    version: versionSchema.safeParse(version).data?.status.desired.version,
    healthChecks: healthChecks?.flatMap((check) => healthCheckSchema.safeParse(check).data ?? []),
    hasUserData: secrets && secrets.length > 0,
  };
}

export async function readFleet(api: KubeApi): Promise<Fleet> {
  const list = (kind: Kind) => api.list(kind, { namespace: NAMESPACE });
  try {
    const [sets, machines] = await Promise.all([list(MACHINE_SETS), list(MACHINES)]);
    return { sets: sets.map(parseMachineSet), machines: machines.map(parseMachine) };
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    throw new ShiftyardError(
      `${api.server} has no Machine API (machine.openshift.io). rhelWorkers needs an OpenShift or OKD cluster on AWS; check cluster.context.`,
    );
  }
}

async function matchingSets(api: KubeApi, labelSelector: string): Promise<string[] | undefined> {
  if (!labelSelector) return undefined;
  try {
    const sets = await api.list(MACHINE_SETS, { namespace: NAMESPACE, labelSelector, metadataOnly: true });
    return sets.map(({ metadata }) => metadata.name);
  } catch (error) {
    if (!hasStatus(error, 400)) throw error;
    throw new ShiftyardError(
      `rhelWorkers.sources.selector: ${JSON.stringify(labelSelector)} is not a label selector, such as tier=app: ${error.detail}`,
    );
  }
}

function ifAllowed<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error: unknown) => {
    if (hasStatus(error, 403, 404)) return undefined;
    throw error;
  });
}
