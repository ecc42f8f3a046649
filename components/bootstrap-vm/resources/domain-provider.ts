// The libvirt domain, with the disk, Ignition volume and DHCP reservation that are made and removed with it.
import { ShiftyardError } from "../../platform/errors.ts";
import { sameJson } from "../../platform/json.ts";
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { driftOf, readOwnedObjects } from "../../libvirt/domains/read-vm.ts";
import type { VmDefinition, Reservation, VmMetadata } from "../../libvirt/domains/vm-definition.ts";
import { domainUuid } from "../../libvirt/names.ts";
import { setReserved } from "../../libvirt/networks.ts";
import { deleteSerialLog } from "../../libvirt/domains/serial-log.ts";
import { requireRunningPool } from "../../libvirt/read-host.ts";
import { buildVm, type IgnitionPath, repairVm, removeVm } from "../../libvirt/domains/vm-actions.ts";

/** The VM, and what the plan says to do with it. */
export interface DomainProps extends VmDefinition {
  libvirtUri: string;
  /** The file's path. Its content never enters the state. */
  ignitionFile?: string | undefined;
  shouldRun: boolean;
  /** The VM to keep. Unset if a new one is to be built. */
  instance?: string | undefined;
  /** The drift to repair on that VM. */
  mend?: string[] | undefined;
  /** Whether that means starting it. */
  start?: boolean | undefined;
}

/**
 * Each rises with every run that asks for that work (`mends` counts repairs). `diff` compares these and not the
 * requests, because a refresh passes the last run's inputs again, and finished work would then look like a change.
 */
interface Counters {
  builds: number;
  mends: number;
  restarts: number;
}

type DomainInputs = DomainProps & Counters;

export interface DomainOutputs extends VmDefinition, Counters, Pick<DomainProps, "libvirtUri" | "shouldRun"> {
  instance: string;
  reservation?: Reservation | undefined;
  /** The drift that the last refresh found. */
  drift: string[];
}

export default defineProvider<DomainProps, DomainInputs, DomainOutputs>({
  check: (given, old) => ({
    ...given,
    builds: (old?.builds ?? 0) + (given.instance ? 0 : 1),
    mends: (old?.mends ?? 0) + (given.mend ? 1 : 0),
    restarts: (old?.restarts ?? 0) + (given.start ? 1 : 0),
  }),

  diff(old, inputs) {
    const differs = (key: keyof DomainInputs & keyof DomainOutputs) => !sameJson(old[key], inputs[key]);
    const replaces = (inputs.instance ? (["instance"] as const) : (["build", "builds"] as const)).filter(
      differs,
    );
    const updates = (["libvirtUri", "hardware", "shouldRun", "mends"] as const).filter(differs);
    // The name and the MAC cannot exist twice.
    return {
      changes: [...replaces, ...updates, ...old.drift].length > 0,
      replaces,
      deleteBeforeReplace: true,
    };
  },

  async create(inputs) {
    const virsh = new Virsh(inputs.libvirtUri);
    const metadata = (await adopt(virsh, inputs)) ?? (await buildVm(virsh, inputs, ignitionOf(inputs)));
    return { id: domainUuid(inputs.owner), outputs: outputsOf(inputs, metadata) };
  },

  async update(_id, _old, inputs) {
    const metadata = await adopt(new Virsh(inputs.libvirtUri), inputs);
    if (metadata) return outputsOf(inputs, metadata);
    throw new ShiftyardError(`${inputs.build.name} was removed while Pulumi ran. Run \`pulumi up\` again.`);
  },

  // A deleted domain is not dropped from the state, since only the state still knows which reservation to remove.
  async read(_id, old) {
    const virsh = new Virsh(old.libvirtUri);
    await virsh.tryEach([["pool-refresh", old.build.pool]]);
    return { ...old, drift: driftOf(await readOwnedObjects(virsh, old.owner), old, old.shouldRun) };
  },

  async delete(_id, { libvirtUri, owner, build, instance, reservation, paths }) {
    const virsh = new Virsh(libvirtUri);
    await requireRunningPool(virsh, build.pool);
    const owned = await readOwnedObjects(virsh, owner);
    // If the state was restored from a backup, the VM may be a newer one, which is not this resource's to delete.
    if (owned.vm && owned.vm.metadata.instance !== instance) return;
    await removeVm(virsh, owner, owned);
    if (owned.vm) return;
    if (reservation) await setReserved(virsh, reservation, false);
    await deleteSerialLog(virsh, paths.serialLog);
  },
});

/** Repairs the VM that the program chose to keep, if it is there. */
async function adopt(virsh: Virsh, inputs: DomainInputs): Promise<VmMetadata | undefined> {
  if (!inputs.instance) return undefined;
  const { vm, volumes } = await readOwnedObjects(virsh, inputs.owner);
  if (vm?.metadata.instance !== inputs.instance) return undefined;
  if (inputs.mend)
    await repairVm(
      virsh,
      inputs,
      { vm, volumes },
      { ignition: ignitionOf(inputs), shouldRun: inputs.shouldRun },
    );
  return vm.metadata;
}

function ignitionOf({ ignitionFile }: DomainProps): IgnitionPath {
  return { path: ignitionFile, place: "bootstrapVm.ignitionFile" };
}

function outputsOf(inputs: DomainInputs, { instance, reservation }: VmMetadata): DomainOutputs {
  const { ignitionFile, mend, start, ...kept } = inputs;
  return { ...kept, instance, reservation, drift: [] };
}
