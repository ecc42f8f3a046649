// What KubeVirt shows of the operating system inside an instance.
import { setCondition } from "./rules/instance.ts";
import type { Instance, Vm } from "./rules/objects.ts";

export interface Guest {
  hasAgent: boolean;
  isAlive: boolean;
  isMigrating: boolean;
  bootMs: number;
}

const UNFINISHED = { migrationUid: "under-way", completed: false };

/** Brings the instance and its VM up to date, in place. */
export function showGuest(vm: Vm, instance: Instance, { hasAgent, isAlive, isMigrating }: Guest): void {
  const { spec, status } = instance;
  if (status.phase !== "Running") return;
  if (isMigrating) status.migrationState = UNFINISHED;
  else if (status.migrationState?.migrationUid === UNFINISHED.migrationUid) delete status.migrationState;

  // The condition is removed when the agent goes. It is never False.
  setCondition(instance, "AgentConnected", hasAgent && isAlive ? { status: "True" } : undefined);
  // Without a probe, a guest that sits in its firmware's shell is Ready.
  const failsProbe = !isAlive && "readinessProbe" in spec;
  if (failsProbe) setCondition(instance, "Ready", { status: "False" });

  const isOfGuest = ({ type }: { type: string }) => type === "Ready" || type === "AgentConnected";
  const others = vm.status?.conditions?.filter((each) => !isOfGuest(each)) ?? [];
  vm.status = { ...vm.status, conditions: [...status.conditions.filter(isOfGuest), ...others] };
  if (failsProbe) delete vm.status.ready;
}
