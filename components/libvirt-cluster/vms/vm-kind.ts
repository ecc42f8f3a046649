// How the cluster's VMs are found, guarded and repaired.
import { readIgnition } from "../../libvirt/ignition/file.ts";
import type { Removal, VmKind } from "../../libvirt/lifecycle/kind.ts";
import { failOn, ShiftyardError } from "../../platform/errors.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { progress } from "../../platform/pulumi/define-provider.ts";
import { NODES, withClusterApi } from "../api/cluster-api.ts";
import type { ClusterAnswer } from "../api/read-cluster.ts";
import { PLACE } from "../config/resolve.ts";
import { whileDrained } from "../maintenance/drain.ts";
import { FILES_PLACE, isOfInstallation, pointerOrigin } from "../plan/install-files.ts";
import {
  askRunning,
  type ClusterAccess,
  guardedRemovals,
  HOW_TO_ALLOW,
  runningOnly,
  undrainedErrors,
} from "./guard.ts";
import { hostnameOf, isNode, type Member, readMembers } from "./members.ts";
import { oldMemberErrors, quorumErrors } from "./quorum.ts";
import { repairMember } from "./repairs.ts";

export const MEMBER: VmKind<ClusterAccess, Member> = {
  ignitionPlace: FILES_PLACE,
  sizesPlace: (role) => (role ? `${PLACE}.${role === "bootstrap" ? role : `${role}s`}` : PLACE),
  ownerOf: ({ cluster }) => cluster,
  originOf: ({ member }) => member?.rootCa ?? "",
  // A stale `api` makes no update: it can only make the guard stricter.
  accessDiffers: (old, wanted) =>
    old.libvirtUri !== wanted.libvirtUri || old.deleteJoined !== wanted.deleteJoined,
  readVms: (virsh, { cluster }) => readMembers(virsh, cluster),
  async guard(removal) {
    await guardJoined(removal);
    await guardReplacement(removal);
  },
  whileDrained: drainFirst,
  afterRemoval: deleteNodes,
  repair: repairMember,
};

async function guardJoined({ access, leaving, vms }: Removal<ClusterAccess, Member>): Promise<void> {
  if (access.deleteJoined) return;
  const guardedBy = (answer: ClusterAnswer) => guardedRemovals(leaving, vms, answer);
  // Without an answer, the guard is at its strictest. If it passes even so, there is no need to ask.
  const errors = guardedBy({ why: "" }).length > 0 ? guardedBy(await askRunning(access.api, vms)) : [];
  failOn(errors.map((error) => `${error} ${HOW_TO_ALLOW}`));
}

/** The cluster is meant to outlive a replacement, so `deleteJoined` does not lift these checks. */
async function guardReplacement({
  access,
  leaving,
  vms,
  replacement,
}: Removal<ClusterAccess, Member>): Promise<void> {
  const [vm] = leaving;
  if (!vm || !replacement?.ignitionFile) return;
  if (replacement.staysOff)
    throw new ShiftyardError(
      `${PLACE}.running: is false, so a new ${vm.metadata.build.name} could not join. Run \`pulumi up\` with it true first.`,
    );
  if (!isNode(vm)) return failOn(guardedRemovals(leaving, vms, await askRunning(access.api, vms)));
  const file = readIgnition(replacement.ignitionFile, FILES_PLACE);
  if (!isOfInstallation(pointerOrigin(file, vm.member.role), vm.member)) {
    throw new ShiftyardError(
      `${file.source} is not of the installation that ${vm.metadata.build.name} belongs to, so a new VM could not join. Restore that one's file.`,
    );
  }
  if (vm.member.role !== "master") return;
  // The first address is the bootstrap VM's. The VMs are not counted, as this run may just have deleted one.
  const masterCount = access.api.addresses.length - 1;
  const answer = await askRunning(access.api, vms);
  failOn(quorumErrors(leaving, vms, masterCount, answer));
  failOn(oldMemberErrors(leaving, vms, answer));
}

/** `destroy` has neither a plan nor a replacement, so it drains nothing and asks nothing. */
async function drainFirst(
  { access, leaving, vms, replacement, drain = [] }: Removal<ClusterAccess, Member>,
  remove: () => Promise<void>,
): Promise<void> {
  const drained = leaving.filter(
    (vm) => isNode(vm) && vm.state === "running" && (replacement || drain.includes(vm.metadata.instance)),
  );
  if (drained.length === 0) return remove();
  const names = drained.map(hostnameOf);
  // A planned drain waits for an API that has gone away since. No plan has seen a replacement coming.
  const answer = replacement && (await askRunning(access.api, vms));
  if (answer?.why) {
    failOn(undrainedErrors(drained, answer));
    return remove();
  }
  await withClusterApi(runningOnly(access.api, vms), (api) =>
    whileDrained(api, { names, timeoutSeconds: access.drainTimeoutSeconds }, remove),
  );
}

/** A failure is only reported, since the VM is gone and `destroy` must go on without the API. */
async function deleteNodes({ access, leaving, vms }: Removal<ClusterAccess, Member>): Promise<void> {
  const staying = vms.filter((vm) => !leaving.includes(vm));
  // The Nodes go with the last API server.
  if (staying.every(({ member }) => member.role === "worker")) return;
  const api = runningOnly(access.api, staying);
  for (const { metadata } of leaving.filter(isNode)) {
    const name = metadata.build.hostname ?? "";
    await withClusterApi(api, (client) => client.delete(NODES, name)).catch((error: unknown) => {
      if (!(error instanceof ShiftyardError)) throw error;
      if (hasStatus(error, 404)) return;
      progress(
        `The Node ${name} was not deleted: ${error.message.replace(/\.$/, "")}. If the cluster stays, run \`oc delete node ${name}\`.`,
      );
    });
  }
}
