import { Virsh } from "../../libvirt/virsh.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { defineMemory } from "../../platform/pulumi/define-provider.ts";
import type { StackIdentity } from "../../libvirt/names.ts";
import type { ClusterMemory } from "../plan/current-state.ts";
import { readMembers } from "../vms/members.ts";

export default defineMemory<ClusterMemory, ClusterMemory>(async (old, offered) => {
  const kept = old ?? offered;
  if (kept.libvirtUri !== offered.libvirtUri) await checkMove(kept, offered.libvirtUri);
  const moved = { ...kept, libvirtUri: offered.libvirtUri };
  const known = kept.rootCas ?? (await rootCasOfVms(moved));
  const routers = offered.routers ? { ...kept.routers, ...offered.routers } : kept.routers;
  return { ...moved, routers, rootCas: [...new Set([...known, ...(offered.rootCas ?? [])])] };
});

/** A state that has no list may have VMs from files that are long gone, so its list starts with theirs. */
async function rootCasOfVms({ owner, libvirtUri }: StackIdentity): Promise<string[]> {
  return (await readMembers(new Virsh(libvirtUri), owner)).map(({ member }) => member.rootCa);
}

/** Allows another URI of the same hypervisor, and a move away from one that has none of the stack's VMs. */
async function checkMove({ owner, libvirtUri }: StackIdentity, newUri: string): Promise<void> {
  const from = new Virsh(libvirtUri);
  const to = new Virsh(newUri);
  if ((await readMembers(to, owner)).length > 0) return;
  // The old address may be dead.
  if ((await readMembers(from, owner).catch(() => undefined))?.length === 0) return;
  throw new ShiftyardError(
    `libvirtCluster.libvirtUri: this stack's VMs belong to ${from.host}, and ${to.host} does not have them. To move on purpose, run \`pulumi destroy\` first. If that hypervisor is gone for good, drop the component with \`pulumi state delete --target-dependents\`.`,
  );
}
