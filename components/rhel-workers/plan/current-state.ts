// Everything that planning and preflight need to know, read once.
import { z } from "zod";
import { HEALTH_CHECKS, NAMESPACE, selectorSchema } from "../../machine-api/objects.ts";
import { readMatchingSets, readSetsAndMachines, type SetsAndMachines } from "../../machine-api/read.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { Kind } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { type HandOverFiles, locateFiles } from "../ansible/files.ts";
import { CONFIG_PATH } from "../config/path.ts";
import type { Spec } from "../config/resolve.ts";
import { type Bastion, findBastion } from "../hosts/bastion.ts";

const CLUSTER_VERSIONS: Kind = { apiVersion: "config.openshift.io/v1", plural: "clusterversions" };
const SECRETS: Kind = { apiVersion: "v1", plural: "secrets" };

const versionSchema = z.object({ status: z.object({ desired: z.object({ version: z.string() }) }) });
const healthCheckSchema = z.object({
  metadata: z.object({ name: z.string(), annotations: z.record(z.string(), z.string()).default({}) }),
  spec: z.object({ selector: selectorSchema.prefault({}), nodeStartupTimeout: z.string().default("10m") }),
});

/** `version`, `healthChecks` and `hasUserData` are unset where the login may not read them. */
export interface CurrentState extends SetsAndMachines {
  api: KubeApi;
  /** The name by which this component knows its clones. */
  owner: string;
  /** The names of the sets that match `sources.selector`, if there is one. */
  matching?: readonly string[];
  bastion: Bastion;
  files: HandOverFiles;
  version?: string;
  healthChecks?: z.infer<typeof healthCheckSchema>[];
  hasUserData?: boolean;
}

/** `workFile` gives the path of a file in the component's own folder. */
export async function readCurrentState(
  spec: Spec,
  { api, owner, workFile }: { api: KubeApi; owner: string; workFile: (name: string) => string },
): Promise<CurrentState> {
  const { userDataSecret } = spec;
  const named = {
    namespace: NAMESPACE,
    fieldSelector: `metadata.name=${userDataSecret}`,
    metadataOnly: true,
  };
  const [setsAndMachines, version, healthChecks, secrets] = await Promise.all([
    readSetsAndMachines(api, CONFIG_PATH),
    ifAllowed(api.get(CLUSTER_VERSIONS, { name: "version" })),
    ifAllowed(api.list(HEALTH_CHECKS, { namespace: NAMESPACE })),
    userDataSecret ? ifAllowed(api.list(SECRETS, named)) : undefined,
  ]);
  // These come second, so that a cluster without the Machine API is reported as that.
  const [matching, bastion] = await Promise.all([
    readMatchingSets(api, spec.sources.selector, CONFIG_PATH),
    findBastion(api, spec),
  ]);
  return {
    ...setsAndMachines,
    api,
    owner,
    files: locateFiles(spec, api.server, workFile),
    matching,
    bastion,
    version: versionSchema.safeParse(version).data?.status.desired.version,
    healthChecks: healthChecks?.flatMap((check) => healthCheckSchema.safeParse(check).data ?? []),
    hasUserData: secrets && secrets.length > 0,
  };
}

function ifAllowed<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error: unknown) => {
    if (hasStatus(error, 403, 404)) return undefined;
    throw error;
  });
}
