// The Node guard depends on every clone, so the engine deletes it before any of them. `destroy` runs no program,
// so the guard's `delete` is what stops it, before anything is dropped, from removing joined Nodes or acting on
// another cluster. In an `up`, the guard lets go of the autoscalers and sets that the stack no longer manages.
import { randomUUID } from "node:crypto";
import type { dynamic } from "@pulumi/pulumi";
import { failOn, ShiftyardError } from "../../platform/errors.ts";
import { isObject, sameJson } from "../../platform/json.ts";
import { connectVerified, isSameCluster } from "../../platform/kube/cluster-identity.ts";
import {
  defineProvider,
  hasUnknown,
  refuseIfProviderIsReplaced,
} from "../../platform/pulumi/define-provider.ts";
import type { DynamicType } from "../../platform/pulumi/dynamic-resource.ts";
import { deleteAutoscalers } from "../delete.ts";
import { joinedNodeErrors } from "../guard/node-loss.ts";
import { MACHINE_SETS, type MachineSet, NAMESPACE } from "../objects.ts";
import { isAppliedByShiftyard, isOwnedBy, isReleased, labelCommand } from "../ownership.ts";
import { setGoneError } from "../progress.ts";
import { readMachineApi } from "../read.ts";
import { type Released, release } from "../release.ts";
import { type CloneOwner, isSameOwner } from "./owner.ts";

export interface GuardState extends CloneOwner {
  /** The id of each clone's resource, by the clone's name. */
  sets: Record<string, string>;
  /** The names of the clones that have a MachineAutoscaler. */
  autoscalers?: string[];
  /** Unset up to format 2, where the engine has stored the clones as ones that the Kubernetes plugin deletes. */
  retained?: true;
}

export interface GuardProps extends GuardState {
  /** Clones on the cluster that the config no longer asks for. Preflight has checked that they may go. */
  retired: string[];
  /** These go before the wait for Nodes, in which they could undo a new count. */
  retiredAutoscalers?: string[] | undefined;
  released?: Released | undefined;
  /** Clones that may be another stack's, and so are not in `sets`. */
  inherited?: string[] | undefined;
}

const UPGRADE_FIRST =
  "This run would replace a MachineSet that an earlier Shiftyard stored, which would delete it with its Nodes. Run one plain `pulumi up` first, with no --replace and with the Kubernetes provider as it was. If that provider no longer works, drop each set from the state with `pulumi state delete --target-dependents URN`: it keeps running, and the next `up` takes it back.";

/** The type of a component's guard. `module` names in runtime.cjs the file that calls `defineGuard`. */
export function guardType(name: string, module: string): DynamicType<GuardState> {
  const outputs = [
    "cluster",
    "identity",
    "stack",
    "sets",
    "autoscalers",
    "retained",
    "deleteJoined",
  ] as const;
  return { name, module, outputs };
}

export function defineGuard(configPath: string): dynamic.ResourceProvider {
  return defineProvider<GuardProps, GuardProps, GuardState>({
    async check(inputs, old) {
      if (!old?.retained) failOn((inputs.released?.sets ?? []).map(earlyReleaseError));
      if (old) await checkRecordedSets(old, inputs, configPath);
      return inputs;
    },
    diff(old, inputs) {
      // Before the engine replaces a clone, and before it takes any step for that, it asks with all of `sets` unknown.
      if (!isObject(inputs.sets) && !old.retained) throw new ShiftyardError(UPGRADE_FIRST);
      return { changes: !sameJson(old, stateOf(inputs)) || hasWork(inputs) };
    },
    create: async (inputs) => ({ id: randomUUID(), outputs: await letGo(inputs) }),
    update: (_id, _old, inputs) => letGo(inputs),
    async read(_id, old) {
      await connectVerified(old.cluster, old.identity);
      return old;
    },
    succeeds: isSameOwner,
    async delete(_id, old, successor) {
      if (successor) return checkRecordedSets(old, successor, configPath);
      const api = await connectVerified(old.cluster, old.identity);
      if (old.deleteJoined) return;
      refuseIfProviderIsReplaced();
      const { sets, machines } = await readMachineApi(api, configPath);
      // A stack of format 1 has no cleanup to check the sets that an interrupted `up` added.
      const isAtRisk = (set: MachineSet) =>
        Object.hasOwn(old.sets, set.metadata.name) ||
        (!old.retained && isOwnedBy(set, old.stack) && isAppliedByShiftyard(set));
      failOn(sets.filter(isAtRisk).flatMap((set) => joinedNodeErrors(set, machines, configPath)));
    },
  });
}

/** Refuses a run that would drop a recorded clone unasked, or that wants one which is gone. */
async function checkRecordedSets(old: GuardState, inputs: GuardProps, configPath: string): Promise<void> {
  const api = await connectVerified(inputs.cluster, inputs.identity);
  // After `cluster.moveTo`, the clones are missing from the new cluster. That must pass here, so that the
  // new cluster is stored and a refresh can then drop them from state.
  const moved = !isSameCluster(old.identity, inputs.identity);
  const leaving = [...inputs.retired, ...(inputs.released?.sets ?? [])];
  const errors = Object.keys(old.sets).map(async (name) => {
    if (leaving.includes(name) || hasUnknown(inputs.sets[name])) return [];
    const wanted = Object.hasOwn(inputs.sets, name);
    const live = await api.get(MACHINE_SETS, { namespace: NAMESPACE, name });
    if (wanted) return live || moved ? [] : setGoneError(name);
    // A run that was killed may have released it without storing that.
    if (!live || (old.retained && isReleased(live))) return [];
    // Only a memory that was replaced takes the stack's own clones for inherited.
    if (inputs.inherited?.includes(name))
      return `MachineSet ${name} is this stack's, but the stack has lost its record of that. Set ${configPath}.reclaim to true for one \`pulumi up\`.`;
    return `MachineSet ${name} is this stack's, but was not found by its label. Run \`${labelCommand(name, inputs.stack)}\`.`;
  });
  failOn((await Promise.all(errors)).flat());
}

function stateOf({ retired, retiredAutoscalers, released, inherited, ...rest }: GuardProps): GuardState {
  return rest;
}

function hasWork({ retiredAutoscalers = [], released }: GuardProps): boolean {
  return retiredAutoscalers.length > 0 || released !== undefined;
}

async function letGo(inputs: GuardProps): Promise<GuardState> {
  if (hasWork(inputs)) {
    const api = await connectVerified(inputs.cluster, inputs.identity);
    await deleteAutoscalers(api, inputs.stack, inputs.retiredAutoscalers ?? []);
    if (inputs.released) await release(api, inputs.stack, inputs.released);
  }
  return stateOf(inputs);
}

// The engine goes by the options that it has stored, and an earlier release's would have it delete the set.
function earlyReleaseError(name: string): string {
  return `MachineSet ${name} cannot be released until this version of Shiftyard has finished one \`pulumi up\` of the stack. Run one without \`release\` first.`;
}
