import type { dynamic } from "@pulumi/pulumi";
import { deleteImages } from "../../libvirt/disks/remove.ts";
import { type Cleanup, cleanupLifecycle } from "../../libvirt/lifecycle/cleanup.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { cleanupFromFormat1 } from "./migrations.ts";
import { BOOTSTRAP_VM, type BootstrapAccess } from "./vm-kind.ts";

export interface BootstrapCleanup extends Cleanup<BootstrapAccess> {
  /** The path of the one image to keep. */
  image?: string | undefined;
}

export default defineCleanup();

/** One provider serves one run of the engine. */
export function defineCleanup(): dynamic.ResourceProvider {
  return defineProvider<BootstrapCleanup, BootstrapCleanup, BootstrapCleanup>({
    ...cleanupLifecycle(BOOTSTRAP_VM),
    migrations: [cleanupFromFormat1],
    async update(_id, _old, inputs) {
      const { libvirtUri, owner } = inputs.access;
      await deleteImages(new Virsh(libvirtUri), owner, ({ path }) => path !== inputs.image);
      return inputs;
    },
  });
}
