// Whether to build, keep or remove each VM.
import { DISK_GONE, hasLostDisk, neverRan } from "../../libvirt/domains/read-vm.ts";
import type { BuildSettings, VmDefinition } from "../../libvirt/domains/vm-definition.ts";
import type { Repair } from "../../libvirt/lifecycle/kind.ts";
import { diskVolume } from "../../libvirt/names.ts";
import type { Volume } from "../../libvirt/volumes.ts";
import { Finding } from "../../platform/findings.ts";
import { sameJson } from "../../platform/json.ts";
import { JOIN_WINDOW_MS } from "../api/approval.ts";
import { type ClusterAnswer, nodeNamesIn } from "../api/read-cluster.ts";
import { type Host, PLACE, type Spec } from "../config/resolve.ts";
import { isNode, type JoinState, joinState, type Member } from "../vms/members.ts";
import { buildAfter, diskSteps } from "../vms/disks.ts";
import { guardedRemovals, undrainedErrors } from "../vms/guard.ts";
import { oldMemberErrors, quorumErrors } from "../vms/quorum.ts";
import { neededRepairs } from "../vms/repairs.ts";
import type { CurrentState } from "./current-state.ts";

export interface VmInput {
  host: Host;
  desired: VmDefinition;
  live: Member | undefined;
  shouldRun: boolean;
}

export interface PlannedVm extends VmInput {
  /** `none` is for the bootstrap VM of a cluster that no longer has one. */
  action: "build" | "keep" | "none";
  kept?: Member | undefined;
  /** Of the kept VM. */
  joinState: JoinState;
  repairs: Repair[];
  /** Why the live VM cannot be kept. */
  rebuildReasons: string[];
  /** The settings in which the kept VM differs from a new one. */
  outdated: string[];
  findings: Finding[];
}

/** DNS, the load balancer and the cluster's certificates hold these, so a kept VM may not differ in them. */
const ADDRESSING = ["network", "mac", "hostname", "ipAddress", "role"];
const START_AGAIN = `To install anew, change ${PLACE}.generation and set deleteJoined: true.`;

export function decideNode(input: VmInput, current: CurrentState): PlannedVm {
  const { live, desired } = input;
  const nodeNames = current.cluster.view && nodeNamesIn(current.cluster.view);
  if (!live) {
    const hostname = desired.build.hostname ?? "";
    const isSameInstallation = current.members.some(
      ({ metadata }) => metadata.build.generation === desired.build.generation,
    );
    const stale = `${input.host.place}: the cluster has a Node ${hostname}, but this stack has no VM for it, and a new one could not join. Run \`oc delete node ${hostname}\`.`;
    return build(input, [], nodeNames?.has(hostname) && isSameInstallation ? [Finding.error(stale)] : []);
  }
  const state = joinState(live, nodeNames);
  const reasons = whyRebuild(live, input, current);
  if (isOtherGeneration(input)) return build(input, ["generation changed"]);
  if (state !== "no") return keep(input, live, state, current);
  if (current.now - Date.parse(live.member.builtAt) > JOIN_WINDOW_MS)
    reasons.push("it has not joined within two hours");
  return reasons.length > 0 ? build(input, reasons) : keep(input, live, state, current);
}

export function decideBootstrap(
  input: VmInput,
  nodes: readonly PlannedVm[],
  current: CurrentState,
): PlannedVm {
  const live = isOtherGeneration(input) ? undefined : input.live;
  const joined = nodes.filter((node) => node.joinState !== "no");
  if (joined.length === 0) {
    const reasons = live ? whyRebuild(live, input, current) : input.live ? ["generation changed"] : [];
    return live && reasons.length === 0 ? keep(input, live, "no", current) : build(input, reasons);
  }
  const phase = current.cluster.view?.installation.phase;
  if (live) {
    // Past this point it holds an etcd member. Once that is removed, it only waits for its own removal.
    const kept = keep(input, live, "no", current);
    return phase === "complete" ? { ...kept, repairs: [], findings: [] } : kept;
  }
  const masters = joined.filter(({ host }) => host.role === "master");
  const hasTakenOver = masters.some(({ kept }) => kept?.member.bootstrapped) || phase === "complete";
  const problem =
    masters.length === 0
      ? "the cluster has workers, but none of its masters is left"
      : !hasTakenOver && "the bootstrap VM was removed before the masters had taken over";
  const findings = problem ? [Finding.error(`${PLACE}: ${problem}. ${START_AGAIN}`)] : [];
  return { ...build(input, [], findings), action: "none" };
}

