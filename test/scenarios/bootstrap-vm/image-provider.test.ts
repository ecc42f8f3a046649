import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterEach, describe, expect, test, vi } from "vitest";
import { readImage } from "../../../components/libvirt/image/read.ts";
import { deleteImages } from "../../../components/libvirt/disks/remove.ts";
import { Virsh } from "../../../components/libvirt/virsh.ts";
import { uploadedImageBytes, uploadImage } from "../../../components/libvirt/volumes.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { sha256, xz } from "../../support/libvirt/bootstrap-samples.ts";

const lab = useLab();

afterEach(() => vi.unstubAllEnvs());

async function serve(handler) {
  const server = createHttpServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  lab.site.defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

describe.skipIf(noHypervisor)("an image", () => {
  test.each([
    ["plain", (bytes) => bytes],
    ["gzip", gzipSync],
    ["xz", xz],
  ])("that is %s arrives over qemu+ssh as the same qcow2", async (name, pack) => {
    const [virsh, image] = [new Virsh(lab.hypervisor.sshUri), lab.blankImage("3G")];
    const packed = pack(image);
    const url = await serve((_request, response) => response.end(packed));
    const source = { url, sha256: sha256(packed), unpackedSha256: sha256(image) };
    await uploadImage(
      virsh,
      "default",
      name,
      readImage(source, "image", () => {}),
    );
    expect(readFileSync(join(lab.hypervisor.poolDir, name)).equals(image)).toBe(true);
    expect(await uploadedImageBytes(virsh, "default", name)).toBe(3 * 2 ** 30);
    await lab.hypervisor.virsh("vol-delete", "--pool", "default", name);
  });

  test("is kept, and said to be, while another domain's disk outside every pool is built on it", async () => {
    const { virsh, poolDir, uri } = lab.hypervisor;
    const stack = await lab.withoutGuest();
    const { owner, paths } = (await stack.up()).plan.desired;
    const [middle, top] = ["middle", "top"].map((name) => join(lab.site.folder(name), "disk.qcow2"));
    for (const [file, backing] of [
      [middle, paths.image],
      [top, middle],
    ])
      execFileSync("qemu-img", [
        "create",
        "-q",
        "-u",
        "-f",
        "qcow2",
        "-F",
        "qcow2",
        "-b",
        backing,
        file,
        "1G",
      ]);
    const theirs = `<domain type="qemu"><name>theirs</name><memory>65536</memory><os><type>hvm</type></os><devices>
      <disk type="file"><driver type="qcow2"/><source file="${top}"/><target dev="vda"/></disk></devices></domain>`;
    await virsh("define", stack.project.write("theirs.xml", theirs));
    await virsh("start", "theirs", "--paused");
    const KEPT = /image-\w+.qcow2 is kept on the hypervisor: it is needed by the domain theirs\./;

    expect((await stack.up({ retired: true, force: true })).output).toMatch(KEPT);
    expect(await lab.contents()).toEqual(["theirs", "image.qcow2"]);
    await virsh("destroy", "theirs");
    const remove = () => deleteImages(new Virsh(uri), owner, () => true);
    expect(await remove()).toEqual([expect.stringMatching(KEPT)]);
    await virsh("undefine", "theirs");
    expect([await remove(), readdirSync(poolDir), await lab.contents()]).toEqual([[], [], []]);
  });

  test("leaves nothing behind when its download is cut, or has another checksum", async () => {
    const image = lab.blankImage("1G");
    let cut = true;
    const server = await serve(({ headers }, response) => {
      if (headers.range) return response.writeHead(404).end();
      response.setHeader("Content-Length", image.length);
      if (cut) response.write(image.subarray(0, 100_000), () => setTimeout(() => response.destroy(), 500));
      else response.end(Buffer.from(image).fill(1, 100_000));
    });
    const location = `${server}/fcos.qcow2?token=MARKER-token`;
    const disk = { location, sha256: sha256(image) };
    const stack = await lab.withoutGuest({ image: { stream: "stream.json" } });
    const formats = { qcow2: { disk } };
    stack.project.write(
      "stream.json",
      JSON.stringify({ architectures: { x86_64: { artifacts: { qemu: { formats } } } } }),
    );
    const scratch = lab.site.folder("tmp");
    vi.stubEnv("TMPDIR", scratch);

    await expect(stack.up()).rejects.toThrow("/fcos.qcow2 cannot be downloaded");
    expect(await lab.contents()).toEqual([]);
    cut = false;
    await expect(stack.up()).rejects.toThrow(`not ${sha256(image)}. It is damaged`);
    expect(await lab.contents()).toEqual([]);
    expect(readdirSync(scratch)).toEqual([]);
  });
});
