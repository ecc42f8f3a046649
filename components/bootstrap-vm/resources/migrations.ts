// What the first two releases stored for the domain and the cleanup, in the shape that all libvirt VMs now have.
import type { VmDefinition } from "../../libvirt/domains/vm-definition.ts";

interface DomainFormat1 extends VmDefinition {
  libvirtUri: string;
  shouldRun: boolean;
  instance?: string;
  mends: number;
  restarts: number;
  /** Only in inputs. */
  mend?: string[];
  start?: boolean;
}

interface CleanupFormat1 {
  libvirtUri: string;
  owner: string;
  image?: string;
}

export function domainFromFormat1(stored: object): object {
  const { libvirtUri, shouldRun, owner, build, hardware, paths, mends, restarts, mend, start, ...rest } =
    stored as DomainFormat1;
  return {
    ...rest,
    access: { libvirtUri, owner, force: false, complete: !shouldRun },
    definition: { owner, build, hardware, paths },
    revision: mends,
    starts: restarts,
    // Stored inputs are read back for their revisions and their action, and the repairs that they name are done.
    ...(!("drift" in rest) && { action: rest.instance ? "keep" : "build", repairs: [] }),
  };
}

export function cleanupFromFormat1(stored: object): object {
  const { libvirtUri, owner, image } = stored as CleanupFormat1;
  return {
    access: { libvirtUri, owner, force: false, complete: false },
    owners: [owner],
    ...(image && { image }),
  };
}
