// The libvirt domain, with the disk, Ignition volume and DHCP reservation that live and die with it.
import { ShiftyardError } from "../../platform/errors.ts";
import { sameJson } from "../../platform/json.ts";
import { defineProvider } from "../../platform/pulumi/define-provider.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { driftOf, findHoldings } from "../live-vm.ts";
import type { Machine, Reservation, Stamp } from "../machine.ts";
import { domainUuid } from "../names.ts";
import { setReserved } from "../network.ts";
import { deleteSerialLog } from "../serial-log.ts";
import { readPool } from "../survey.ts";
import { buildVm, mendVm, removeVm } from "../vm-actions.ts";

/** The program has looked at the hypervisor, and has decided. */
export interface DomainProps extends Machine {
  libvirtUri: string;
  /** The file's path. Its content never enters the state. */
  ignitionFile?: string | undefined;
  shouldRun: boolean;
  /** The VM to keep. Unset if a new one is to be built. */
  instance?: string | undefined;
  /** What is to be put right on that VM. */
  mend?: string[] | undefined;
  /** Whether that means starting it. */
  start?: boolean | undefined;
}

/**
 * Each counts one kind of work that the program has asked for. `diff` compares these and not the requests,
 * since a refresh hands it the last run's inputs again.
 */
interface Counters {
  builds: number;
  mends: number;
  restarts: number;
}

type DomainInputs = DomainProps & Counters;

export interface DomainOutputs extends Machine, Counters, Pick<DomainProps, "libvirtUri" | "shouldRun"> {
  instance: string;
  reservation?: Reservation | undefined;
  /** What the last refresh found amiss. */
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
    const stamp = (await adopt(virsh, inputs)) ?? (await buildVm(virsh, inputs, inputs.ignitionFile));
    return { id: domainUuid(inputs.owner), outputs: outputsOf(inputs, stamp) };
  },

  async update(_id, _old, inputs) {
    const stamp = await adopt(new Virsh(inputs.libvirtUri), inputs);
    if (stamp) return outputsOf(inputs, stamp);
    throw new ShiftyardError(`${inputs.build.name} was removed while Pulumi ran. Run \`pulumi up\` again.`);
  },

  // A deleted domain stays in the state, which alone still knows the reservation to remove.
  async read(_id, old) {
    const virsh = new Virsh(old.libvirtUri);
    await virsh.attempt([["pool-refresh", old.build.pool]]);
    return { ...old, drift: driftOf(await findHoldings(virsh, old.owner), old, old.shouldRun) };
  },

  async delete(_id, { libvirtUri, owner, build, instance, reservation, paths }) {
    const virsh = new Virsh(libvirtUri);
    // A stopped pool hides its volumes, which would be left behind with the cluster's keys in them.
    if ((await readPool(virsh, build.pool))?.active === false) {
      throw new ShiftyardError(
        `The pool ${build.pool} is not running. Run \`virsh pool-start ${build.pool}\` first.`,
      );
    }
    const holdings = await findHoldings(virsh, owner);
    // A state restored from a backup does not know the VM that was built since.
    if (holdings.vm && holdings.vm.stamp.instance !== instance) return;
    await removeVm(virsh, owner, holdings);
    if (holdings.vm) return;
    if (reservation) await setReserved(virsh, reservation, false);
    await deleteSerialLog(virsh, paths.serialLog);
  },
});

/** Mends the VM that the program chose to keep, if it is there. */
async function adopt(virsh: Virsh, inputs: DomainInputs): Promise<Stamp | undefined> {
  if (!inputs.instance) return undefined;
  const { vm, volumes } = await findHoldings(virsh, inputs.owner);
  if (vm?.stamp.instance !== inputs.instance) return undefined;
  if (inputs.mend) await mendVm(virsh, inputs, { vm, volumes }, inputs);
  return vm.stamp;
}

function outputsOf(inputs: DomainInputs, { instance, reservation }: Stamp): DomainOutputs {
  const { ignitionFile, mend, start, ...kept } = inputs;
  return { ...kept, instance, reservation, drift: [] };
}
