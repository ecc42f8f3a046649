import type { dynamic } from "@pulumi/pulumi";
import { driftOf, findVm, readOwnedObjects } from "../../libvirt/domains/read-vm.ts";
import type { Reservation, VmDefinition } from "../../libvirt/domains/vm-definition.ts";
import { domainLifecycle, type DomainOutputs } from "../../libvirt/lifecycle/domain.ts";
import { removeLeftVolumes } from "../../libvirt/lifecycle/remove.ts";
import { setReserved } from "../../libvirt/networks.ts";
import { requireRunningPool } from "../../libvirt/read-host.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { domainFromFormat1 } from "./migrations.ts";
import { BOOTSTRAP_VM } from "./vm-kind.ts";

/** What a refresh compares the VM with, and what it finds. */
interface Drift {
  definition: VmDefinition;
  reservation: Reservation | undefined;
  drift: string[];
}

export type BootstrapDomain = DomainOutputs & Drift;

export default defineDomain();

/** One provider serves one run of the engine. */
export function defineDomain(): dynamic.ResourceProvider {
  const domain = domainLifecycle(BOOTSTRAP_VM, ({ definition }, vm): Drift => ({
    definition,
    reservation: vm?.reservation,
    drift: [],
  }));
  return defineProvider({
    ...domain,
    migrations: [domainFromFormat1],

    async diff(old, inputs) {
      const diff = await domain.diff(old, inputs);
      return old.drift.length > 0 ? { ...diff, changes: true } : diff;
    },

    // A deleted domain is not dropped from the state, since only the state still knows which reservation to remove.
    async read(_id, old) {
      const { access, definition } = old;
      const virsh = new Virsh(access.libvirtUri);
      await virsh.tryEach([["pool-refresh", definition.build.pool]]);
      return {
        ...old,
        drift: driftOf(await readOwnedObjects(virsh, access.owner), definition, !access.complete),
      };
    },

    async delete(id, old, successor) {
      const { libvirtUri, owner } = (successor ?? old).access;
      const virsh = new Virsh(libvirtUri);
      if (await findVm(virsh, owner)) return domain.delete(id, old, successor);
      await requireRunningPool(virsh, old.definition.build.pool);
      await removeLeftVolumes(virsh, [owner]);
      if (old.reservation) await setReserved(virsh, old.reservation, false);
    },
  });
}
