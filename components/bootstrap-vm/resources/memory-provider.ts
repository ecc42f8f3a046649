import { ShiftyardError } from "../../platform/errors.ts";
import { defineMemory } from "../../platform/pulumi/define-provider.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import type { StackIdentity } from "../../libvirt/names.ts";

export default defineMemory<StackIdentity, StackIdentity>(async (old, offered) => {
  const kept = old ?? offered;
  if (kept.libvirtUri !== offered.libvirtUri) await checkMove(kept, offered.libvirtUri);
  return { ...kept, libvirtUri: offered.libvirtUri };
});

/** Allows another URI of the same hypervisor, and a move away from one that holds nothing of the stack's. */
async function checkMove({ owner, libvirtUri }: StackIdentity, newUri: string): Promise<void> {
  const { readOwnedObjects, mayChangeUri } = await import("../../libvirt/domains/read-vm.ts");
  const from = new Virsh(libvirtUri);
  const to = new Virsh(newUri);
  const found = await readOwnedObjects(to, owner);
  // The old address may be dead, and slow to fail.
  const left = found.vm ? undefined : await readOwnedObjects(from, owner).catch(() => undefined);
  if (mayChangeUri(left, found)) return;
  throw new ShiftyardError(
    `bootstrapVm.libvirtUri: this stack's VM belongs to ${from.host}, and ${to.host} does not have it. To move on purpose, run \`pulumi up\` with the old URI and retired: true first. If that hypervisor is gone for good, drop the component with \`pulumi state delete --target-dependents\`.`,
  );
}
