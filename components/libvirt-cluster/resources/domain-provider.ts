// One VM of the cluster, with its disks, Ignition volume and DHCP reservation.
import type { dynamic } from "@pulumi/pulumi";
import { buildVm } from "../../libvirt/domains/vm-actions.ts";
import type { VmDefinition } from "../../libvirt/domains/vm-definition.ts";
import { domainUuid } from "../../libvirt/names.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { listVolumes } from "../../libvirt/volumes.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { FILES_PLACE } from "../plan/install-files.ts";
import { readMembers } from "../vms/members.ts";
import { accessDiffers, type ClusterAccess, oneAtATime, removeMembers } from "../vms/remove.ts";
import { type Repair, repairMember } from "../vms/repairs.ts";
import { requireReplaceable } from "../vms/replace.ts";

export interface DomainProps {
  access: ClusterAccess;
  /** The VM as it would be built today. A kept one takes only its CPUs and memory from this. */
  definition: VmDefinition;
  /** The file's path. Its content never enters the state. */
  ignitionFile: string;
  /** `none` is for the bootstrap VM, whose resource outlives it, so that the run after the installation has nothing to do. */
  action: "build" | "keep" | "none";
  /** The VM to keep. */
  instance?: string | undefined;
  repairs: Repair[];
}

/**
 * Each rises with every run that asks for that work. `diff` compares these and not the requests, because a
 * refresh passes the last run's inputs again, and finished work would then look like a change.
 */
interface Counters {
  builds: number;
  revision: number;
  starts: number;
}

type DomainInputs = DomainProps & Counters;

export interface DomainOutputs extends Counters {
  access: ClusterAccess;
  instance: string;
}

const NO_INSTANCE = "none";

export default defineDomain();

export function defineDomain(): dynamic.ResourceProvider {
  // The engine checks a resource before it deletes it for `--replace`, and `destroy` checks nothing.
  const kept = new Map<string, DomainProps>();
  return defineProvider<DomainProps, DomainInputs, DomainOutputs>({
    check(given, old) {
      if (given.instance) kept.set(given.instance, given);
      return {
        ...given,
        builds: (old?.builds ?? 0) + (given.action === "build" ? 1 : 0),
        revision: (old?.revision ?? 0) + (given.repairs.length > 0 ? 1 : 0),
        starts: (old?.starts ?? 0) + (given.repairs.some(({ kind }) => kind === "start") ? 1 : 0),
      };
    },

    diff(old, inputs) {
      if (inputs.action === "none") return { changes: old.access.libvirtUri !== inputs.access.libvirtUri };
      const key = inputs.action === "keep" ? "instance" : "builds";
      const replaces = old[key] === inputs[key] ? [] : [key];
      const changes =
        replaces.length > 0 || old.revision !== inputs.revision || accessDiffers(old.access, inputs.access);
      // The name and the MAC cannot exist twice.
      return { changes, replaces, deleteBeforeReplace: true };
    },

    create: (inputs) =>
      oneAtATime(async () => {
        const instance =
          inputs.action === "none" ? NO_INSTANCE : ((await adopt(inputs)) ?? (await build(inputs)));
        return { id: domainUuid(inputs.definition.owner), outputs: outputsOf(inputs, instance) };
      }),

    async update(_id, old, inputs) {
      const instance = inputs.action === "none" ? old.instance : await oneAtATime(() => adopt(inputs));
      if (instance) return outputsOf(inputs, instance);
      throw new ShiftyardError(
        `${inputs.definition.build.name} was removed while Pulumi ran. Run \`pulumi up\` again.`,
      );
    },

    delete: (_id, old) =>
      oneAtATime(async () => {
        const successor = kept.get(old.instance);
        const { access } = successor ?? old;
        if (successor) await requireReplaceable(access, successor.definition, successor.ignitionFile);
        // If the state was restored from a backup, the VM may be a newer one, which is not this resource's to delete.
        await removeMembers(access, ({ metadata }) => metadata.instance === old.instance);
      }),
  });
}

async function build({ access, definition, ignitionFile }: DomainInputs): Promise<string> {
  // `buildVm` would remove a VM of the same label without asking the guard.
  await removeMembers(access, ({ metadata }) => metadata.owner === definition.owner);
  const ignition = { path: ignitionFile, place: FILES_PLACE };
  return (await buildVm(new Virsh(access.libvirtUri), definition, ignition)).instance;
}

/** Repairs the VM that the program chose to keep, if it is there. */
async function adopt({
  access,
  definition,
  ignitionFile,
  instance,
  repairs,
}: DomainInputs): Promise<string | undefined> {
  if (!instance) return undefined;
  const virsh = new Virsh(access.libvirtUri);
  const vm = (await readMembers(virsh, access.cluster)).find(
    ({ metadata }) => metadata.instance === instance,
  );
  if (vm && repairs.length > 0) {
    const ignition = { path: ignitionFile, place: FILES_PLACE };
    await repairMember(virsh, vm, definition, { volumes: await listVolumes(virsh), ignition });
  }
  return vm && instance;
}

function outputsOf({ access, builds, revision, starts }: DomainInputs, instance: string): DomainOutputs {
  return { access, builds, revision, starts, instance };
}
