import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { afterEach, expect, test, vi } from "vitest";
import { imageInStream } from "../../../components/libvirt/image/source.ts";
import { inspectImage, readImage } from "../../../components/libvirt/image/read.ts";
import { qcow2, sha256, xz } from "../../support/libvirt/bootstrap-samples.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const IMAGE = qcow2(16 * 2 ** 30, randomBytes(3 * 2 ** 20));
const FORMS = [
  ["plain", IMAGE],
  ["gzip", gzipSync(IMAGE)],
  ["xz", xz(IMAGE)],
];

const digestOf = async (source) => sha256(await buffer(readImage(source, "image", () => {})));

function asFile(bytes) {
  const file = join(site.folder("image"), "image");
  writeFileSync(file, bytes);
  return { file, sha256: sha256(bytes) };
}

async function serve(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  site.defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

afterEach(() => vi.unstubAllEnvs());

test.each(FORMS)(
  "tells the size of a %s image from its header, and then reads it whole",
  async (_form, bytes) => {
    const source = asFile(bytes);
    expect(await inspectImage(source, "image")).toEqual({
      virtualBytes: 16 * 2 ** 30,
      packedBytes: bytes.length,
    });
    expect(await digestOf(source)).toBe(sha256(IMAGE));
  },
);

test.each(FORMS.slice(1))(
  "refuses a %s file that is cut short, whatever its checksum",
  async (_form, bytes) => {
    await expect(digestOf(asFile(bytes.subarray(0, 2 ** 21)))).rejects.toThrow("damaged or cut short");
  },
);

/** A server that answers each request with the next handler, and keeps the ranges that were asked for. */
async function serveInTurn(...handlers) {
  const ranges = [];
  const url = await serve((request, response) => {
    ranges.push(request.headers.range);
    (handlers[ranges.length - 1] ?? handlers.at(-1))(response, request);
  });
  return { url, ranges };
}
const cut = (bytes) => (response) => response.write(bytes.subarray(0, 2 ** 21), () => response.destroy());
const status = (code) => (response) => response.writeHead(code, { "Retry-After": "0" }).end();
const whole = (bytes) => (response) => response.end(bytes);

test.each(FORMS)("reports a cut download of a %s image that cannot go on as that", async (_form, bytes) => {
  const { url } = await serveInTurn(cut(bytes), status(404));
  await expect(digestOf({ url, sha256: sha256(bytes) })).rejects.toThrow("cannot be downloaded");
});

test("goes on from where a download was cut", async () => {
  const rest = (response, { headers }) => {
    const from = Number(/^bytes=(\d+)-$/.exec(headers.range)[1]);
    response.writeHead(206, { "Content-Range": `bytes ${from}-${IMAGE.length - 1}/${IMAGE.length}` });
    response.end(IMAGE.subarray(from));
  };
  const { url, ranges } = await serveInTurn(cut(IMAGE), status(503), rest);
  expect(await digestOf({ url, sha256: sha256(IMAGE) })).toBe(sha256(IMAGE));
  expect(ranges).toEqual([undefined, expect.stringMatching(/^bytes=[1-9]/), ranges[1]]);
});

test("skips what it has when a server starts a cut download again", async () => {
  const { url } = await serveInTurn(cut(IMAGE), whole(IMAGE));
  expect(await digestOf({ url, sha256: sha256(IMAGE) })).toBe(sha256(IMAGE));
});

test("tries again after a passing failure", async () => {
  const hangUp = (response) => response.destroy();
  const { url } = await serveInTurn(hangUp, ...[408, 429, 500, 502, 503, 504].map(status), whole(IMAGE));
  expect(await digestOf({ url, sha256: sha256(IMAGE) })).toBe(sha256(IMAGE));
});

test.each([
  [503, 14, "Its server, or a proxy before it, kept failing. Try again later, or use a mirror."],
  [403, 1, "Access was refused. If the address holds a token, it may have expired."],
  [404, 1, "Check the address."],
])("gives up on status %i after %i attempts, with the right advice", async (code, attempts, advice) => {
  const { url, ranges } = await serveInTurn(status(code));
  const secret = `${url.replace("//", "//alice:secret@")}/image?token=secret`;
  await expect(digestOf({ url: secret, sha256: "" })).rejects.toThrow(
    `image: ${url}/image cannot be downloaded (HTTP status ${code}). ${advice}`,
  );
  expect(ranges).toHaveLength(attempts);
});

test("gives up on redirects that go in a circle", async () => {
  const url = await serve((_request, response) => response.writeHead(302, { Location: "/" }).end());
  await expect(digestOf({ url, sha256: "" })).rejects.toThrow("too many redirects");
});

test("checks the unpacked checksum too", async () => {
  const source = { ...asFile(gzipSync(IMAGE)), unpackedSha256: "0".repeat(64) };
  await expect(digestOf(source)).rejects.toThrow(`has, unpacked, the checksum ${sha256(IMAGE)}`);
});

test.each([
  ["an ISO", Buffer.alloc(40_000), "is not a qcow2 image"],
  ["an empty file", Buffer.alloc(0), "is not a qcow2 image"],
  ["an overlay", qcow2(1).fill(1, 15, 16), "depends on another file"],
  ["an image with a data file", qcow2(1).fill(4, 79, 80), "depends on another file"],
])("refuses %s", async (_name, bytes, message) => {
  await expect(inspectImage(asFile(bytes), "image")).rejects.toThrow(message);
});

test("follows a redirect, and keeps the bytes of a server that calls them gzip-encoded", async () => {
  const packed = gzipSync(IMAGE);
  const url = await serve((request, response) =>
    request.url === "/moved"
      ? response.writeHead(200, { "Content-Encoding": "gzip" }).end(packed)
      : response.writeHead(302, { Location: "/moved" }).end(),
  );
  expect(await digestOf({ url, sha256: sha256(packed) })).toBe(sha256(IMAGE));
});

test("goes through the proxy that the environment names, except to this machine", async () => {
  const asked = [];
  const proxy = await serve(({ url, headers }, response) => {
    asked.push([url, headers.host, headers["proxy-authorization"]]);
    response.end(IMAGE);
  });
  vi.stubEnv("HTTP_PROXY", proxy.replace("//", "//alice:open%20sesame@"));
  vi.stubEnv("NO_PROXY", "example.com");
  // Only a proxy is ever asked for this name.
  const remote = "http://images.invalid/image?token=secret";
  for (const url of [remote, (await serveInTurn(whole(IMAGE))).url])
    expect(await digestOf({ url, sha256: sha256(IMAGE) })).toBe(sha256(IMAGE));
  expect(asked).toEqual([[remote, "images.invalid", `Basic ${btoa("alice:open sesame")}`]]);
});

test.skipIf(!hasShared)("takes exactly the qemu image from Fedora CoreOS's stream", () => {
  const [stream] = sharedDocuments("coreos/fcos-stream.json");
  const { disk } = stream.architectures.x86_64.artifacts.qemu.formats["qcow2.xz"];
  expect(imageInStream(stream, "x86_64", "stream.json")).toEqual({ url: disk.location, sha256: disk.sha256 });
  expect(() => imageInStream(stream, "s390x", "stream.json")).toThrow(
    "no qemu image for s390x. It has one for: x86_64",
  );
});

test("takes both checksums of a gzip image, and refuses a stream without one", () => {
  const stream = (disk) => ({
    architectures: { aarch64: { artifacts: { qemu: { formats: { "qcow2.gz": { disk } } } } } },
  });
  const [location, a, b] = ["https://example.com/rhcos.qcow2.gz", "a".repeat(64), "b".repeat(64)];
  expect(imageInStream(stream({ location, sha256: a, "uncompressed-sha256": b }), "aarch64", "s")).toEqual({
    url: location,
    sha256: a,
    unpackedSha256: b,
  });
  expect(() => imageInStream(stream({ location }), "aarch64", "s")).toThrow("lacks a location or sha256");
  expect(() => imageInStream({ ignition: {} }, "aarch64", "s")).toThrow("is not CoreOS stream metadata");
});
