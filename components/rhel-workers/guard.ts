// The guard depends on every clone, so the engine deletes it before any of them. That is where `destroy`,
// which runs no program, is stopped from taking joined Nodes or acting on another cluster.
import { randomUUID } from "node:crypto";
import { type ClusterIdentity, connectVerified, isSameCluster } from "../platform/kube/cluster-identity.ts";
import type { DynamicType } from "../platform/pulumi/dynamic-resource.ts";
import { failOn } from "../platform/errors.ts";
import { isObject, sameJson } from "../platform/json.ts";
import type { ClusterRef } from "../platform/kube/kubeconfig.ts";
import { defineProvider, hasUnknown } from "../platform/pulumi/define-provider.ts";
import { goneFault } from "./hosts.ts";
import { MACHINE_SETS, NAMESPACE } from "./machine-api.ts";
import { isOwnedBy, OWNER_LABEL, ownerLabel } from "./marks.ts";
import { joinedFault } from "./node-loss.ts";
import { readFleet } from "./survey.ts";

export interface Guarded {
  cluster: ClusterRef;
  identity: ClusterIdentity;
  stack: string;
  /** The id of each clone's resource, by the clone's name. */
  sets: Record<string, string>;
  deleteJoined: boolean;
}

interface Inputs extends Guarded {
  /** Clones on the cluster that the config gives up. Preflight has cleared them. */
  retired: string[];
}

export const GUARD: DynamicType<Guarded> = {
  name: "RhelWorkersGuard",
  module: "rhel-workers/guard",
  outputs: ["cluster", "identity", "stack", "sets", "deleteJoined"],
};

export default defineProvider<Inputs, Inputs, Guarded>({
  async check(inputs, old) {
    if (!old) return inputs;
    const api = await connectVerified(inputs.cluster, inputs.identity);
    const isLive = async (name: string) =>
      Boolean(await api.get(MACHINE_SETS, { namespace: NAMESPACE, name }));
    // A stack that moves must first store its new cluster, or no refresh could find its clones gone.
    const moved = !isSameCluster(old.identity, inputs.identity);
    const faults = Object.keys(old.sets).map(async (name) => {
      if (inputs.retired.includes(name) || hasUnknown(inputs.sets[name])) return [];
      const [wanted, live] = [name in inputs.sets, await isLive(name)];
      if (wanted === live || (wanted && moved)) return [];
      // The engine would delete a clone that the program no longer finds, whatever the reason.
      return wanted ? goneFault(name) : unlabelledFault(name, inputs.stack);
    });
    failOn((await Promise.all(faults)).flat());
    return inputs;
  },
  diff(old, inputs) {
    // Before `up --replace` deletes a clone, the engine asks with all of `sets` unknown.
    if (!isObject(inputs.sets)) return { changes: true, replaces: ["sets"] };
    return { changes: !sameJson(old, guarded(inputs)) || orphans(inputs, old).length > 0 };
  },
  create: async (inputs) => ({ id: randomUUID(), outputs: await settle(inputs) }),
  update: (_id, old, inputs) => settle(inputs, old),
  async read(_id, old) {
    await connectVerified(old.cluster, old.identity);
    return old;
  },
  async delete(_id, old) {
    const api = await connectVerified(old.cluster, old.identity);
    if (old.deleteJoined) return;
    const { sets, machines } = await readFleet(api);
    const clones = sets.filter((set) => set.metadata.name in old.sets || isOwnedBy(set, old.stack));
    failOn(clones.flatMap((set) => joinedFault(set, machines)));
  },
});

function guarded({ retired, ...rest }: Inputs): Guarded {
  return rest;
}

/** Retired clones that the engine may not know, after a killed run or a lost state file. */
function orphans({ retired }: Inputs, old: Guarded | undefined): string[] {
  return retired.filter((name) => !(name in (old?.sets ?? {})));
}

async function settle(inputs: Inputs, old?: Guarded): Promise<Guarded> {
  for (const name of orphans(inputs, old)) {
    const api = await connectVerified(inputs.cluster, inputs.identity);
    await api.delete(MACHINE_SETS, { namespace: NAMESPACE, name }, { propagationPolicy: "Background" });
  }
  return guarded(inputs);
}

function unlabelledFault(name: string, stack: string): string {
  return `MachineSet ${name} is this stack's, but was not found by its label. Run \`oc label --overwrite -n ${NAMESPACE} machineset.machine.openshift.io ${name} ${OWNER_LABEL}=${ownerLabel(stack)}\`.`;
}
