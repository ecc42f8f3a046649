import { randomUUID } from "node:crypto";
import { ShiftyardError } from "../../platform/errors.ts";
import { sameJson } from "../../platform/json.ts";
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { Virsh } from "../../libvirt/virsh.ts";

/** Who the stack is on its hypervisor. It outlasts a renamed stack. */
export interface Identity {
  owner: string;
  defaultName: string;
  libvirtUri: string;
}

export default defineProvider<{ offered: Identity }, { kept: Identity }, { kept: Identity }>({
  async check({ offered }, old) {
    const kept = old?.kept ?? offered;
    if (kept.libvirtUri !== offered.libvirtUri) await checkMove(kept, offered.libvirtUri);
    return { kept: { ...kept, libvirtUri: offered.libvirtUri } };
  },
  diff: (old, inputs) => ({ changes: !sameJson(old.kept, inputs.kept) }),
  create: (inputs) => ({ id: randomUUID(), outputs: inputs }),
  update: (_id, _old, inputs) => inputs,
});

/** Another way to the same hypervisor is fine, and so is leaving one that holds nothing of the stack's. */
async function checkMove({ owner, libvirtUri }: Identity, newUri: string): Promise<void> {
  const { findHoldings, mayMove } = await import("../live-vm.ts");
  const [from, to] = [new Virsh(libvirtUri), new Virsh(newUri)];
  const found = await findHoldings(to, owner);
  // The old address may be dead, and slow to fail.
  const left = found.vm ? undefined : await findHoldings(from, owner).catch(() => undefined);
  if (mayMove(left, found)) return;
  throw new ShiftyardError(
    `bootstrapVm.libvirtUri: this stack's VM belongs to ${from.host}, and ${to.host} does not have it. To move on purpose, run \`pulumi up\` with the old URI and retired: true first. If that hypervisor is gone for good, drop the component with \`pulumi state delete --target-dependents\`.`,
  );
}
