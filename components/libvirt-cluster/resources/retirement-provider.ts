// Removes the bootstrap VM, in the run that made it.
import { oneAtATime, removeVms } from "../../libvirt/lifecycle/remove.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { askUntilAnswered } from "../api/read-cluster.ts";
import { ensureNetwork } from "../network/network-actions.ts";
import type { NetworkSettings } from "../network/network-xml.ts";
import { isNode, readMembers } from "../vms/members.ts";
import { askRunning, type ClusterAccess } from "../vms/guard.ts";
import { recordOnMember } from "../vms/repairs.ts";
import { MEMBER } from "../vms/vm-kind.ts";

export interface RetirementProps {
  access: ClusterAccess;
  /** Of the bootstrap VM. */
  instance: string;
  /** The stack's own network, without the bootstrap VM's records. */
  network?: NetworkSettings | undefined;
}

type Retired = Pick<RetirementProps, "instance">;

/** The API servers are still being rolled out at this point, and etcd has just lost a member. */
const API_TIMEOUT_SECONDS = 300;

export default defineProvider<RetirementProps, RetirementProps, Retired>({
  check: (given) => given,
  diff: (old, inputs) => ({ changes: old.instance !== inputs.instance }),
  create: async (inputs) => ({ id: inputs.access.cluster, outputs: await oneAtATime(retire, inputs) }),
  update: (_id, _old, inputs) => oneAtATime(retire, inputs),
});

async function retire({ access, instance, network }: RetirementProps): Promise<Retired> {
  const virsh = new Virsh(access.libvirtUri);
  const members = await readMembers(virsh, access.cluster);
  if (members.every(isNode)) return { instance };
  const masters = members.filter(({ member }) => member.role === "master");
  // The masters are asked, since they must answer without it. The wait before this can be skipped with --target.
  const { view, why } = await askUntilAnswered(() => askRunning(access.api, masters), API_TIMEOUT_SECONDS);
  if (view?.installation.phase !== "complete") {
    throw new ShiftyardError(
      `The bootstrap VM stays, since ${why ?? "the masters have not taken over"}. Run \`pulumi up\` again.`,
    );
  }
  // First, so that a later run knows why the VM is gone, even with the cluster switched off.
  for (const master of masters) await recordOnMember(virsh, master, { bootstrapped: true });
  if (network) await ensureNetwork(virsh, access.cluster, network);
  await removeVms(MEMBER, { ...access, deleteJoined: true }, (vm) => !isNode(vm));
  return { instance };
}
