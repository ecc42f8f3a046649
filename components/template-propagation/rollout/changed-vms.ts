// The VMs that a stack has changed, for a later stack that waits until they have stayed healthy.
import type { KubeApi } from "../../platform/kube/api.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { ifStatus } from "../../platform/kube/transport.ts";
import { type ChangedMachine, publishChanged } from "../../platform/standing.ts";
import type { VmScope } from "../config/scope.ts";
import type { CurrentState } from "../plan/current-state.ts";
import { listVms } from "../plan/fleet/list-vms.ts";
import type { RolloutRecord } from "../plan/outcomes.ts";
import { INSTANCES } from "../vm/kinds.ts";
import { child, getAt } from "../vm/model/tree.ts";
import { condition, conditionOf, isMeantToRun, signsOf } from "../vm/status.ts";
import { readChangeRecord } from "./change-record.ts";

export function publishChangedVms(
  { api, remembered: { owner } }: CurrentState,
  scope: VmScope,
  { lastChangeAt }: RolloutRecord,
): Promise<void> {
  return publishChanged(async () => {
    const problems = await readInstanceProblems(api, scope);
    // An owner can delete a VM or its record, which must not cut the soak short.
    const changed: ChangedMachine[] = lastChangeAt ? [{ machine: "a VM", changedAt: lastChangeAt }] : [];
    for await (const page of listVms(api, scope))
      changed.push(...page.flatMap((vm) => changedVm(vm, owner, problems) ?? []));
    return changed;
  });
}

/** Undefined if this stack has never changed the VM. `problems` has what only the VMs' instances show. */
export function changedVm(
  vm: KubeObject,
  owner: string,
  problems: ReadonlyMap<string, string>,
): ChangedMachine | undefined {
  const changedAt = readChangeRecord(vm.metadata).findLast(({ stack }) => stack === owner)?.time;
  if (!changedAt) return undefined;
  const changed = { machine: `VM ${keyOf(vm.metadata)}`, changedAt };
  // Between two tries, a guest that keeps crashing has no instance.
  if (child(vm.status, "printableStatus") === "CrashLoopBackOff")
    return { ...changed, problem: "keeps crashing" };
  if (condition(vm, "Paused")) {
    const isByOwner = conditionOf(vm, "Paused")?.reason !== "PausedIOError";
    return isByOwner ? changed : { ...changed, problem: "is paused by an I/O error" };
  }
  const isReady = signsOf(vm).ready;
  const problem =
    problems.get(keyOf(vm.metadata)) ?? (isMeantToRun(vm) && !isReady ? "is not Ready" : undefined);
  if (problem) return { ...changed, problem };
  const since = conditionOf(vm, "Ready")?.lastTransitionTime;
  return isReady && typeof since === "string" ? { ...changed, healthySince: since } : changed;
}

/** What is wrong with a guest, where its VM does not show it. */
export function instanceProblem(instance: KubeObject): string | undefined {
  // Unless KubeVirt starts it again, the VM reads as Stopped. An owner's stop deletes the instance.
  if (child(instance.status, "phase") === "Failed" && !instance.metadata.deletionTimestamp)
    return "has crashed";
  // KubeVirt removes `AgentConnected` when an agent goes, and keeps what the agent has told it of the guest.
  const { ready, agent } = signsOf(instance);
  const hadAgent = getAt(instance.status, ["guestOSInfo", "name"]) !== undefined;
  return ready && hadAgent && !agent ? "has lost its guest agent" : undefined;
}

async function readInstanceProblems(api: KubeApi, { namespaces }: VmScope): Promise<Map<string, string>> {
  const problemOf = (instance: KubeObject) => {
    const problem = instanceProblem(instance);
    return problem ? ([keyOf(instance.metadata), problem] as const) : undefined;
  };
  const found = [];
  for (const namespace of namespaces ?? [undefined])
    found.push(await api.listAs(INSTANCES, { namespace }, problemOf).catch(ifStatus([403], [])));
  return new Map(found.flat());
}
