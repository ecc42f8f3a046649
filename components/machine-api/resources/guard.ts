// The Node guard depends on every clone, so the engine deletes it before any of them. `destroy` runs no program,
// so the guard's `delete` is what stops it, before anything is dropped, from removing joined Nodes or acting on
// another cluster.
import { randomUUID } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";
import { failOn } from "../../platform/errors.ts";
import { isObject, sameJson } from "../../platform/json.ts";
import {
  type ClusterIdentity,
  connectVerified,
  isSameCluster,
} from "../../platform/kube/cluster-identity.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";
import type { Kind } from "../../platform/kube/objects.ts";
import { defineProvider, hasUnknown } from "../../platform/pulumi/define-provider.ts";
import type { DynamicType } from "../../platform/pulumi/dynamic-resource.ts";
import { joinedNodeErrors } from "../guard/node-loss.ts";
import { MACHINE_AUTOSCALERS, MACHINE_SETS, NAMESPACE } from "../objects.ts";
import { isOwnedBy, OWNER_LABEL, ownerLabel } from "../ownership.ts";
import { setGoneError } from "../progress.ts";
import { readMachineApi } from "../read.ts";

export interface GuardState {
  cluster: ClusterRef;
  identity: ClusterIdentity;
  /** The owner's name. */
  stack: string;
  /** The id of each clone's resource, by the clone's name. */
  sets: Record<string, string>;
  deleteJoined: boolean;
}

interface Inputs extends GuardState {
  /** Clones on the cluster that the config no longer asks for. Preflight has checked that they may go. */
  retired: string[];
  /** The engine would delete these last, so they could undo a new count, and it misses any that its state lacks. */
  retiredAutoscalers?: string[];
  /** Clones that may be another stack's, and so are not in `sets`. */
  inherited?: string[];
}

/** The type of a component's guard. `module` names in runtime.cjs the file that calls `defineGuard`. */
export function guardType(name: string, module: string): DynamicType<GuardState> {
  return { name, module, outputs: ["cluster", "identity", "stack", "sets", "deleteJoined"] };
}

export function defineGuard(configPath: string): dynamic.ResourceProvider {
  // Under `up --replace`, the engine checks a new guard without the old one's inputs, and then deletes the old one.
  const declared: Inputs[] = [];
  return defineProvider<Inputs, Inputs, GuardState>({
    async check(inputs, old) {
      declared.push(inputs);
      if (old) await checkRecordedSets(old, inputs, configPath);
      return inputs;
    },
    diff(old, inputs) {
      // Before `up --replace` deletes a clone, the engine asks with all of `sets` unknown.
      if (!isObject(inputs.sets)) return { changes: true, replaces: ["sets"] };
      return { changes: !sameJson(old, stateOf(inputs)) || deletions(inputs, old).length > 0 };
    },
    create: async (inputs) => ({ id: randomUUID(), outputs: await deleteRetired(inputs) }),
    update: (_id, old, inputs) => deleteRetired(inputs, old),
    async read(_id, old) {
      await connectVerified(old.cluster, old.identity);
      return old;
    },
    async delete(_id, old) {
      const successor = declared.findLast(
        ({ stack, identity }) => stack === old.stack && isSameCluster(identity, old.identity),
      );
      if (successor) return checkRecordedSets(old, successor, configPath);
      const api = await connectVerified(old.cluster, old.identity);
      if (old.deleteJoined) return;
      const { sets, machines } = await readMachineApi(api, configPath);
      const clones = sets.filter((set) => set.metadata.name in old.sets || isOwnedBy(set, old.stack));
      failOn(clones.flatMap((set) => joinedNodeErrors(set, machines, configPath)));
    },
  });
}

/** Refuses a run that would drop a recorded clone unasked, or that wants one which is gone. */
async function checkRecordedSets(old: GuardState, inputs: Inputs, configPath: string): Promise<void> {
  const api = await connectVerified(inputs.cluster, inputs.identity);
  const isLive = async (name: string) => Boolean(await api.get(MACHINE_SETS, { namespace: NAMESPACE, name }));
  // After `cluster.moveTo`, the clones are missing from the new cluster. That must pass here, so that the
  // new cluster is stored and a refresh can then drop them from state.
  const moved = !isSameCluster(old.identity, inputs.identity);
  const errors = Object.keys(old.sets).map(async (name) => {
    if (inputs.retired.includes(name) || hasUnknown(inputs.sets[name])) return [];
    const [wanted, live] = [name in inputs.sets, await isLive(name)];
    if (wanted === live || (wanted && moved)) return [];
    // Only a memory that was replaced takes the stack's own clones for inherited.
    if (inputs.inherited?.includes(name))
      return `MachineSet ${name} is this stack's, but the stack has lost its record of that. Set ${configPath}.reclaim to true for one \`pulumi up\`.`;
    // A live clone that the program no longer declares has lost its label, and the engine would delete it.
    return wanted ? setGoneError(name) : missingLabelError(name, inputs.stack);
  });
  failOn((await Promise.all(errors)).flat());
}

function stateOf({ retired, retiredAutoscalers, inherited, ...rest }: Inputs): GuardState {
  return rest;
}

/** Retired autoscalers, and the retired clones that the engine may not know, after a killed run or a lost state file. */
function deletions(
  { retired, retiredAutoscalers = [] }: Inputs,
  old?: GuardState,
): { kind: Kind; name: string }[] {
  return [
    ...retiredAutoscalers.map((name) => ({ kind: MACHINE_AUTOSCALERS, name })),
    ...retired.filter((name) => !(name in (old?.sets ?? {}))).map((name) => ({ kind: MACHINE_SETS, name })),
  ];
}

async function deleteRetired(inputs: Inputs, old?: GuardState): Promise<GuardState> {
  for (const { kind, name } of deletions(inputs, old)) {
    const api = await connectVerified(inputs.cluster, inputs.identity);
    await api.delete(kind, { namespace: NAMESPACE, name }, { propagationPolicy: "Background" });
  }
  return stateOf(inputs);
}

function missingLabelError(name: string, owner: string): string {
  return `MachineSet ${name} is this stack's, but was not found by its label. Run \`oc label --overwrite -n ${NAMESPACE} machineset.machine.openshift.io ${name} ${OWNER_LABEL}=${ownerLabel(owner)}\`.`;
}
