// Pulumi forgets a resource whose create was killed. The cleanup is stored before anything is made on the
// hypervisor, so its delete can remove whatever the others have left there.
import { sameJson } from "../../platform/json.ts";
import {
  type Lifecycle,
  progress,
  refuseIfProviderIsReplaced,
  storeOnly,
} from "../../platform/pulumi/define-provider.ts";
import { someOf } from "../../platform/text.ts";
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
  /** Of each VM that the stack has built or kept: see `VmKind.originOf`. The first two releases stored none. */
  origins?: string[] | undefined;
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
    check: (given, old) => ({
      ...given,
      owners: union(old?.owners, given.owners),
      origins: given.origins && union(old?.origins, given.origins),
    }),
    // A cleanup without origins gets them with its next change, such as the one that allows a deletion.
    diff: ({ access: oldAccess, ...old }, { access, origins, ...inputs }) => ({
      changes:
        !sameJson(old, { ...inputs, ...(old.origins && { origins }) }) ||
        kind.accessDiffers(oldAccess, access),
    }),
    succeeds: (inputs, old) => kind.ownerOf(inputs.access) === kind.ownerOf(old.access),
    async delete(_id, old, successor) {
      if (successor) return;
      refuseIfProviderIsReplaced();
      const { access, owners, origins } = old;
      const virsh = new Virsh(access.libvirtUri);
      const strangers = (await kind.readVms(virsh, access))
        .filter(({ metadata }) => origins?.includes(kind.originOf(metadata)) === false)
        .map(({ metadata }) => metadata.build.name);
      // The disks, the image and the network have the same names too, so all of them stay.
      if (strangers.length > 0)
        return progress(
          `These VMs stay, as a stack of the same name has built them from other installer's files: ${someOf(strangers)}.`,
        );
      await removeVms(kind, access, () => true);
      await removeLeftVolumes(virsh, owners, async (volumes) => steps.guardVolumes?.(old, volumes));
      for (const log of owners.flatMap((owner) => systemSerialLog(owner, access.libvirtUri) ?? []))
        await deleteSerialLog(virsh, log);
      for (const kept of await deleteImages(virsh, kind.ownerOf(access), () => true)) progress(kept);
      await steps.finish?.(old);
    },
  };
}

function union(old: readonly string[] = [], given: readonly string[]): string[] {
  return [...new Set([...old, ...given])];
}
