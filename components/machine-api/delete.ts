// The only code that deletes a MachineSet or a MachineAutoscaler. The engine retains both, so the Kubernetes plugin
// never does.
import { setTimeout as sleep } from "node:timers/promises";
import { failOn, ShiftyardError } from "../platform/errors.ts";
import type { KubeApi } from "../platform/kube/api.ts";
import type { Kind, Metadata } from "../platform/kube/objects.ts";
import { failIfCancelled } from "../platform/pulumi/stopping.ts";
import { count, someOf } from "../platform/text.ts";
import { joinedNodeErrors } from "./guard/node-loss.ts";
import { pendingDrains } from "./nodes.ts";
import { MACHINE_AUTOSCALERS, MACHINE_SETS, type MachineSet, NAMESPACE } from "./objects.ts";
import { isOwnedBy } from "./ownership.ts";
import { readMachineApi, readSetsAndMachines } from "./read.ts";

/** How long the Nodes of deleted sets get to drain. */
const DRAIN_MINUTES = 45;

export interface CloneDeletion {
  /** The owner's name. A set without its label stays. */
  stack: string;
  /** Which of the owner's sets go. */
  isChosen(set: MachineSet): boolean;
  /** The names of the MachineAutoscalers that go with them. */
  autoscalers?: readonly string[] | undefined;
  deleteJoined: boolean;
}

/** Deletes nothing if any of the sets has a Node that it may not lose. Returns once they are gone. */
export async function deleteClones(
  api: KubeApi,
  { stack, isChosen, autoscalers = [], deleteJoined }: CloneDeletion,
  configPath: string,
  report: (line: string) => void,
): Promise<void> {
  const { sets, machines } = await readMachineApi(api, configPath);
  const clones = sets.filter((set) => isOwnedBy(set, stack) && isChosen(set));
  if (!deleteJoined) failOn(clones.flatMap((set) => joinedNodeErrors(set, machines, configPath)));
  await deleteAutoscalers(api, stack, autoscalers);
  if (clones.length > 0) failIfCancelled(`Not deleted: ${namesOf(clones)}.`);
  // In the foreground, a set remains until its Machines are gone.
  await Promise.all(clones.map(({ metadata }) => deleteAsRead(api, MACHINE_SETS, metadata, "Foreground")));
  await waitUntilGone(api, clones, configPath, report);
}

export async function deleteAutoscalers(
  api: KubeApi,
  stack: string,
  names: readonly string[],
): Promise<void> {
  for (const name of names) {
    const live = await api.get(MACHINE_AUTOSCALERS, { namespace: NAMESPACE, name });
    if (!live || !isOwnedBy(live, stack)) continue;
    failIfCancelled(`MachineAutoscaler ${name} was not deleted.`);
    await deleteAsRead(api, MACHINE_AUTOSCALERS, live.metadata, "Background");
  }
}

/** Fails if another object has taken the name since this one was read. */
function deleteAsRead(
  api: KubeApi,
  kind: Kind,
  metadata: Metadata,
  propagationPolicy: string,
): Promise<void> {
  return api.delete(kind, metadata, { propagationPolicy, preconditions: { uid: metadata.uid } });
}

async function waitUntilGone(
  api: KubeApi,
  deleted: readonly MachineSet[],
  configPath: string,
  report: (line: string) => void,
): Promise<void> {
  const started = Date.now();
  const reported = new Set<string>();
  for (;;) {
    const now = await readSetsAndMachines(api, configPath);
    const left = now.sets.filter((set) => deleted.some(({ metadata }) => metadata.uid === set.metadata.uid));
    if (left.length === 0) return;
    failIfCancelled(`The cluster goes on deleting ${namesOf(left)}.`);
    const drains = left.flatMap((set) => pendingDrains(set, now.machines));
    const waited = Date.now() - started;
    if (waited > DRAIN_MINUTES * 60_000) {
      const start = `Gave up after ${DRAIN_MINUTES} min, with ${count(left.length, "MachineSet")} still being deleted (${namesOf(left)}).`;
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

function namesOf(sets: readonly MachineSet[]): string {
  return someOf(sets.map(({ metadata }) => metadata.name));
}
