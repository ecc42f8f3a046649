// Pulumi forgets a resource whose create was killed. The cleanup is stored before anything is made on the
// hypervisor, so its delete can remove whatever the others have left there.
import { sameJson } from "../../platform/json.ts";
import {
  type Lifecycle,
  progress,
  refuseIfProviderIsReplaced,
  storeOnly,
} from "../../platform/pulumi/define-provider.ts";
import { deleteImages } from "../disks/remove.ts";
import type { LiveVm } from "../domains/read-vm.ts";
import { deleteSerialLog } from "../domains/serial-log.ts";
import { systemSerialLog } from "../names.ts";
import { Virsh } from "../virsh.ts";
import type { Volume } from "../volumes.ts";
import type { Access, VmKind } from "./kind.ts";
import { removeLeftVolumes, removeVms } from "./remove.ts";

export interface Cleanup<A extends Access> {
  access: A;
  /** Of each VM that the stack has ever had. A killed build may have left volumes without a domain. */
  owners: string[];
}

/** The old cleanup must go in the run that checks its successor, or it would take the VMs with it. */
export const CLEANUP_OPTIONS = { deleteBeforeReplace: true };

export interface CleanupSteps<State> {
  /** Throws unless these volumes, whose domains are gone, may go. */
  guardVolumes?(state: State, volumes: readonly Volume[]): Promise<void>;
  /** Removes what else the component has made. */
  finish?(state: State): Promise<void>;
}

export function cleanupLifecycle<A extends Access, Vm extends LiveVm, State extends Cleanup<A>>(
  kind: VmKind<A, Vm>,
  steps: CleanupSteps<State> = {},
): Lifecycle<State, State, State> {
  return {
    ...storeOnly<State>(({ access }) => kind.ownerOf(access)),
    check: (given, old) => ({ ...given, owners: [...new Set([...(old?.owners ?? []), ...given.owners])] }),
    diff: ({ access: oldAccess, ...old }, { access, ...inputs }) => ({
      changes: !sameJson(old, inputs) || kind.accessDiffers(oldAccess, access),
    }),
    succeeds: (inputs, old) => kind.ownerOf(inputs.access) === kind.ownerOf(old.access),
    async delete(_id, old, successor) {
      if (successor) return;
      refuseIfProviderIsReplaced();
      const { access, owners } = old;
      const virsh = new Virsh(access.libvirtUri);
      await removeVms(kind, access, () => true);
      await removeLeftVolumes(virsh, owners, async (volumes) => steps.guardVolumes?.(old, volumes));
      for (const log of owners.flatMap((owner) => systemSerialLog(owner, access.libvirtUri) ?? []))
        await deleteSerialLog(virsh, log);
      for (const kept of await deleteImages(virsh, kind.ownerOf(access), () => true)) progress(kept);
      await steps.finish?.(old);
    },
  };
}
