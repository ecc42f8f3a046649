import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { domainXml } from "../../../components/bootstrap-vm/domain-xml.ts";
import { readImage } from "../../../components/bootstrap-vm/image-stream.ts";
import { uploadedImageBytes, uploadImage } from "../../../components/bootstrap-vm/volumes.ts";
import { STDIN, Virsh } from "../../../components/libvirt/virsh.ts";
import { generateKey } from "../../../sandbox/sshd.ts";
import { noHypervisor, useLab } from "../../support/bootstrap-lab.ts";
import { certificate, HOUR, sampleMachine, sha256, xz } from "../../support/bootstrap-samples.ts";

const lab = useLab();

function blankImage(size) {
  const file = join(lab.site.folder("image"), "blank.qcow2");
  execFileSync("qemu-img", ["create", "-q", "-f", "qcow2", file, size]);
  return readFileSync(file);
}

async function serve(handler) {
  const server = createHttpServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  lab.site.defer(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

describe.skipIf(noHypervisor)("preview", () => {
  test("reports every fault at once, and touches no one else's domain", async () => {
    const mac = "52:54:00:00:10:31";
    const stack = await lab.stack({
      name: "taken",
      mac,
      pool: "imagse",
      network: { name: "lab" },
      diskGiB: 10,
    });
    const { project } = stack;
    const theirs = `<domain type="qemu"><name>taken</name><memory>65536</memory><os><type>hvm</type></os>
      <devices><interface type="user"><mac address="${mac}"/></interface></devices></domain>`;
    await lab.hypervisor.virsh("define", project.write("theirs.xml", theirs));
    project.write("install/guest.qcow2", xz(blankImage("16G")));
    stack.writeIgnition({ "/opt/openshift/tls/signer.crt": certificate(Date.now() - 30 * HOUR) });
    await generateKey(join(project.dir, "keys/other"));
    await stack.set({ identityFile: "keys/other" });
    // This MAC is a number to some YAML readers.
    project.write(
      "stacks/Pulumi.test.yaml",
      project.read("stacks/Pulumi.test.yaml").replace(`"${mac}"`, mac),
    );

    const output = await stack.refused("preview");
    for (const fault of [
      "bootstrapVm.pool: imagse is not a storage pool of the hypervisor. It has: default.",
      "bootstrapVm.name: the hypervisor has a domain named taken that is not this stack's.",
      `bootstrapVm.mac: ${mac} is in use by the domain taken.`,
      "bootstrapVm.network.name: lab is not a network of the hypervisor. It has: default.",
      "bootstrapVm.diskGiB: 10 is smaller than the image (16 GiB). Use 16 or more",
      "install/bootstrap.ign holds 1 expired certificate",
      "is not a key that the Ignition file lets in as core",
      "below OpenShift's documented minimum",
    ]) {
      expect(output).toContain(fault);
    }
    await stack.refused("up");
    await project.destroy();
    expect(await lab.contents()).toEqual(["taken"]);
    await lab.hypervisor.virsh("undefine", "taken");
  });

  test("refuses a pool that holds no files, an absent bridge and a wrong checksum", async () => {
    await lab.hypervisor.virsh("pool-define-as", "lvm", "logical", "--source-name", "vg");
    const image = { file: "install/guest.qcow2", sha256: "f".repeat(64) };
    const stack = await lab.stack({ pool: "lvm", network: { bridge: "br1" }, image });
    const output = await stack.refused("preview");
    expect(output).toContain("bootstrapVm.pool: lvm is of type logical");
    expect(output).toMatch(
      /bootstrapVm.network.bridge: br1 is not an interface of the hypervisor. It has: br0/,
    );
    expect(output).toMatch(/install\/guest.qcow2 has the checksum \w+, not f{64}/);
  });

  test("names a hypervisor that cannot be reached, together with the local faults", async () => {
    const libvirtUri = `qemu+unix:///system?socket=${lab.site.dir}/nothing`;
    const stack = await lab.stack({ libvirtUri, ignitionFile: "bootstrap.ign" });
    expect(await stack.refused("preview")).toMatch(
      /bootstrapVm.libvirtUri: Cannot connect to qemu\+unix:\/\/\/system \(Failed to connect socket[^]*bootstrapVm.ignitionFile: bootstrap.ign does not exist/,
    );
  });

  test("says what to install when there is no virsh", async () => {
    const stack = await lab.stack();
    const bin = lab.site.folder("bin");
    for (const name of readdirSync("/usr/bin"))
      if (name !== "virsh") symlinkSync(`/usr/bin/${name}`, join(bin, name));
    const others = stack.project.env.PATH.split(delimiter).filter(
      (folder) => !/^(\/usr)?\/bin$/.test(folder),
    );
    stack.project.env.PATH = [...others, bin].join(delimiter);
    expect(await stack.refused("preview")).toContain("There is no `virsh` on PATH. Install libvirt-client");
  });
});

describe.skipIf(noHypervisor)("an image", () => {
  test.each([
    ["plain", (bytes) => bytes],
    ["gzip", gzipSync],
    ["xz", xz],
  ])("that is %s arrives over qemu+ssh as the same qcow2", async (name, pack) => {
    const [virsh, image] = [new Virsh(lab.hypervisor.sshUri), blankImage("3G")];
    const packed = pack(image);
    const url = await serve((_request, response) => response.end(packed));
    const source = { url, sha256: sha256(packed), unpackedSha256: sha256(image) };
    await uploadImage(
      virsh,
      "default",
      name,
      readImage(source, () => {}),
    );
    expect(readFileSync(join(lab.hypervisor.poolDir, name)).equals(image)).toBe(true);
    expect(await uploadedImageBytes(virsh, "default", name)).toBe(3 * 2 ** 30);
    await lab.hypervisor.virsh("vol-delete", "--pool", "default", name);
  });

  test("leaves nothing behind when its download is cut, or has another checksum", async () => {
    const image = blankImage("1G");
    let cut = true;
    const server = await serve((_request, response) => {
      response.setHeader("Content-Length", image.length);
      if (cut) response.write(image.subarray(0, 100_000), () => setTimeout(() => response.destroy(), 500));
      else response.end(Buffer.from(image).fill(1, 100_000));
    });
    const location = `${server}/fcos.qcow2?token=MARKER-token`;
    const disk = { location, sha256: sha256(image) };
    const stack = await lab.stack({ image: { stream: "stream.json" } });
    const formats = { qcow2: { disk } };
    stack.project.write(
      "stream.json",
      JSON.stringify({ architectures: { x86_64: { artifacts: { qemu: { formats } } } } }),
    );
    const scratch = (stack.project.env.TMPDIR = lab.site.folder("tmp"));

    const first = await stack.refused("up");
    expect(first).toMatch(/bootstrap-image[^]*fcos.qcow2 cannot be downloaded/);
    expect(await lab.contents()).toEqual([]);
    cut = false;
    const second = await stack.refused("up");
    expect(second).toContain(`not ${sha256(image)}. It is damaged`);
    expect(await lab.contents()).toEqual([]);
    expect(readdirSync(scratch).filter((name) => !/^(pulumi|node-compile|v8-compile)/.test(name))).toEqual(
      [],
    );
    expect(first + second + (await stack.project.state())).not.toContain("MARKER");
  });
});

describe.skipIf(noHypervisor)("libvirt", () => {
  test.each([
    ["x86_64 on a network", {}, {}],
    ["aarch64 on a bridge", { network: { bridge: "br0" } }, { architecture: "aarch64" }],
    ["a network boot", { image: { networkBoot: true } }, { image: undefined }],
  ])("validates the XML of %s", (_name, config, resolved) => {
    const machine = sampleMachine(config, resolved);
    const input = domainXml(machine, { owner: machine.owner, instance: "1", build: machine.build });
    expect(() => execFileSync("virt-xml-validate", ["-", "domain"], { input, stdio: "pipe" })).not.toThrow();
  });

  test("takes text in a batch of commands as text", async () => {
    const virsh = new Virsh(lab.hypervisor.uri);
    const name = `it's; "a" $(pool) \\ #1`;
    const path = join(lab.site.dir, "odd pool");
    mkdirSync(path);
    await virsh.run(
      ["pool-create", STDIN],
      `<pool type="dir"><name>${name}</name><target><path>${path}</path></target></pool>`,
    );
    expect(
      await virsh.attempt([
        ["pool-uuid", "absent"],
        ["pool-info", name],
        ["pool-destroy", name],
      ]),
    ).toEqual([undefined, expect.stringContaining(name), ""]);
  });

  test("is given up on when it accepts a connection and says nothing", async () => {
    const socket = join(lab.site.dir, "silent");
    const server = createServer((connection) => connection.resume()).listen(socket);
    lab.site.defer(() => server.close());
    const virsh = new Virsh(`qemu+unix:///system?socket=${socket}`, 1);
    await expect(virsh.run(["list"])).rejects.toThrow("has not answered for 1 s");
    await expect(virsh.attempt([["list"]])).rejects.toThrow("has not answered for 1 s");
  });

  test("is never taken to lack a thing merely because it cannot be reached", async () => {
    const virsh = new Virsh(`qemu+unix:///system?socket=${lab.site.dir}/nothing`);
    await expect(virsh.attempt([["dumpxml", "vm"]])).rejects.toThrow(
      /^Cannot connect .*No such file or directory\)/,
    );
  });
});
