import { ShiftyardError } from "../platform/errors.ts";
import type { KubeApi } from "../platform/kube/api.ts";
import type { Kind } from "../platform/kube/objects.ts";
import { hasStatus } from "../platform/kube/transport.ts";
import {
  type Machine,
  MACHINE_SETS,
  MACHINES,
  type MachineSet,
  NAMESPACE,
  parseMachine,
  parseMachineSet,
} from "./objects.ts";

export interface SetsAndMachines {
  sets: readonly MachineSet[];
  machines: readonly Machine[];
}

export async function readSetsAndMachines(api: KubeApi, configPath: string): Promise<SetsAndMachines> {
  const list = (kind: Kind) => api.list(kind, { namespace: NAMESPACE });
  try {
    const [sets, machines] = await Promise.all([list(MACHINE_SETS), list(MACHINES)]);
    return { sets: sets.map(parseMachineSet), machines: machines.map(parseMachine) };
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    throw new ShiftyardError(
      `${api.server} has no Machine API (machine.openshift.io). ${configPath} needs an OpenShift or OKD cluster on AWS; check cluster.context.`,
    );
  }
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
