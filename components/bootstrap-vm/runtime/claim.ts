// Pulumi forgets a resource whose create was killed. This one is stored before anything is made on the
// hypervisor, and so can clear up whatever the others have left there.
import { sameJson } from "../../platform/json.ts";
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { findHoldings } from "../live-vm.ts";
import { deleteSerialLog } from "../serial-log.ts";
import { removeVm } from "../vm-actions.ts";
import { deleteImages } from "../volumes.ts";

export interface Claim {
  libvirtUri: string;
  owner: string;
  /** The path of the one image to keep. */
  image?: string | undefined;
  serialLog: string;
}

export default defineProvider<Claim, Claim, Claim>({
  check: (given) => given,
  diff: (old, inputs) => ({ changes: !sameJson(old, inputs) }),
  create: (inputs) => ({ id: inputs.owner, outputs: inputs }),
  async update(_id, _old, inputs) {
    await deleteImages(new Virsh(inputs.libvirtUri), inputs.owner, ({ path }) => path !== inputs.image);
    return inputs;
  },
  async delete(_id, { libvirtUri, owner, serialLog }) {
    const virsh = new Virsh(libvirtUri);
    await removeVm(virsh, owner, await findHoldings(virsh, owner));
    await deleteImages(virsh, owner, () => true);
    await deleteSerialLog(virsh, serialLog);
  },
});
