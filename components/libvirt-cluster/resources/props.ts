// What each child resource is given, as plain values.
import { guestSshTarget, type ReadyInput } from "../../bootstrap-vm/contract.ts";
import type { BaseImageProps } from "../../libvirt/image/provider.ts";
import type { DomainProps } from "../../libvirt/lifecycle/kind.ts";
import type { RemovalProps } from "../../libvirt/lifecycle/removal.ts";
import { domainUuid } from "../../libvirt/names.ts";
import type { Deletion } from "../../platform/run-report.ts";
import type { Goal } from "../api/wait.ts";
import type { Spec } from "../config/resolve.ts";
import { hostRecords, withoutBootstrap } from "../network/records.ts";
import type { PlannedVm } from "../plan/decisions.ts";
import { ignitionPath } from "../plan/install-files.ts";
import { type Plan, vmsOf } from "../plan/plan.ts";
import type { ClusterAccess } from "../vms/guard.ts";
import { MEMBER } from "../vms/vm-kind.ts";
import type { ClusterCleanup } from "./cleanup-provider.ts";
import type { MaintenanceProps } from "./maintenance-provider.ts";
import type { NetworkProps } from "./network-provider.ts";
import type { ProbeInput } from "./probe.ts";
import type { RetirementProps } from "./retirement-provider.ts";

export function cleanupProps(plan: Plan): ClusterCleanup {
  const owners = vmsOf(plan).map(({ desired }) => desired.owner);
  const vms = [
    ...vmsOf(plan).map(({ kept, desired }) => kept?.metadata ?? desired),
    ...plan.remove.map(({ metadata }) => metadata),
  ];
  return {
    access: plan.access,
    owners,
    origins: [...new Set(vms.map(MEMBER.originOf))],
    ...(plan.bootstrap.desired.build.network.bridge && { onBridge: true }),
  };
}

export function imageProps({ libvirtUri, pool }: Spec, { access, image }: Plan): BaseImageProps {
  return { libvirtUri, owner: access.cluster, pool, ...image };
}

/** The role in a VM's resource name. */
export function vmRole({ role, label }: { role: string; label: string }): string {
  return role === "bootstrap" ? "bootstrap" : `node-${label}`;
}

export function removalProps({ access, remove, drain }: Plan): RemovalProps<ClusterAccess> {
  const leaving = remove.map((vm) => ({
    instance: vm.metadata.instance,
    ...(drain.includes(vm) && { drain: true as const }),
  }));
  return { access, remove: leaving };
}

export function maintenanceProps({ readiness }: Spec, { access, maintenance }: Plan): MaintenanceProps {
  const { cordoned, unseen, orphans, restart, shutDown } = maintenance;
  return {
    access,
    shutdownTimeoutSeconds: readiness.shutdownTimeoutSeconds,
    nodesTimeoutSeconds: readiness.nodesTimeoutSeconds,
    uncordon: [...cordoned, ...unseen],
    deleteNodes: orphans,
    restart: restart.map(({ vm }) => vm.metadata.instance),
    shutDown: shutDown.map(({ metadata }) => metadata.instance),
  };
}

/** What the run does to guests that it keeps, such as `restart lab-worker-0`. */
export function disruptions({ maintenance: { restart, shutDown } }: Plan): string[] {
  return [
    ...restart.map(({ vm }) => `restart ${vm.metadata.build.name}`),
    ...shutDown.map(({ metadata }) => `shut down ${metadata.build.name}`),
  ];
}

/** The bootstrap VM's removal at the end of an installation is part of that installation, and is not among them. */
export function deletions(plan: Plan, childName: (role: string) => string): Deletion[] {
  const built = vmsOf(plan).filter(({ action }) => action === "build");
  const leaving = [
    ...plan.remove.map(({ metadata, member }) => ({ vm: metadata, place: member })),
    ...plan.overwrite.map(({ desired, host }) => ({ vm: desired, place: host })),
  ];
  return leaving.map(({ vm, place }) => ({
    action: built.some(({ desired }) => desired.owner === vm.owner) ? "replace" : "delete",
    kind: "Domain",
    name: vm.build.name,
    resource: childName(vmRole(place)),
  }));
}

export function networkProps({ access, network }: Plan): NetworkProps | undefined {
  return network && { libvirtUri: access.libvirtUri, owner: access.cluster, ...network };
}

export function domainProps(
  { installDir }: Spec,
  { access }: Plan,
  vm: PlannedVm,
): DomainProps<ClusterAccess> {
  const { action, desired: definition, kept, repairs, host, shouldRun } = vm;
  const ignitionFile = ignitionPath(installDir, host.role);
  const instance = kept?.metadata.instance;
  return {
    access,
    definition,
    ignitionFile,
    action,
    instance,
    repairs,
    ...(!shouldRun && { staysOff: true }),
  };
}

export function retirementProps({ access, network, topology }: Plan): Omit<RetirementProps, "instance"> {
  return {
    access,
    network: network && { ...network.settings, hosts: hostRecords(withoutBootstrap(topology)) },
  };
}

/** Masters that have joined have their config, so there is nothing to wait for then. */
export function stageInput(spec: Spec, { bootstrap, nodes, access }: Plan, instance: string): ProbeInput {
  if (bootstrap.action === "none" || nodes.some(({ joinState }) => joinState === "joined"))
    return { goal: "stage" };
  const { owner, build, paths } = bootstrap.desired;
  const { sshTimeoutSeconds, stageTimeoutSeconds } = spec.readiness;
  const guest: ReadyInput = {
    name: build.name,
    stage: "mco-bootstrap",
    sshTimeoutSeconds,
    stageTimeoutSeconds,
    libvirtUri: spec.libvirtUri,
    uuid: domainUuid(owner),
    serialLog: paths.serialLog,
    target: guestSshTarget(spec, { instance, build }, access.api.knownHostsFile),
  };
  return { goal: "stage", guest };
}

export function goalInput({ readiness }: Spec, { access }: Plan, goal: Goal): ProbeInput {
  return { goal, access, timeoutSeconds: readiness[`${goal}TimeoutSeconds`] };
}
