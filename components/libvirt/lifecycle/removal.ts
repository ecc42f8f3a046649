// Removes the VMs that the plan gives up, before any is built. The engine alone would remove them last, while
// they hold their addresses and memory, and under the settings of the run before.
import type { dynamic } from "@pulumi/pulumi";
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { nextRevision } from "../../platform/pulumi/revision.ts";
import type { LiveVm } from "../domains/read-vm.ts";
import type { Access, VmKind } from "./kind.ts";
import { oneAtATime, removeVms } from "./remove.ts";

export interface RemovalProps<A extends Access> {
  access: A;
  remove: { instance: string; drain?: true | undefined }[];
}

/** Rises with each run that has a VM to remove. */
interface Revision {
  revision: number;
}

export function defineRemoval<A extends Access, Vm extends LiveVm>(
  kind: VmKind<A, Vm>,
): dynamic.ResourceProvider {
  async function removeAll({ access, remove, revision }: RemovalProps<A> & Revision): Promise<Revision> {
    const isLeaving = ({ metadata }: Vm) => remove.some(({ instance }) => instance === metadata.instance);
    const drain = remove.filter((vm) => vm.drain).map(({ instance }) => instance);
    if (remove.length > 0) await oneAtATime(() => removeVms(kind, access, isLeaving, { drain }));
    return { revision };
  }
  return defineProvider<RemovalProps<A>, RemovalProps<A> & Revision, Revision>({
    check: (given, old) => ({ ...given, revision: nextRevision(old?.revision, given.remove.length > 0) }),
    diff: (old, inputs) => ({ changes: old.revision !== inputs.revision }),
    create: async (inputs) => ({ id: kind.ownerOf(inputs.access), outputs: await removeAll(inputs) }),
    update: (_id, _old, inputs) => removeAll(inputs),
  });
}
