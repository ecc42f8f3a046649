// No file is deleted or put out of use while something is built on it.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { deleteImages } from "../../../components/libvirt/disks/remove.ts";
import { Virsh } from "../../../components/libvirt/virsh.ts";
import { listVolumes, uploadImage, uploadVolume } from "../../../components/libvirt/volumes.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";

const lab = useLab();
const VM = "test-bootstrap";
const virsh = (...args) => lab.hypervisor.virsh(...args);

function overlay(file, backing) {
  execFileSync("qemu-img", ["create", "-q", "-u", "-f", "qcow2", "-F", "qcow2", "-b", backing, file, "1G"]);
  return file;
}

/** A pool that lasts as long as the test. */
async function newPool(name, folder = lab.site.folder(name)) {
  await virsh("pool-define-as", name, "dir", "--target", folder);
  await virsh("pool-start", name);
  onTestFinished(() => virsh(`pool-destroy ${name}; pool-undefine ${name}`));
  return folder;
}

function printedLines() {
  const printed = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => printed.mockRestore());
  return () => printed.mock.calls.join("");
}

describe.skipIf(noHypervisor)("an image", () => {
  async function uploaded(folder) {
    await newPool("data", folder);
    const stack = await lab.withoutGuest({ pool: "data" });
    const { owner, paths } = (await stack.up()).plan.desired;
    const remove = () => deleteImages(new Virsh(lab.hypervisor.uri), owner, () => true);
    return { stack, image: paths.image, remove };
  }

  test("stays under its VM and under a copy, whatever their names", async () => {
    const folder = lab.site.folder("Données");
    const { stack, image, remove } = await uploaded(folder);
    expect(await remove()).toEqual([
      expect.stringContaining(`${image} is kept on the hypervisor: it is needed by the domain ${VM}.`),
    ]);
    const names = ["copie-été.qcow2", "日本  \\x41 'a'.qcow2"];
    for (const name of names) overlay(join(folder, name), `./${basename(image)}`);
    await stack.runs.destroy();
    expect(readdirSync(folder).sort()).toEqual([...names, basename(image)].sort());
    expect((await listVolumes(new Virsh(lab.hypervisor.uri))).map(({ path }) => path)).toEqual(
      expect.arrayContaining(names.map((name) => join(folder, name))),
    );
    for (const name of names) rmSync(join(folder, name));
    expect([await remove(), readdirSync(folder)]).toEqual([[], []]);
  });

  test("stays under a file that another pool has yet to list, and while a pool or a volume cannot be read", async () => {
    const other = await newPool("other");
    const { stack, image, remove } = await uploaded();
    const copy = overlay(
      join(other, "copy.qcow2"),
      overlay(join(lab.site.folder("outside"), "middle.qcow2"), image),
    );
    await stack.runs.destroy();
    expect(await remove()).toEqual([expect.stringContaining("it is needed by the volume copy.qcow2.")]);
    await virsh("pool-destroy", "other");
    expect(await remove()).toEqual([expect.stringContaining("the pool other, which cannot be read")]);
    rmSync(copy);
    // virsh's table does not show the space at the end of this name.
    const odd = overlay(join(other, "odd "), image);
    await virsh("pool-start", "other");
    expect(await remove()).toEqual([expect.stringContaining("the volume odd, which cannot be read")]);
    rmSync(odd);
    expect([await remove(), existsSync(image)]).toEqual([[], false]);
  });

  test("is not trusted if the pool fills at the end of its upload, and neither is an Ignition file", async () => {
    const folder = lab.site.folder("small");
    const [nsenter, , pid] = lab.hypervisor.enterNetwork;
    execFileSync(nsenter, [
      "--target",
      pid,
      "--mount",
      "mount",
      "-t",
      "tmpfs",
      "-o",
      "size=1m",
      "small",
      folder,
    ]);
    await newPool("small", folder);
    const client = new Virsh(lab.hypervisor.uri);
    const bytes = 2 ** 20 + 4096;
    const image = Buffer.concat([lab.blankImage("1G")], bytes);
    await expect(uploadImage(client, "small", "image", [image])).rejects.toThrow(
      "Only a part of image arrived",
    );
    await expect(uploadVolume(client, "small", "config", "a".repeat(bytes))).rejects.toThrow(
      /Only a part|No space/,
    );
    expect((await virsh("vol-list", "small")).trim()).toBe("");
  });
});

describe.skipIf(noHypervisor)("a disk with an external snapshot on it", () => {
  async function snapshotted(...flags) {
    const stack = await lab.withoutGuest();
    const { paths } = (await stack.up()).plan.desired;
    await virsh("snapshot-create-as", VM, "before", "--disk-only", ...flags);
    onTestFinished(async () => {
      await virsh(`destroy ${VM}; undefine ${VM} --snapshots-metadata; uri`);
      for (const name of readdirSync(lab.hypervisor.poolDir)) rmSync(join(lab.hypervisor.poolDir, name));
    });
    return { stack, paths };
  }
  const bootDisk = async () => /vda\s+(\S+)/.exec(await virsh("domblklist", VM, "--inactive"))[1];

  test("is no drift, stays through a repair, and outlives destroy with the image under it", async () => {
    const { stack } = await snapshotted();
    const snapshot = await bootDisk();
    expect(snapshot).toMatch(/disk\.before$/);
    expect([await stack.runs.refresh(), (await stack.up()).changed]).toEqual([[], []]);
    await virsh("destroy", VM);
    await stack.up({ vcpus: 2 });
    expect([await bootDisk(), await virsh("domstate", VM)]).toEqual([snapshot, "running"]);

    const IN_THE_WAY =
      /disk.qcow2 is needed by the volume \S+disk.before, and a new VM's disk would take its place/;
    await expect(stack.up({ generation: 2, force: true })).rejects.toThrow(IN_THE_WAY);
    await expect(stack.up({ force: true }, ["domain"])).rejects.toMatchObject({
      message: expect.stringMatching(IN_THE_WAY),
    });
    const printed = printedLines();
    await stack.runs.destroy();
    expect(await lab.contents()).toEqual(["disk.before", "disk.qcow2", "image.qcow2"]);
    expect(printed()).toMatch(
      /The disk \S+ is kept on the hypervisor: it is needed by the volume \S+disk.before\./,
    );
    await expect(stack.up()).rejects.toThrow(IN_THE_WAY);
  });

  test("keeps its VM while that snapshot is outside every pool, where only the VM shows it", async () => {
    const folder = lab.site.folder("snapshots");
    const { stack } = await snapshotted("--diskspec", `vda,file=${folder}/top.qcow2`);
    await expect(stack.runs.destroy()).rejects.toMatchObject({
      message: expect.stringMatching(/top.qcow2, which is in no running pool/),
    });
    expect(await virsh("domstate", VM)).toBe("running");
    await newPool("snapshots", folder);
    await stack.runs.destroy();
    expect(await lab.contents()).toEqual(["disk.qcow2", "image.qcow2"]);
  });
});
