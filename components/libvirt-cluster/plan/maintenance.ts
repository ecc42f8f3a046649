// Which nodes this run drains, restarts, uncordons or shuts down. Pure: check-maintenance.ts says it.
import { isReady } from "../api/status.ts";
import type { Spec } from "../config/resolve.ts";
import { hasOurCordon } from "../maintenance/cordon.ts";
import { isUp } from "../maintenance/restart.ts";
import { diskSteps, disksAtNextStart, lostDisks } from "../vms/disks.ts";
import { hostnameOf, type Member } from "../vms/members.ts";
import { pendingChanges, sizesOf } from "../vms/pending.ts";
import type { CurrentState } from "./current-state.ts";
import type { PlannedVm } from "./decisions.ts";

/** A running node that has yet to get some of its hardware. */
export interface PendingNode {
  vm: Member;
  changes: string[];
  /** Why it is not restarted in this run, although `restart` asks for that. */
  heldBecause?: string | undefined;
}

export interface Maintenance {
  /** In the order of their restarts. */
  restart: PendingNode[];
  /** Those that this run does not restart. */
  pending: PendingNode[];
  shutDown: Member[];
  /** The Nodes that a killed run has left cordoned. */
  cordoned: string[];
  /** The Nodes that may be among those, in a cluster that answers only once this run has started it. */
  unseen: string[];
  /** The Nodes whose VM a killed run has drained and removed. */
  orphans: string[];
  /** Those that have lost the file of an extra disk, which only the user can put right. */
  damaged: Member[];
}

export function planMaintenance(
  spec: Spec,
  current: CurrentState,
  { bootstrap, nodes }: { bootstrap: PlannedVm; nodes: readonly PlannedVm[] },
): Maintenance {
  const { view, why } = current.cluster;
  const kept = nodes.flatMap(({ kept }) => kept ?? []);
  const hostnames = kept.map(hostnameOf);
  const marked = (view?.nodes ?? []).filter(hasOurCordon);
  const cordoned = marked.map(({ metadata }) => metadata.name).filter((name) => hostnames.includes(name));
  const known = [...current.members.map(hostnameOf), ...nodes.map(({ desired }) => desired.build.hostname)];
  const orphans = marked
    .filter((node) => !isReady(node) && !known.includes(node.metadata.name))
    .map(({ metadata }) => metadata.name);
  const damaged = kept.filter((vm) => lostDisks(vm, current.volumes).length > 0);
  if (!spec.running) {
    const shutDown = kept.filter(({ state }) => state !== "shut off");
    return { restart: [], pending: [], shutDown, cordoned, unseen: [], orphans, damaged };
  }

  function whyHeld({ joinState }: PlannedVm, vm: Member): string | undefined {
    if (bootstrap.action !== "none") return "the installation is not complete";
    if (!view) return why;
    if (joinState !== "joined") return "it has not joined yet";
    const [lost] = lostDisks(vm, current.volumes);
    return lost && `the file of its disk ${lost.serial} is gone`;
  }
  const mayRestart = spec.restart === "ifRequired";
  const all = nodes.flatMap((node) => {
    const { kept: vm } = node;
    const changes = vm ? changesAfterRepairs(vm, node, current) : [];
    return vm && changes.length > 0
      ? { vm, changes, heldBecause: mayRestart ? whyHeld(node, vm) : undefined }
      : [];
  });
  // A node that is down goes first, since the others wait for it. Masters go last, once workers have borne the change.
  const rank = ({ vm }: PendingNode) => (view && !isUp(vm, view) ? 0 : vm.member.role === "worker" ? 1 : 2);
  const restart = all
    .filter(({ heldBecause }) => mayRestart && !heldBecause)
    .sort((a, b) => rank(a) - rank(b));
  const starts = nodes.some(({ repairs }) => repairs.some(({ kind }) => kind === "start"));
  return {
    restart,
    pending: all.filter((node) => !restart.includes(node)),
    shutDown: [],
    cordoned,
    unseen: !view && starts && bootstrap.action === "none" ? hostnames : [],
    orphans,
    damaged,
  };
}

function changesAfterRepairs(
  vm: Member,
  { desired, repairs }: PlannedVm,
  { volumes }: CurrentState,
): string[] {
  // A crashed guest is started anew in any case.
  if (!vm.activeXml || vm.state === "crashed") return [];
  const { hardware, build } = desired;
  const { memoryMiB } = repairs.some(({ kind }) => kind === "memory") ? hardware : sizesOf(vm.xml);
  const disks = disksAtNextStart(vm, build, diskSteps(vm, build, volumes));
  return pendingChanges(vm, { memoryMiB, vcpus: hardware.vcpus, disks });
}
