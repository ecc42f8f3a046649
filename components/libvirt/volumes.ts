import { ShiftyardError } from "../platform/errors.ts";
import { requireAbsent } from "./absence.ts";
import { type Chunks, STDIN, type Virsh } from "./virsh.ts";
import { HEADER_BYTES } from "./image/read.ts";
import { isOwnVolume } from "./names.ts";
import { Element, toXml } from "./xml.ts";

export interface Volume {
  pool: string;
  name: string;
  path: string;
}

interface NewVolume {
  pool: string;
  name: string;
  format: "raw" | "qcow2";
  bytes?: number;
  backingPath?: string | undefined;
}

/** The volumes of every running pool. */
export async function listVolumes(virsh: Virsh, retries = 2): Promise<Volume[]> {
  const pools = linesOf(await virsh.run(["pool-list", "--name"]));
  const listings = await virsh.tryEach(pools.map((pool) => ["vol-list", "--pool", pool]));
  const unlisted = pools[listings.indexOf(undefined)];
  if (unlisted !== undefined) {
    // A listing fails when a pool or a volume goes away meanwhile. It must not be taken for an empty pool.
    if (retries > 0) return listVolumes(virsh, retries - 1);
    throw new ShiftyardError(
      `${virsh.host} does not list the pool ${unlisted}. Check it with \`virsh vol-list\`.`,
    );
  }
  return pools.flatMap((pool, index) =>
    linesOf(listings[index]).flatMap((line) => {
      const [, name, path] = /^(.*?)\s{2,}(\/.*)$/.exec(line) ?? [];
      return name && path ? [{ pool, name: unescapeCell(name), path: unescapeCell(path) }] : [];
    }),
  );
}

/** In its tables, virsh writes a control character as `\x09`, and so also the backslash of a real `\x`. */
function unescapeCell(cell: string): string {
  return cell.replace(/\\x([0-7][\da-f])/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
}

export function ownedBy(owner: string, volumes: readonly Volume[]): Volume[] {
  return volumes.filter(({ name }) => isOwnVolume(owner, name));
}

/** The virtual size of an image that was uploaded to its end, or else undefined. */
export async function uploadedImageBytes(
  virsh: Virsh,
  pool: string,
  name: string,
): Promise<number | undefined> {
  const [, xml, info] = await virsh.tryEach([
    ["pool-refresh", pool],
    ["vol-dumpxml", "--pool", pool, name],
    ["pool-info", pool],
  ]);
  if (!info) await requireAbsent(virsh, "pool", pool);
  const volume = xml ? Element.parse(xml) : undefined;
  return volume?.text("target/format/@type") === "qcow2" ? Number(volume.text("capacity")) : undefined;
}

/** The size of a volume's file, which grows as a guest writes to it. Infinite if libvirt does not say. */
export async function writtenBytes(
  virsh: Virsh,
  { pool, name }: Pick<Volume, "pool" | "name">,
): Promise<number> {
  const volume = Element.parse(await virsh.run(["vol-dumpxml", "--pool", pool, name]));
  return Number(volume.text("physical") ?? Infinity);
}

/** Makes a thin volume that only its owner can read, in place of any of that name. */
export async function createVolume(
  virsh: Virsh,
  { pool, name, format, bytes = 0, backingPath }: NewVolume,
): Promise<void> {
  const volume = {
    name,
    capacity: bytes,
    allocation: 0,
    target: {
      format: { "@type": format },
      permissions: { mode: "0600" },
      compat: format === "qcow2" ? "1.1" : undefined,
    },
    backingStore: backingPath && { path: backingPath, format: { "@type": "qcow2" } },
  };
  await virsh.tryEach([["vol-delete", "--pool", pool, name]]);
  await virsh.run(["vol-create", "--pool", pool, STDIN], toXml({ volume }));
}

/** Makes a volume with this content. A failure leaves no volume. */
export async function uploadVolume(virsh: Virsh, pool: string, name: string, content: string): Promise<void> {
  await fillVolume(virsh, { pool, name }, (write) => write([Buffer.from(content)]));
}

/**
 * libvirt cannot rename a volume, so an upload cannot go to a temporary name. Instead the qcow2 header is
 * written last, after the checksums have passed: what a killed run leaves is never mistaken for the image.
 */
export async function uploadImage(
  virsh: Virsh,
  pool: string,
  name: string,
  image: AsyncIterable<Uint8Array>,
): Promise<void> {
  let header: Uint8Array | undefined;
  async function* body(): AsyncGenerator<Uint8Array> {
    for await (const chunk of image) {
      yield header ? chunk : Buffer.from(chunk).fill(0, 0, HEADER_BYTES);
      header ??= chunk.subarray(0, HEADER_BYTES);
    }
  }
  await fillVolume(virsh, { pool, name }, async (write) => {
    await write(body());
    await write(header ? [header] : []);
    if ((await uploadedImageBytes(virsh, pool, name)) === undefined) throw cutShort(virsh, { pool, name });
  });
}

/** Makes a volume, which `fill` may write from its start several times. */
async function fillVolume(
  virsh: Virsh,
  volume: Pick<Volume, "pool" | "name">,
  fill: (write: (chunks: Chunks) => Promise<void>) => Promise<void>,
): Promise<void> {
  const { pool, name } = volume;
  let size = 0;
  async function* counted(chunks: Chunks): AsyncGenerator<Uint8Array> {
    let sent = 0;
    for await (const chunk of chunks) {
      size = Math.max(size, (sent += chunk.length));
      yield chunk;
    }
  }
  await createVolume(virsh, { ...volume, format: "raw" });
  try {
    await fill(async (chunks) => {
      await virsh.upload(["vol-upload", "--pool", pool, name, STDIN], counted(chunks));
      // vol-upload succeeds even if the hypervisor has failed to write the last of it.
      if ((await writtenBytes(virsh, volume)) !== size) throw cutShort(virsh, volume);
    });
  } catch (error) {
    await virsh.tryEach([["vol-delete", "--pool", pool, name]]).catch(() => undefined);
    throw error;
  }
}

function cutShort({ host }: Virsh, { pool, name }: Pick<Volume, "pool" | "name">): ShiftyardError {
  return new ShiftyardError(
    `Only a part of ${name} arrived on ${host}, so it was deleted. The pool ${pool} is probably full: make room, and run \`pulumi up\` again.`,
  );
}

export async function deleteVolumes(virsh: Virsh, volumes: readonly Volume[]): Promise<void> {
  for (const { pool, name } of volumes) {
    await virsh.run(["vol-delete", "--pool", pool, name]);
  }
}

export function linesOf(listing = ""): string[] {
  return listing
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}
