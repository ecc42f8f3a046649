// Gives nodes their new hardware, one at a time. Each must be back before the next one goes.
import { domainUuid } from "../../libvirt/names.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { pathOf } from "../../platform/kube/objects.ts";
import { progress } from "../../platform/pulumi/define-provider.ts";
import { cancelled, failIfCancelled } from "../../platform/pulumi/stopping.ts";
import { type ClusterApi, withClusterApi } from "../api/cluster-api.ts";
import { followCluster } from "../api/follow.ts";
import type { ClusterAnswer, ClusterView } from "../api/read-cluster.ts";
import { conditionOf, nodeWaitsFor } from "../api/status.ts";
import { PLACE } from "../config/resolve.ts";
import { askRunning, type ClusterAccess, runningOnly } from "../vms/guard.ts";
import { expectedNode, isNode, type Member, readMembers } from "../vms/members.ts";
import { pendingChanges, sizesOf } from "../vms/pending.ts";
import { whyMastersMustStay } from "../vms/quorum.ts";
import { setMemory, setVcpus, startMember } from "../vms/repairs.ts";
import { PODS, whileDrained } from "./drain.ts";
import { pollUntilDone, timedOut } from "./poll.ts";
import { askToStop, shutDown } from "./shutdown.ts";

export interface RestartSettings {
  access: ClusterAccess;
  shutdownTimeoutSeconds: number;
  nodesTimeoutSeconds: number;
}

/** The etcd operator looks once a minute. So long after a master's start, its report may be of the time before. */
const ETCD_REPORT_LAG_MS = 5 * 60_000;

export async function restartNode(settings: RestartSettings, instance: string): Promise<void> {
  const { access, shutdownTimeoutSeconds } = settings;
  const virsh = new Virsh(access.libvirtUri);
  const members = await readMembers(virsh, access.cluster);
  const vm = members.find(({ metadata }) => metadata.instance === instance);
  if (!vm) return;
  const { name, hostname = "" } = vm.metadata.build;
  failIfCancelled(`${name} was not restarted.`);
  // A killed run has pressed its power button, and it was still on its way down when this one made its plan.
  if (vm.state === "shut off") return bringBack(settings, instance);
  if (pendingChanges(vm).length === 0) return;

  await withClusterApi(runningOnly(access.api, members), async (api) => {
    async function restart(): Promise<void> {
      await shutDown(virsh, [vm as Member], shutdownTimeoutSeconds);
      await bringBack(settings, instance).catch((error: unknown) => rollBack(settings, vm as Member, error));
    }
    await waitForTurn(settings, api, vm);
    // The pods of a lone master have nowhere to go.
    if (isLoneMaster(vm, members)) return restart();
    await whileDrained(api, { names: [hostname], timeoutSeconds: access.drainTimeoutSeconds }, restart);
    if (vm.member.role === "master") await waitForEtcd(settings, api, name);
  });
  progress(`${name} has restarted: ${pendingChanges(vm).join(", ")}`);
}

export function isLoneMaster(vm: Member, members: readonly Member[]): boolean {
  return vm.member.role === "master" && mastersAmong(members).length === 1;
}

/** Whether the VM is a Ready Node, by a report from after its last start. */
export function isUp(vm: Member, view: ClusterView): boolean {
  return vm.state === "running" && !nodeWaitsFor(expectedNode(vm), view, Date.now());
}

/** Why the cluster cannot spare this node now. Empty if it can. */
export function whyNotNow(vm: Member, members: readonly Member[], answer: ClusterAnswer): string[] {
  const { view, why } = answer;
  if (!view) return [why];
  // A node that is down already takes nothing away.
  const others = isUp(vm, view)
    ? members.filter((each) => each !== vm && isNode(each) && each.member.joined)
    : [];
  const down = others.filter((each) => !isUp(each, view)).map(({ member }) => `${member.label} is not Ready`);
  if (vm.member.role !== "master" || isLoneMaster(vm, members)) return down;
  const quorum = whyMastersMustStay([vm], members, mastersAmong(members).length, answer);
  return quorum ? [...down, quorum] : down;
}

async function waitForTurn({ access, nodesTimeoutSeconds }: RestartSettings, api: ClusterApi, vm: Member) {
  const { name } = vm.metadata.build;
  const left = await pollUntilDone(nodesTimeoutSeconds, async () => {
    const members = await readMembers(new Virsh(access.libvirtUri), access.cluster);
    const now = members.find(({ metadata }) => metadata.instance === vm.metadata.instance);
    if (!now) return ["it is gone"];
    const others = vm.member.role === "master" ? members.filter((each) => each !== now) : [];
    return [
      ...whyNotNow(now, members, await askRunning(access.api, members)),
      ...(await etcdPodsStarting(api, others)),
    ];
  });
  failIfCancelled(`${name} was not restarted.`);
  if (left.length > 0)
    throw timedOut(
      `${name} was not restarted, since after ${nodesTimeoutSeconds} s the cluster still cannot spare it:`,
      left,
      `Repair that and run \`pulumi up\` again, or set ${PLACE}.restart: never.`,
    );
}