/** Names each VM that goes, and refuses those that the guard protects. */
export function checkRemovals(
  { deleteJoined, generation }: Spec,
  remove: readonly Member[],
  vms: readonly PlannedVm[],
  { members, cluster }: CurrentState,
): Finding[] {
  const guarded = deleteJoined ? [] : guardedRemovals(remove, members, cluster);
  if (guarded.length > 0)
    return guarded.map((error) =>
      Finding.error(`${error} Undo the change, or set ${PLACE}.deleteJoined: true.`),
    );
  const nodeNames = cluster.view && nodeNamesIn(cluster.view);
  const masters = members.filter(
    (vm) =>
      vm.member.role === "master" &&
      joinState(vm, nodeNames) !== "no" &&
      vm.metadata.build.generation === generation,
  );
  const leaving = masters.filter((vm) => remove.includes(vm));
  const quorum = quorumErrors(leaving, members, masters.length, cluster);
  if (quorum.length > 0) return quorum.map((error) => Finding.error(`${error} ${START_AGAIN}`));
  const oldMembers = oldMemberErrors(leaving, members, cluster);
  if (oldMembers.length > 0) return oldMembers.map(Finding.error);
  const undrained = undrainedErrors(
    remove.filter(({ metadata }) => metadata.build.generation === generation),
    cluster,
  );
  if (undrained.length > 0) return undrained.map(Finding.error);
  const drained = nodesToDrain(generation, remove, cluster);
  return remove.map((vm) => {
    const reasons = vms.find(({ live }) => live === vm)?.rebuildReasons;
    const { name } = vm.metadata.build;
    return Finding.warning(
      reasons
        ? `${name} is rebuilt with new disks: ${reasons.join(", ")}.`
        : `${name} is ${drained.includes(vm) ? "cordoned, drained and then " : ""}removed with its disks${vm.member.joined ? " and its Node" : ""}.`,
    );
  });
}

/** Those of the leaving VMs that run pods of a cluster which goes on. */
export function nodesToDrain(
  generation: number,
  remove: readonly Member[],
  { view }: ClusterAnswer,
): Member[] {
  const names = nodeNamesIn(view ?? { nodes: [] });
  return remove.filter(
    ({ state, metadata: { build } }) =>
      state === "running" && build.generation === generation && names.has(build.hostname ?? ""),
  );
}

/** A build deletes the disks that are left under its name: those of a killed build, or of an undefined node. */
export function checkLeftDisks(
  { deleteJoined }: Spec,
  nodes: readonly PlannedVm[],
  current: CurrentState,
): Finding[] {
  const { members, cluster } = current;
  // Without the API, only a bootstrap VM shows that the cluster is not in use yet.
  const isGuarded = !deleteJoined && !cluster.view && members.every(isNode);
  return nodes.flatMap((node) => {
    const disk = leftDisk(node, current);
    if (!disk) return [];
    const { host } = node;
    const { build } = node.desired;
    const facts = `${build.name} has no domain, but its disk ${disk.path} is still there`;
    return isGuarded
      ? Finding.error(
          `${host.place}: ${facts}. It may have joined the cluster, and ${cluster.why}. Define the domain again, or set ${PLACE}.deleteJoined: true to build it with new disks.`,
        )
      : Finding.warning(`${facts}. It is built with new disks, and the old ones are deleted.`);
  });
}

/** The disk of a VM that has no domain. */
export function leftDisk({ live, desired }: VmInput, { volumes }: CurrentState): Volume | undefined {
  return live ? undefined : volumes.find(({ name }) => name === diskVolume(desired.owner));
}

function build(input: VmInput, rebuildReasons: string[], findings: Finding[] = []): PlannedVm {
  return { ...input, action: "build", joinState: "no", repairs: [], rebuildReasons, outdated: [], findings };
}

function keep(input: VmInput, live: Member, state: JoinState, current: CurrentState): PlannedVm {
  const { name } = live.metadata.build;
  const { build: wanted } = input.desired;
  const grown = buildAfter(live, wanted, diskSteps(live, wanted, current.volumes));
  const changed = changedSettings({ ...live, metadata: { ...live.metadata, build: grown } }, input);
  const moved = changed.filter((key) => ADDRESSING.includes(key));
  const errors = [
    moved.length > 0 &&
      `${input.host.place}: ${name} is part of the cluster, so its ${moved.join(" and ")} cannot change. Undo that, or add a host of another name. If hosts were reordered, give each its ipAddress.`,
    hasLostDisk(live, current.volumes) &&
      `${PLACE}: the disk of ${name} is not in a running pool. Start the pool ${live.metadata.build.pool}, or restore the disk. If it is lost, run \`virsh destroy\` and \`virsh undefine\` on the domain.`,
  ];
  return {
    ...build(
      input,
      [],
      errors.flatMap((error) => (error ? Finding.error(error) : [])),
    ),
    action: "keep",
    kept: live,
    joinState: state,
    repairs: neededRepairs(live, input.desired, current.volumes, input.shouldRun),
    outdated: changed.filter((key) => !moved.includes(key)),
  };
}

function whyRebuild(live: Member, input: VmInput, current: CurrentState): string[] {
  if (neverRan(live)) return ["its build was interrupted"];
  const changed = changedSettings(live, input).map((key) => `${key} changed`);
  return changed.length === 0 && hasLostDisk(live, current.volumes) ? [DISK_GONE] : changed;
}

/** A file that cannot be read has not changed. */
function changedSettings({ metadata, member }: Member, { desired, host }: VmInput): string[] {
  const wanted = { ...desired.build, ignition: desired.build.ignition ?? metadata.build.ignition };
  const keys = Object.keys({ ...metadata.build, ...wanted }) as (keyof BuildSettings)[];
  return [
    ...keys
      .filter((key) => !sameJson(metadata.build[key], wanted[key]))
      .map((key) => (key === "ignition" ? `${host.role}.ign` : key)),
    ...(member.role === host.role ? [] : ["role"]),
  ];
}

function isOtherGeneration({ live, desired }: VmInput): boolean {
  return live !== undefined && live.metadata.build.generation !== desired.build.generation;
}
