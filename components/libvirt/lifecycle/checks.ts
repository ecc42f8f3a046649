// What must hold before a VM is removed or built again. Preview checks it, and the providers do once more.
import { ShiftyardError } from "../../platform/errors.ts";
import { failOnErrors, Finding } from "../../platform/findings.ts";
import { checkDiskSize } from "../check-sizes.ts";
import { type HeldDisk, keptMessage, readHeldDisks } from "../disks/remove.ts";
import type { LiveVm } from "../domains/read-vm.ts";
import { configFor } from "../domains/vm-actions.ts";
import { checkIgnition } from "../ignition/checks.ts";
import { readIgnition } from "../ignition/file.ts";
import { imageVolume } from "../names.ts";
import { Virsh } from "../virsh.ts";
import { uploadedImageBytes } from "../volumes.ts";
import type { Access, DomainProps, VmKind } from "./kind.ts";

/** For preview. `built` and `removed` are the owners of the VMs that the plan builds, and only removes. */
export async function checkHeldDisks(
  libvirtUri: string,
  { built, removed }: Record<"built" | "removed", readonly string[]>,
): Promise<Finding[]> {
  const held = await readHeldDisks(new Virsh(libvirtUri), [...new Set([...built, ...removed])], {
    inPreview: true,
  });
  return [
    ...checkOverwritable(held.filter(({ owner }) => built.includes(owner))),
    ...checkRemovable(held.filter(({ owner }) => !built.includes(owner))),
  ];
}

/** A held disk outlives its VM, as long as a later run can still see that it is held. */
export function checkRemovable(held: readonly HeldDisk[]): Finding[] {
  return held.map(({ path, users, isLasting }) =>
    isLasting
      ? Finding.note(keptMessage("disk", path, `it is needed by ${users}`))
      : Finding.error(
          `The disk ${path} may be needed by ${users}, which is in no running pool, so nothing would show that once the VM is gone. Make that file's folder a running pool, or merge it into the disk with \`virsh blockcommit\`.`,
        ),
  );
}

/** Refuses if the VM could not be built from the Ignition file and the image, or only over a disk that is needed. */
export async function requireBuildable<A extends Access, Vm extends LiveVm>(
  kind: VmKind<A, Vm>,
  { access, definition, ignitionFile }: DomainProps<A>,
): Promise<void> {
  const { owner, build, paths, member } = definition;
  const virsh = new Virsh(access.libvirtUri);
  if (paths.ignition) configFor(definition, { path: ignitionFile, place: kind.ignitionPlace });
  failOnErrors(checkOverwritable(await readHeldDisks(virsh, [owner])));
  if (!build.image) return;
  const virtualBytes = await uploadedImageBytes(
    virsh,
    build.pool,
    imageVolume(kind.ownerOf(access), build.image),
  );
  if (virtualBytes === undefined) {
    throw new ShiftyardError(
      `The image is not in the pool ${build.pool}, so ${build.name} cannot be built. Run \`pulumi up --refresh\` first.`,
    );
  }
  failOnErrors(checkDiskSize(build.diskGiB, { virtualBytes }, kind.sizesPlace(member?.role)));
}

/** Preflight has checked nothing for a VM that `up --replace` builds again, such as the age of its certificates. */
export async function requireRebuildable<A extends Access, Vm extends LiveVm>(
  kind: VmKind<A, Vm>,
  props: DomainProps<A>,
): Promise<void> {
  await requireBuildable(kind, props);
  const { ignitionFile, definition } = props;
  if (!ignitionFile || (definition.member?.role ?? "bootstrap") !== "bootstrap") return;
  const file = readIgnition(ignitionFile, kind.ignitionPlace);
  failOnErrors(checkIgnition(file, undefined, kind.sizesPlace(undefined), Date.now()));
}

/** A new VM's disks have the names of the old ones. */
function checkOverwritable(held: readonly HeldDisk[]): Finding[] {
  return held.map(({ path, users }) =>
    Finding.error(
      `The disk ${path} is needed by ${users}, and a new VM's disk would take its place. Merge a snapshot into it with \`virsh blockcommit --active --pivot\`, and delete what is built on it or move that away.`,
    ),
  );
}
