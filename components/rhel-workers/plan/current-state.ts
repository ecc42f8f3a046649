// Everything that planning and preflight need to know, read once.
import { z } from "zod";
import { HEALTH_CHECKS, NAMESPACE, selectorSchema } from "../../machine-api/objects.ts";
import {
  ifAllowed,
  readClusterVersion,
  readMachineApi,
  readMatchingSets,
  type SetsAndMachines,
} from "../../machine-api/read.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { Kind } from "../../platform/kube/objects.ts";
import { type HandOverFiles, locateFiles } from "../ansible/files.ts";
import { CONFIG_PATH } from "../config/path.ts";
import type { Spec } from "../config/resolve.ts";
import { type Bastion, findBastion } from "../hosts/bastion.ts";

const MACHINE_CONFIGS: Kind = {
  apiVersion: "machineconfiguration.openshift.io/v1",
  plural: "machineconfigs",
};
/** The installer makes this MachineConfig only for a cluster in FIPS mode. */
const FIPS_CONFIG = { name: "99-worker-fips" };
const SECRETS: Kind = { apiVersion: "v1", plural: "secrets" };

const healthCheckSchema = z.object({
  metadata: z.object({ name: z.string(), annotations: z.record(z.string(), z.string()).default({}) }),
  spec: z.object({ selector: selectorSchema.prefault({}), nodeStartupTimeout: z.string().default("10m") }),
});

/** `version`, `healthChecks` and `hasUserData` are unset where the login may not read them. */
export interface CurrentState extends SetsAndMachines {
  api: KubeApi;
  /** The name by which this component knows its clones. */
  owner: string;
  /** Its clones that may be another stack's. */
  inherited?: readonly string[] | undefined;
  /** The names of the sets that match `sources.selector`, if there is one. */
  matching?: readonly string[];
  bastion: Bastion;
  files: HandOverFiles;
  version?: string;
  healthChecks?: z.infer<typeof healthCheckSchema>[];
  hasUserData?: boolean;
  isFips?: boolean;
}

/** `workFile` gives the path of a file in the component's own folder. */
export async function readCurrentState(
  spec: Spec,
  api: KubeApi,
  { stack: owner, inherited }: { stack: string; inherited?: string[] | undefined },
  workFile: (name: string) => string,
): Promise<CurrentState> {
  const { userDataSecret } = spec;
  const named = {
    namespace: NAMESPACE,
    fieldSelector: `metadata.name=${userDataSecret}`,
    metadataOnly: true,
  };
  const [setsAndMachines, release, healthChecks, fips, secrets] = await Promise.all([
    readMachineApi(api, CONFIG_PATH),
    readClusterVersion(api),
    ifAllowed(api.list(HEALTH_CHECKS, { namespace: NAMESPACE })),
    ifAllowed(api.get(MACHINE_CONFIGS, FIPS_CONFIG)),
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
    inherited,
    files: locateFiles(spec, api.server, workFile),
    matching,
    bastion,
    version: release?.version,
    healthChecks: healthChecks?.flatMap((check) => healthCheckSchema.safeParse(check).data ?? []),
    isFips: fips !== undefined,
    hasUserData: secrets && secrets.length > 0,
  };
}
