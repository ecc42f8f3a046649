// The VMs that a stack has changed, for a later stack that waits until they have stayed healthy.
import type { KubeApi } from "../../platform/kube/api.ts";
import { keyOf, type KubeObject } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { type ChangedMachine, publishChanged } from "../../platform/standing.ts";
import type { VmScope } from "../config/scope.ts";
import type { CurrentState } from "../plan/current-state.ts";
import { listVms } from "../plan/list-vms.ts";
import type { RolloutRecord } from "../plan/outcomes.ts";
import { INSTANCES } from "../vm/kinds.ts";
import { child, getAt } from "../vm/model/tree.ts";
import { condition, conditionOf, isRunning, signsOf } from "../vm/status.ts";
import { readChangeRecord } from "./change-record.ts";

export function publishChangedVms(
  { api, remembered: { owner } }: CurrentState,
  scope: VmScope,
  { lastChangeAt }: RolloutRecord,
): Promise<void> {
  return publishChanged(async () => {
    const silent = await withLostAgents(api, scope);
    // An owner can delete a VM or its record, which must not cut the soak short.
    const changed: ChangedMachine[] = lastChangeAt ? [{ machine: "a VM", changedAt: lastChangeAt }] : [];
    for await (const page of listVms(api, scope))
      changed.push(...page.flatMap((vm) => changedVm(vm, owner, silent) ?? []));
    return changed;
  });
}

/** Undefined if this stack has never changed the VM. `silent` has the VMs whose guest agent has gone. */
export function changedVm(vm: KubeObject, owner: string, silent: Set<string>): ChangedMachine | undefined {
  const changedAt = readChangeRecord(vm.metadata).findLast(({ stack }) => stack === owner)?.time;
  if (!changedAt) return undefined;
  const changed = { machine: `VM ${keyOf(vm.metadata)}`, changedAt };
  // Between two tries, a guest that keeps crashing has no instance.
  if (child(vm.status, "printableStatus") === "CrashLoopBackOff")
    return { ...changed, problem: "keeps crashing" };
  if (!isRunning(vm) || condition(vm, "Paused")) return changed;
  if (!signsOf(vm).ready) return { ...changed, problem: "is not Ready" };
  if (silent.has(keyOf(vm.metadata))) return { ...changed, problem: "has lost its guest agent" };
  const since = conditionOf(vm, "Ready")?.lastTransitionTime;
  return typeof since === "string" ? { ...changed, healthySince: since } : changed;
}

/** KubeVirt removes `AgentConnected` when an agent goes, and keeps what the agent has told it of the guest. */
async function withLostAgents(api: KubeApi, { namespaces }: VmScope): Promise<Set<string>> {
  const isLost = (instance: KubeObject) =>
    getAt(instance.status, ["guestOSInfo", "name"]) !== undefined && !signsOf(instance).agent;
  const lost = new Set<string>();
  for (const namespace of namespaces ?? [undefined]) {
    try {
      for await (const { items } of api.pages(INSTANCES, { namespace }))
        for (const { metadata } of items.filter(isLost)) lost.add(keyOf(metadata));
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
    }
  }
  return lost;
}