async function waitForEtcd({ access, nodesTimeoutSeconds }: RestartSettings, api: ClusterApi, name: string) {
  const left = await pollUntilDone(nodesTimeoutSeconds, async () => {
    const members = await readMembers(new Virsh(access.libvirtUri), access.cluster);
    const { view, why } = await askRunning(access.api, members);
    const unhealthy = view?.etcd?.unhealthy.map((member) => `the etcd member ${member} is not healthy`);
    return [
      ...(unhealthy ?? [why ?? "the etcd operator does not say whether its members are healthy"]),
      ...(await etcdPodsStarting(api, members)),
    ];
  });
  if (left.length === 0) return;
  failIfCancelled(`${name} has restarted, and etcd was not waited for.`);
  throw timedOut(
    `${name} has restarted, but after ${nodesTimeoutSeconds} s:`,
    left,
    "No further node was restarted. See `oc get etcd cluster -o yaml`.",
  );
}

/** For masters that have just started, their etcd pods are asked as well as the operator. */
async function etcdPodsStarting(api: ClusterApi, members: readonly Member[]): Promise<string[]> {
  const starting: string[] = [];
  for (const { member, metadata } of mastersAmong(members)) {
    const startedAt = Date.parse(member.startedAt ?? "");
    if (!(Date.now() - startedAt < ETCD_REPORT_LAG_MS)) continue;
    const pod = { namespace: "openshift-etcd", name: `etcd-${metadata.build.hostname}` };
    const ready = conditionOf(await api.get(pathOf(PODS, pod)), "Ready");
    // The API keeps whole seconds.
    if (ready?.status !== "True" || !(Date.parse(ready.lastTransitionTime ?? "") >= startedAt - 1000))
      starting.push(`etcd has not become ready on ${member.label} since that was started`);
  }
  return starting;
}

/** Starts the VM, and waits for its Node. */
async function bringBack({ access, nodesTimeoutSeconds }: RestartSettings, instance: string): Promise<void> {
  const virsh = new Virsh(access.libvirtUri);
  const vm = await readMember(access, instance);
  if (vm.state !== "running") await startMember(virsh, vm);
  const beforeRound = () => failIfCancelled(`${vm.metadata.build.name} has started, and was not waited for.`);
  const input = { goal: "nodes", access, timeoutSeconds: nodesTimeoutSeconds } as const;
  await followCluster(input, progress, { only: vm.member.label, beforeRound });
}

/** Starts a node that has not come back with the sizes that it had, and fails either way. */
async function rollBack(settings: RestartSettings, before: Member, error: unknown): Promise<never> {
  const { access, shutdownTimeoutSeconds } = settings;
  const { activeXml = before.xml, metadata } = before;
  const { memoryMiB, vcpus } = sizesOf(activeXml);
  const changes = pendingChanges(before, { ...sizesOf(before.xml), disks: [] });
  if (!(error instanceof ShiftyardError) || cancelled.aborted || changes.length === 0) throw error;
  const virsh = new Virsh(access.libvirtUri);
  const uuid = domainUuid(metadata.owner);
  progress(`${metadata.build.name} has not come back, and is rolled back`);
  let outcome = "It runs again with the sizes that it had";
  try {
    await setMemory(virsh, uuid, memoryMiB);
    await setVcpus(virsh, uuid, vcpus);
    const left = await askToStop(
      virsh,
      [await readMember(access, metadata.instance)],
      shutdownTimeoutSeconds,
    );
    failIfCancelled("Run `pulumi up` again.");
    // It was shut down cleanly before, and has not been a Ready Node since.
    if (left.length > 0) await virsh.run(["destroy", uuid]);
    await bringBack(settings, metadata.instance);
  } catch (second) {
    if (!(second instanceof ShiftyardError)) throw second;
    outcome = `Its rollback failed too: ${second.message}\nLook at its console`;
  }
  throw new ShiftyardError(
    `${metadata.build.name} did not come back from its restart for ${changes.join(", ")}: ${error.message}\n${outcome}. No further node was restarted. The next \`pulumi up\` tries again, unless you undo the change.`,
  );
}

async function readMember({ libvirtUri, cluster }: ClusterAccess, instance: string): Promise<Member> {
  const members = await readMembers(new Virsh(libvirtUri), cluster);
  const vm = members.find(({ metadata }) => metadata.instance === instance);
  if (vm) return vm;
  throw new ShiftyardError("Its domain was removed meanwhile.");
}

function mastersAmong(members: readonly Member[]): Member[] {
  return members.filter(({ member }) => member.role === "master");
}
