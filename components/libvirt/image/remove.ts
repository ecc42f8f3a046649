// An image is deleted only when no disk is built on it, whoever owns that disk.
import { posix } from "node:path";
import { oneLine, someOf } from "../../platform/text.ts";
import { inFolderPool } from "../folder-pool.ts";
import { isImageVolume } from "../names.ts";
import type { Virsh } from "../virsh.ts";
import { deleteVolumes, linesOf, listVolumes, type Volume } from "../volumes.ts";
import { Element } from "../xml.ts";

/** Something that may need an image. */
interface Dependent {
  /** For messages: `the domain a`. */
  label: string;
  /** Its own files, and those that they are known to be built on. */
  files: string[];
  /** The last known file of each chain that may go on. */
  unread: string[];
}

/** Deletes the owner's `unwanted` images, and gives a message for each one that had to be kept. */
export async function deleteImages(
  virsh: Virsh,
  owner: string,
  unwanted: (image: Volume) => boolean,
): Promise<string[]> {
  const volumes = await listVolumes(virsh);
  const images = volumes.filter((volume) => isImageVolume(owner, volume.name) && unwanted(volume));
  if (images.length === 0) return [];
  const dependents = await readDependents(virsh, volumes);
  for (const dependent of dependents) await followChains(virsh, owner, dependent);
  const reasons = images.map((image) => whyKept(image, dependents));
  await deleteVolumes(
    virsh,
    images.filter((_, index) => !reasons[index]),
  );
  return reasons.filter((reason) => reason !== undefined);
}

/** For preview, which writes nothing, and so does not see into a stopped domain's disk outside every pool. */
export async function imagesToKeep(
  virsh: Virsh,
  images: readonly Volume[],
  leavingFiles: readonly string[],
): Promise<string[]> {
  if (images.length === 0) return [];
  const staying = (await readDependents(virsh, await listVolumes(virsh)))
    .filter(({ files: [disk = ""] }) => !leavingFiles.includes(disk))
    .map((dependent) => ({ ...dependent, unread: [] }));
  return images.flatMap((image) => whyKept(image, staying) ?? []);
}

function whyKept({ path }: Volume, dependents: readonly Dependent[]): string | undefined {
  const labels = (found: readonly Dependent[]) => oneLine(someOf(found.map(({ label }) => label)));
  const users = dependents.filter(({ files }) => files.includes(path));
  const unsure = dependents.filter(({ unread }) => unread.length > 0);
  if (users.length + unsure.length === 0) return undefined;
  const why =
    users.length > 0
      ? `it is needed by ${labels(users)}`
      : `it may be needed by ${labels(unsure)}, whose disk cannot be read`;
  return `The image ${path} is kept on the hypervisor: ${why}. To remove it later, use \`virsh vol-delete\`.`;
}

async function readDependents(virsh: Virsh, volumes: readonly Volume[]): Promise<Dependent[]> {
  const uuids = linesOf(await virsh.run(["list", "--all", "--uuid"]));
  const answers = await virsh.tryEach([
    ...volumes.map(({ pool, name }) => ["vol-dumpxml", "--pool", pool, name]),
    // A running domain may be defined with other disks than it has now.
    ...uuids.flatMap((uuid) => [
      ["dumpxml", uuid],
      ["dumpxml", "--inactive", uuid],
    ]),
  ]);
  const overlays = volumes.flatMap(({ name, path }, index) => {
    const backing = backingOf(answers[index]);
    return backing ? [{ label: `the volume ${name}`, files: [path, backing], unread: [] }] : [];
  });
  const inPools = new Set(volumes.map(({ path }) => path));
  const domains = uuids.flatMap((_, index) => {
    const at = volumes.length + 2 * index;
    const definitions = answers.slice(at, at + 2).flatMap((xml) => (xml ? [Element.parse(xml)] : []));
    const chains = definitions.flatMap((domain) => domain.all("devices/disk").map(chainOf));
    const isKnown = (file: string) =>
      inPools.has(file) || chains.some(({ files, ended }) => ended && files.includes(file));
    const unread = chains.flatMap(({ files }) => files.slice(-1)).filter((file) => !isKnown(file));
    const files = chains.flatMap((chain) => chain.files);
    return [{ label: `the domain ${definitions[0]?.text("name")}`, files, unread: [...new Set(unread)] }];
  });
  const isAttached = ({ files: [path = ""] }: Dependent, of: Dependent) => of.files.includes(path);
  // A volume that is a domain's disk is reported as that domain.
  for (const domain of domains)
    domain.files.push(...overlays.filter((it) => isAttached(it, domain)).flatMap(({ files }) => files));
  return [...domains, ...overlays.filter((it) => !domains.some((domain) => isAttached(it, domain)))];
}

/** libvirt lists a disk's backing files while it runs, and marks their end with an empty element. */
function chainOf(disk: Element): { files: string[]; ended: boolean } {
  const file = disk.text("source/@file");
  const [below] = disk.all("backingStore");
  const isRaw = (disk.text("driver/@type") ?? disk.text("format/@type")) === "raw";
  const rest = below ? chainOf(below) : { files: [], ended: isRaw || !file };
  return { files: [...(file ? [file] : []), ...rest.files], ended: rest.ended };
}

/** Reads the headers of the files that are in no pool. Those that cannot be read stay in `unread`. */
async function followChains(virsh: Virsh, owner: string, dependent: Dependent): Promise<void> {
  const queue = dependent.unread.splice(0);
  for (const file of queue) {
    const [inPool] = await virsh.tryEach([["vol-dumpxml", file]]);
    const place = { pool: `shiftyard-${owner}-lookup`, folder: posix.dirname(file) };
    const answers = inPool ? [inPool] : await inFolderPool(virsh, place, [["vol-dumpxml", file]]);
    if (!answers) dependent.unread.push(file);
    const backing = backingOf(answers?.[0]);
    if (!backing || dependent.files.includes(backing)) continue;
    dependent.files.push(backing);
    queue.push(backing);
  }
}

function backingOf(volumeXml: string | undefined): string | undefined {
  return volumeXml && Element.parse(volumeXml).text("backingStore/path");
}
