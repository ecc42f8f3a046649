// The cleanup is made before any clone, and on `destroy` it deletes them in place of the Kubernetes plugin. The guard
// comes after the clones, so without the cleanup a first `up` that was killed would leave Nodes unguarded.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { dynamic } from "@pulumi/pulumi";
import { failOn, ShiftyardError } from "../../platform/errors.ts";
import {
  type ClusterIdentity,
  connectVerified,
  isSameCluster,
} from "../../platform/kube/cluster-identity.ts";
import type { ClusterRef } from "../../platform/kube/kubeconfig.ts";
import { defineProvider, progress, storeOnly } from "../../platform/pulumi/define-provider.ts";
import type { DynamicType } from "../../platform/pulumi/dynamic-resource.ts";
import { count, someOf } from "../../platform/text.ts";
import { joinedNodeErrors } from "../guard/node-loss.ts";
import { pendingDrains } from "../nodes.ts";
import { MACHINE_SETS } from "../objects.ts";
import { isOwnedBy } from "../ownership.ts";
import { readMachineApi, readSetsAndMachines } from "../read.ts";

/** Deleting a set drains its Nodes, which the Kubernetes plugin's own 10 minutes often do not cover. */
export const DELETE_MINUTES = 45;

export interface CleanupState {
  cluster: ClusterRef;
  identity: ClusterIdentity;
  /** The owner's name. */
  stack: string;
  deleteJoined: boolean;
  /** Clones that may be another stack's, and so stay. */
  inherited: string[];
}

/** The type of a component's cleanup. `module` names in runtime.cjs the file that calls `defineCleanup`. */
export function cleanupType(name: string, module: string): DynamicType<CleanupState> {
  return { name, module, outputs: ["cluster", "identity", "stack", "deleteJoined", "inherited"] };
}

export function defineCleanup(configPath: string, report = progress): dynamic.ResourceProvider {
  // The engine also deletes a cleanup that `up --replace` has replaced, and the clones must outlive that one.
  // It checks what the program declares before it deletes anything, and `destroy` checks nothing.
  const declared: CleanupState[] = [];
  const hasSuccessor = (old: CleanupState) =>
    declared.some(({ stack, identity }) => stack === old.stack && isSameCluster(identity, old.identity));
  return defineProvider<CleanupState, CleanupState, CleanupState>({
    ...storeOnly<CleanupState>(() => randomUUID()),
    check(given) {
      declared.push(given);
      return given;
    },
    async delete(_id, old) {
      if (!hasSuccessor(old)) await deleteClones(old, configPath, report);
    },
  });
}

async function deleteClones(
  { cluster, identity, stack, deleteJoined, inherited }: CleanupState,
  configPath: string,
  report: (line: string) => void,
): Promise<void> {
  const api = await connectVerified(cluster, identity);
  const { sets, machines } = await readMachineApi(api, configPath);
  const clones = sets.filter((set) => isOwnedBy(set, stack) && !inherited.includes(set.metadata.name));
  if (!deleteJoined) failOn(clones.flatMap((set) => joinedNodeErrors(set, machines, configPath)));
  if (inherited.length > 0) {
    report(`These MachineSets stay, as they existed before this stack's state did: ${inherited.join(", ")}.`);
  }
  // In the foreground, a set remains until its Machines are gone.
  const deleteOptions = { propagationPolicy: "Foreground" };
  await Promise.all(clones.map(({ metadata }) => api.delete(MACHINE_SETS, metadata, deleteOptions)));

  const [started, reported] = [Date.now(), new Set<string>()];
  for (;;) {
    const now = await readSetsAndMachines(api, configPath);
    const left = now.sets.filter((set) => clones.some(({ metadata }) => metadata.uid === set.metadata.uid));
    if (left.length === 0) return;
    const drains = left.flatMap((set) => pendingDrains(set, now.machines));
    const waited = Date.now() - started;
    if (waited > DELETE_MINUTES * 60_000) {
      const start = `Gave up after ${DELETE_MINUTES} min, with ${count(left.length, "MachineSet")} still being deleted (${someOf(left.map(({ metadata }) => metadata.name))}).`;
      throw new ShiftyardError([start, ...drains, "Run the command again to go on waiting."].join("\n"));
    }
    // A drain that has only just begun is not worth a line.
    for (const line of waited > 10_000 ? drains : []) {
      if (!reported.has(line)) report(line);
      reported.add(line);
    }
    await sleep(Math.min(5000, 200 + waited / 4));
  }
}
