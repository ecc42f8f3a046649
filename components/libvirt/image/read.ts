// Reads an image from a file or a URL as a stream: no copy is kept, and memory does not grow with its size.
import { createHash, type Hash } from "node:crypto";
import { createReadStream, statSync } from "node:fs";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { codeOf, messageOf, ShiftyardError } from "../../platform/errors.ts";
import { resolvePath, whyMissing } from "../../platform/files.ts";
import { hideSpans, type Span, spansOf, urlLogins } from "../../platform/redaction.ts";
import { oneLine } from "../../platform/text.ts";
import { Download, DownloadError } from "./download.ts";

/** One of `url` and `file` is set. */
export interface ImageSource {
  url?: string | undefined;
  file?: string | undefined;
  sha256: string;
  unpackedSha256?: string | undefined;
}

export interface ImageSizes {
  /** The size of the disk that it describes. */
  virtualBytes: number;
  /** The size of the file or download, if known. The unpacked image needs at least this much. */
  packedBytes?: number | undefined;
}

type Chunks = AsyncIterable<Uint8Array>;
/** An image, and the config key that messages about it start with. */
type Location = Pick<ImageSource, "url" | "file"> & { place: string };

/** The first chunk of `readImage` is at least this long. */
export const HEADER_BYTES = 512;

const OTHER_PLATFORM =
  /-(openstack|aliyun|digitalocean|exoscale|ibmcloud|nutanix|proxmoxve)(\.x86_64|\.aarch64)?\.qcow2[^/]*$/;
const CHUNK_BYTES = 2 ** 20;

/** Reads only the image's header. */
export async function inspectImage(source: ImageSource, place: string): Promise<ImageSizes> {
  refuseOtherPlatform({ ...source, place });
  let packedBytes: number | undefined;
  for await (const header of readImage(source, place, (_read, total) => (packedBytes = total))) {
    return { virtualBytes: Number(Buffer.from(header).readBigUInt64BE(24)), packedBytes };
  }
  throw failure({ ...source, place }, "is empty.");
}

/** The unpacked qcow2. Checksums are verified after the last chunk, so trust none until it ends. */
export async function* readImage(
  image: ImageSource,
  place: string,
  onProgress: (read: number, total: number | undefined) => void,
): AsyncGenerator<Uint8Array> {
  const source = { ...image, place };
  const packed = createHash("sha256");
  const unpacked = createHash("sha256");
  const stop = new AbortController();
  try {
    const chunks = open(source, stop.signal);
    let read = 0;
    const counted = withEachChunk(chunks, (chunk) => {
      packed.update(chunk);
      onProgress((read += chunk.length), chunks.size);
    });
    const [header, qcow2] = await readHead(await unpack(counted));
    checkHeader(source, header);
    yield* source.unpackedSha256 ? withEachChunk(qcow2, (chunk) => unpacked.update(chunk)) : qcow2;
  } catch (error) {
    throw explain(source, error);
  } finally {
    stop.abort();
  }
  verify(source, "", packed, source.sha256);
  if (source.unpackedSha256) verify(source, ", unpacked,", unpacked, source.unpackedSha256);
}

export async function checksumOf(file: string, place: string): Promise<string> {
  return (await hashFile(file, place)).digest("hex");
}

/** A file can be verified before anything changes; a download only as it arrives. */
export async function verifyFile({ file, sha256 }: ImageSource, place: string): Promise<void> {
  if (file) verify({ file, place }, "", await hashFile(file, place), sha256);
}

/** The image's name in messages. It leaves out a URL's login and query, which may hold a token. */
export function imageLabel({ url = "", file }: Pick<ImageSource, "url" | "file">): string {
  const logins = urlLogins(url).map(([start, end]): Span => [start, end + "@".length]);
  return oneLine(file ?? hideSpans(url, [...logins, ...spansOf(url, /[?#].*/gs)], ""));
}

async function hashFile(file: string, place: string): Promise<Hash> {
  const hash = createHash("sha256");
  try {
    for await (const chunk of open({ file, place })) hash.update(chunk);
  } catch (error) {
    throw explain({ file, place }, error);
  }
  return hash;
}

function open({ url, file = "" }: Location, signal?: AbortSignal): Chunks & { size: number | undefined } {
  if (url) return new Download(url, signal);
  const path = resolvePath(file);
  const { size } = statSync(path);
  return Object.assign(createReadStream(path, { highWaterMark: CHUNK_BYTES, signal }), { size });
}

async function unpack(packed: Chunks): Promise<Chunks> {
  const [head, chunks] = await readHead(packed);
  const magic = head.toString("hex", 0, 6);
  if (magic.startsWith("1f8b")) {
    // The callback can ignore errors: whoever iterates the returned stream gets them.
    return pipeline(chunks, createGunzip({ chunkSize: CHUNK_BYTES / 4 }), () => undefined);
  }
  if (magic !== "fd377a585a00") return chunks;
  const { default: xz } = await import("xz-decompress");
  return Readable.fromWeb(new xz.XzReadableStream(ReadableStream.from(chunks)));
}

/** The first `HEADER_BYTES` or more, and the whole stream with them as its first chunk. */
async function readHead(chunks: Chunks): Promise<[Buffer, Chunks]> {
  const iterator = chunks[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < HEADER_BYTES) {
    const next = await iterator.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* whole(): AsyncGenerator<Uint8Array> {
    try {
      yield head;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return [head, whole()];
}

async function* withEachChunk(
  chunks: Chunks,
  look: (chunk: Uint8Array) => unknown,
): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) {
    look(chunk);
    yield chunk;
  }
}

// These are qcow2 images too, and only their names tell them apart without reading their boot partition.
function refuseOtherPlatform(source: Location): void {
  const platform = OTHER_PLATFORM.exec(imageLabel(source))?.[1];
  if (platform) {
    throw failure(
      source,
      `is CoreOS's ${platform} image, which does not read Ignition from libvirt. Use the qemu image.`,
    );
  }
}

function checkHeader(source: Location, header: Buffer): void {
  if (header.length < HEADER_BYTES || header.toString("latin1", 0, 4) !== "QFI\xfb") {
    throw failure(
      source,
      "is not a qcow2 image, plain, gzip or xz. Use CoreOS's qemu image, not its ISO or metal one.",
    );
  }
  // A backing file or an external data file would make the hypervisor open a path that the image names.
  const hasDataFile = header.readUInt32BE(4) >= 3 && header.readUInt8(79) & 0b100;
  if (header.readBigUInt64BE(8) !== 0n || hasDataFile) {
    throw failure(source, "depends on another file. Flatten it with `qemu-img convert -O qcow2`.");
  }
}

function verify(source: Location, form: string, hash: Hash, expected: string): void {
  const actual = hash.digest("hex");
  if (actual === expected) return;
  throw failure(
    source,
    `has${form} the checksum ${actual}, not ${expected}. It is damaged, or not the image that was meant.`,
  );
}

function explain(source: Location, error: unknown): ShiftyardError {
  if (error instanceof ShiftyardError) return error;
  if (error instanceof DownloadError) return failure(source, error.message);
  const code = codeOf(error);
  const reason = oneLine(messageOf(error) || (code ?? ""));
  if (code === undefined || code.startsWith("Z_")) {
    return failure(source, `cannot be unpacked (${reason}). It is damaged or cut short.`);
  }
  return failure(
    source,
    code === "ENOENT" ? `${whyMissing(source.file ?? "")}.` : `cannot be read (${code}).`,
  );
}

function failure(source: Location, problem: string): ShiftyardError {
  return new ShiftyardError(`${source.place}: ${imageLabel(source)} ${problem}`);
}
