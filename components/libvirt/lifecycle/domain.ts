// The resource of one VM, with its disks, Ignition volume and DHCP reservation.
import { ShiftyardError } from "../../platform/errors.ts";
import { type Lifecycle, refuseIfProviderIsReplaced } from "../../platform/pulumi/define-provider.ts";
import { nextRevision } from "../../platform/pulumi/revision.ts";
import { failIfCancelled } from "../../platform/pulumi/stopping.ts";
import type { LiveVm } from "../domains/read-vm.ts";
import { buildVm } from "../domains/vm-actions.ts";
import type { VmMetadata } from "../domains/vm-definition.ts";
import { domainUuid } from "../names.ts";
import { Virsh } from "../virsh.ts";
import { requireBuildable } from "./checks.ts";
import type { Access, DomainProps, VmKind } from "./kind.ts";
import { oneAtATime, removeLeftVolumes, removeVms } from "./remove.ts";

/** They rise with each run that builds the VM, repairs it, and starts it or plugs it in again. */
interface Revisions {
  builds: number;
  revision: number;
  starts: number;
}

export type DomainInputs<A extends Access> = DomainProps<A> & Revisions;

export interface DomainOutputs<A extends Access = Access> extends Revisions {
  access: A;
  instance: string;
}

const NO_INSTANCE = "none";

/** `moreOutputs` gives what a component stores about its VM besides. */
export function domainLifecycle<A extends Access, Vm extends LiveVm, More extends object>(
  kind: VmKind<A, Vm>,
  moreOutputs: (inputs: DomainInputs<A>, vm: VmMetadata | undefined) => More,
): Required<
  Omit<Lifecycle<DomainProps<A>, DomainInputs<A>, DomainOutputs<A> & More>, "read" | "migrations">
> {
  function outputsOf(
    inputs: DomainInputs<A>,
    vm: VmMetadata | undefined,
    instance = vm?.instance ?? NO_INSTANCE,
  ) {
    const { access, builds, revision, starts } = inputs;
    return { access, builds, revision, starts, instance, ...moreOutputs(inputs, vm) };
  }

  return {
    check: (given, old) => ({
      ...given,
      builds: nextRevision(old?.builds, given.action === "build"),
      revision: nextRevision(old?.revision, given.repairs.length > 0),
      starts: nextRevision(
        old?.starts,
        given.repairs.some((repair) => repair.kind === "start" || repair.kind === "replug"),
      ),
    }),

    diff(old, inputs) {
      if (inputs.action === "none") return { changes: old.access.libvirtUri !== inputs.access.libvirtUri };
      const key = inputs.action === "keep" ? "instance" : "builds";
      const replaces = old[key] === inputs[key] ? [] : [key];
      const changes =
        replaces.length > 0 ||
        old.revision !== inputs.revision ||
        kind.accessDiffers(old.access, inputs.access);
      // The name and the MAC cannot exist twice.
      return { changes, replaces, deleteBeforeReplace: true };
    },

    create: (inputs) =>
      oneAtATime(async () => {
        const vm =
          inputs.action === "none" ? undefined : ((await keep(kind, inputs)) ?? (await build(kind, inputs)));
        return { id: domainUuid(inputs.definition.owner), outputs: outputsOf(inputs, vm) };
      }),

    async update(_id, old, inputs) {
      if (inputs.action === "none") return outputsOf(inputs, undefined, old.instance);
      const vm = await oneAtATime(() => keep(kind, inputs));
      if (vm) return outputsOf(inputs, vm);
      throw new ShiftyardError(
        `${inputs.definition.build.name} was removed while Pulumi ran. Run \`pulumi up\` again.`,
      );
    },

    succeeds: ({ definition }, _old, id) => domainUuid(definition.owner) === id,

    async delete(_id, old, successor) {
      refuseIfProviderIsReplaced();
      await oneAtATime(() =>
        removeVms(
          kind,
          (successor ?? old).access,
          // If the state was restored from a backup, the VM may be a newer one, which is not this resource's to delete.
          ({ metadata }) => metadata.instance === old.instance,
          { replacement: successor?.instance === old.instance ? successor : undefined },
        ),
      );
    },
  };
}

async function build<A extends Access, Vm extends LiveVm>(
  kind: VmKind<A, Vm>,
  props: DomainProps<A>,
): Promise<VmMetadata> {
  const { access, definition, ignitionFile } = props;
  const virsh = new Virsh(access.libvirtUri);
  // The engine has begun every VM's call at once, and this one may have waited long for its turn.
  failIfCancelled(`${definition.build.name} was not built.`);
  await requireBuildable(kind, props);
  await removeVms(kind, access, ({ metadata }) => metadata.owner === definition.owner);
  await removeLeftVolumes(virsh, [definition.owner]);
  return buildVm(virsh, definition, { path: ignitionFile, place: kind.ignitionPlace });
}

/** Repairs the VM that the program chose to keep, if it is there. */
async function keep<A extends Access, Vm extends LiveVm>(
  kind: VmKind<A, Vm>,
  props: DomainProps<A>,
): Promise<VmMetadata | undefined> {
  if (!props.instance) return undefined;
  const virsh = new Virsh(props.access.libvirtUri);
  const vm = (await kind.readVms(virsh, props.access)).find(
    ({ metadata }) => metadata.instance === props.instance,
  );
  if (vm && props.repairs.length > 0) {
    failIfCancelled(`${vm.metadata.build.name} was not changed.`);
    await kind.repair(virsh, vm, props);
  }
  return vm?.metadata;
}
