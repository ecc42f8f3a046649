// Pulumi forgets a resource whose create was killed. HypervisorCleanup is stored before anything is made on
// the hypervisor, so its delete can remove whatever the other resources have left there.
import { defineProvider, storeOnly } from "../../platform/pulumi/define-provider.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { readOwnedObjects } from "../../libvirt/domains/read-vm.ts";
import { deleteSerialLog } from "../../libvirt/domains/serial-log.ts";
import { removeVm } from "../../libvirt/domains/vm-actions.ts";
import { deleteImages } from "../../libvirt/image/remove.ts";

export interface HypervisorCleanup {
  libvirtUri: string;
  owner: string;
  /** The path of the one image to keep. */
  image?: string | undefined;
  serialLog: string;
}

export default defineProvider<HypervisorCleanup, HypervisorCleanup, HypervisorCleanup>({
  ...storeOnly<HypervisorCleanup>(({ owner }) => owner),
  async update(_id, _old, inputs) {
    await deleteImages(new Virsh(inputs.libvirtUri), inputs.owner, ({ path }) => path !== inputs.image);
    return inputs;
  },
  async delete(_id, { libvirtUri, owner, serialLog }) {
    const virsh = new Virsh(libvirtUri);
    await removeVm(virsh, owner, await readOwnedObjects(virsh, owner));
    await deleteImages(virsh, owner, () => true);
    await deleteSerialLog(virsh, serialLog);
  },
});
