// What each disk on a hypervisor is built on, whoever owns it.
import { posix } from "node:path";
import { inFolderPool } from "../folder-pool.ts";
import type { Virsh } from "../virsh.ts";
import { linesOf, listVolumes, type Volume } from "../volumes.ts";
import { Element } from "../xml.ts";

/** A domain's disk or a volume, with its backing files. */
export interface Chain {
  /** For messages: `the domain a`. */
  label: string;
  /** The UUID of the domain, if this is a domain's disk. */
  domain?: string;
  /** The disk's own file first. */
  files: string[];
  /** False if it may go on to files that could not be read. */
  isComplete: boolean;
}

/** Gives each file's description as a volume. It lacks those that cannot be read. */
type Describe = (files: readonly string[]) => Promise<Descriptions>;
type Descriptions = Map<string, string | undefined>;

/** For preview, which writes nothing, and so does not see into a stopped domain's disk outside every pool. */
export function readKnownChains(virsh: Virsh): Promise<Chain[]> {
  return chainsOf(virsh, () => Promise.resolve(new Map()));
}

/** Before a deletion. Whatever cannot be read, down to a whole pool, is among them as an incomplete chain. */
export async function readAllChains(virsh: Virsh, owner: string): Promise<Chain[]> {
  const unreadPools = await refreshPools(virsh);
  const chains = await chainsOf(virsh, (files) => describeOutsidePools(virsh, owner, files));
  return [...chains, ...unreadPools.map((pool) => unreadable(`the pool ${pool}`))];
}

/** The files of a domain's `<disk>`. While it runs, libvirt lists them all, and then an empty element. */
export function listedChain(disk: Element): Pick<Chain, "files" | "isComplete"> {
  const file = disk.text("source/@file") ?? disk.text("source/@dev");
  const [below] = disk.all("backingStore");
  const isRaw = (disk.text("driver/@type") ?? disk.text("format/@type")) === "raw";
  const rest = below ? listedChain(below) : { files: [], isComplete: isRaw || !file };
  return { ...rest, files: [...(file ? [file] : []), ...rest.files] };
}

/** A pool lists only the files that it had when libvirt last looked. Gives the pools that cannot be looked into. */
async function refreshPools(virsh: Virsh): Promise<string[]> {
  const pools = linesOf(await virsh.run(["pool-list", "--all", "--name"]));
  const refreshed = await virsh.tryEach(pools.map((pool) => ["pool-refresh", pool]));
  const failed = pools.filter((_, index) => refreshed[index] === undefined);
  if (failed.length === 0) return [];
  const remaining = linesOf(await virsh.run(["pool-list", "--all", "--name"]));
  return failed.filter((pool) => remaining.includes(pool));
}

async function chainsOf(virsh: Virsh, describeOthers: Describe): Promise<Chain[]> {
  const volumes = await describeVolumes(virsh);
  const described = new Map(volumes.map(({ path, xml }) => [path, xml]));
  const ofVolumes = volumes.map(({ name, path }) => ({ ...unreadable(`the volume ${name}`), files: [path] }));
  let chains = [...(await domainDisks(virsh)), ...ofVolumes];
  // Each round asks for the next file of every chain at once, since thousands of them may share a folder.
  for (;;) {
    chains = chains.map((chain) => follow(chain, described));
    const unknown = [...new Set(chains.flatMap((chain) => openEnd(chain) ?? []))].filter(
      (file) => !described.has(file),
    );
    if (unknown.length === 0) return chains;
    const found = await describeOthers(unknown);
    for (const file of unknown) described.set(file, found.get(file));
  }
}

/** The file under which a chain may go on. */
function openEnd({ files, isComplete }: Chain): string | undefined {
  const last = files.at(-1);
  return last && !isComplete ? posix.normalize(last) : undefined;
}

function follow(chain: Chain, described: Descriptions): Chain {
  const xml = described.get(openEnd(chain) ?? "");
  if (!xml) return chain;
  const backing = Element.parse(xml).text("backingStore/path");
  if (!backing || chain.files.includes(backing)) return { ...chain, isComplete: true };
  return follow({ ...chain, files: [...chain.files, backing] }, described);
}

/** `xml` is undefined for a volume that exists, and cannot be read. */
async function describeVolumes(virsh: Virsh): Promise<(Volume & { xml: string | undefined })[]> {
  const listed = await listVolumes(virsh);
  const answers = await virsh.tryEach(listed.map(({ pool, name }) => ["vol-dumpxml", "--pool", pool, name]));
  const remaining = answers.includes(undefined) ? await listVolumes(virsh) : listed;
  const paths = new Set(remaining.map(({ path }) => path));
  return listed
    .map((volume, index) => ({ ...volume, xml: answers[index] }))
    .filter(({ path }) => paths.has(path));
}

async function domainDisks(virsh: Virsh): Promise<Chain[]> {
  const list = async () => linesOf(await virsh.run(["list", "--all", "--uuid"]));
  const uuids = await list();
  // A running domain may be defined with other disks than it has now.
  const answers = await virsh.tryEach(
    uuids.flatMap((uuid) => [
      ["dumpxml", uuid],
      ["dumpxml", "--inactive", uuid],
    ]),
  );
  const remaining = answers.includes(undefined) ? await list() : uuids;
  return uuids.flatMap((domain, index) => {
    const [live, saved] = answers.slice(2 * index, 2 * index + 2).map((xml) => xml && Element.parse(xml));
    if (!live || !saved)
      return remaining.includes(domain) ? { ...unreadable(`the domain ${domain}`), domain } : [];
    const liveDisks = live.all("devices/disk").map(listedChain);
    const savedDisks = saved.all("devices/disk").map(listedChain);
    const others = savedDisks.filter((disk) => !liveDisks.some(({ files }) => files[0] === disk.files[0]));
    return [...liveDisks, ...others].map((disk) => ({
      ...disk,
      label: `the domain ${live.text("name")}`,
      domain,
    }));
  });
}

async function describeOutsidePools(
  virsh: Virsh,
  owner: string,
  files: readonly string[],
): Promise<Descriptions> {
  const commands = (paths: readonly string[]) => paths.map((path) => ["vol-dumpxml", path]);
  const answers = await virsh.tryEach(commands(files));
  const found = new Map(files.map((file, index) => [file, answers[index]]));
  // A device or a network address is in no folder that could be a pool.
  const unread = files.filter((file) => !found.get(file) && /^\/(?!dev\/)/.test(file));
  for (const [folder, paths] of Map.groupBy(unread, (file) => posix.dirname(file))) {
    const inPool = await inFolderPool(virsh, { pool: `shiftyard-${owner}-lookup`, folder }, commands(paths));
    for (const [index, path] of paths.entries()) found.set(path, inPool?.[index]);
  }
  return found;
}

function unreadable(label: string): Chain {
  return { label, files: [], isComplete: false };
}
