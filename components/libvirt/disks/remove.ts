// A disk or an image is deleted only when nothing is built on it, whoever owns that.
import { posix } from "node:path";
import { oneLine, someOf } from "../../platform/text.ts";
import { domainUuid, isDiskVolume, isImageVolume } from "../names.ts";
import type { Virsh } from "../virsh.ts";
import { deleteVolumes, listVolumes, type Volume } from "../volumes.ts";
import { type Chain, readAllChains, readKnownChains } from "./chains.ts";

/** A VM's disk that must outlive the VM. */
export interface HeldDisk {
  owner: string;
  path: string;
  /** What needs it, such as `the volume a`. */
  users: string;
  /** False if only the VM's own domain shows that, so that nothing would once the domain is gone. */
  isLasting: boolean;
}

/** Deletes the owner's `unwanted` images, and gives a message for each one that had to be kept. */
export async function deleteImages(
  virsh: Virsh,
  owner: string,
  unwanted: (image: Volume) => boolean,
): Promise<string[]> {
  const images = (await listVolumes(virsh)).filter(
    (volume) => isImageVolume(owner, volume.name) && unwanted(volume),
  );
  if (images.length === 0) return [];
  const chains = await readAllChains(virsh, owner);
  const reasons = images.map((image) => whyImageStays(image, chains));
  await deleteVolumes(
    virsh,
    images.filter((_, index) => !reasons[index]),
  );
  return reasons.filter((reason) => reason !== undefined);
}

/** The same messages for preview, as far as it can know them. */
export async function imagesToKeep(
  virsh: Virsh,
  images: readonly Volume[],
  leavingFiles: readonly string[],
): Promise<string[]> {
  if (images.length === 0) return [];
  const staying = (await readKnownChains(virsh))
    .filter(({ files: [disk = ""] }) => !leavingFiles.includes(disk))
    .map((chain) => ({ ...chain, isComplete: true }));
  return images.flatMap((image) => whyImageStays(image, staying) ?? []);
}

/** The disks of these owners' VMs that an external snapshot, a linked clone or another domain needs. */
export async function readHeldDisks(
  virsh: Virsh,
  owners: readonly string[],
  { inPreview = false } = {},
): Promise<HeldDisk[]> {
  if (owners.length === 0) return [];
  const volumes = await listVolumes(virsh);
  const disks = owners.flatMap((owner) =>
    volumes.filter(({ name }) => isDiskVolume(owner, name)).map((volume) => ({ owner, volume })),
  );
  if (!disks[0]) return [];
  const chains = await (inPreview ? readKnownChains(virsh) : readAllChains(virsh, disks[0].owner));
  const leaving = owners.map(domainUuid);
  const staying = chains.filter(({ domain = "" }) => !leaving.includes(domain));
  return disks.flatMap(({ owner, volume }) => {
    const lasting = usersOf(volume, staying);
    if (lasting.length > 0) return { owner, path: volume.path, users: labelsOf(lasting), isLasting: true };
    const own = chains.filter(({ domain }) => domain === domainUuid(owner));
    if (own.some(({ files: [top] }) => isFile(volume, top))) return [];
    const tops = own
      .filter(
        ({ files, isComplete }) => files.some((file) => isFile(volume, file)) || !(isComplete || inPreview),
      )
      .map(({ files: [top], label }) => ({ label: top ?? label }));
    return tops.length > 0 ? { owner, path: volume.path, users: labelsOf(tops), isLasting: false } : [];
  });
}

export function keptMessage(kind: "image" | "disk", path: string, why: string): string {
  return `The ${kind} ${path} is kept on the hypervisor: ${why}. To remove it later, use \`virsh vol-delete\`.`;
}

function whyImageStays(image: Volume, chains: readonly Chain[]): string | undefined {
  const users = usersOf(image, chains);
  if (users.length > 0) return keptMessage("image", image.path, `it is needed by ${labelsOf(users)}`);
  const unread = chains.filter(({ isComplete }) => !isComplete);
  if (unread.length === 0) return undefined;
  return keptMessage("image", image.path, `it may be needed by ${labelsOf(unread)}, which cannot be read`);
}

/** A volume that is part of a domain's disk is reported as that domain. */
function usersOf(volume: Volume, chains: readonly Chain[]): Chain[] {
  const users = chains.filter(({ domain, files }) =>
    files.slice(domain ? 0 : 1).some((file) => isFile(volume, file)),
  );
  const attached = new Set(users.flatMap(({ domain, files }) => (domain ? files : [])));
  return users.filter(({ domain, files: [top = ""] }) => domain || !attached.has(top));
}

/** A backing file may be named by a relative path or through a link. The owner's hash makes the name enough. */
function isFile({ name }: Volume, file = ""): boolean {
  return posix.basename(file) === name;
}

function labelsOf(found: readonly { label: string }[]): string {
  return oneLine(someOf([...new Set(found.map(({ label }) => label))]));
}
