import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { domainXml } from "../../../components/libvirt/domains/domain-xml.ts";
import { readNetwork } from "../../../components/libvirt/networks.ts";
import { readPool } from "../../../components/libvirt/read-host.ts";
import { STDIN, Virsh } from "../../../components/libvirt/virsh.ts";
import { uploadedImageBytes } from "../../../components/libvirt/volumes.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { sampleVm } from "../../support/libvirt/bootstrap-samples.ts";
import { stopDaemon } from "../../support/libvirt/modular-daemons.ts";

const lab = useLab();

describe.skipIf(noHypervisor)("libvirt", () => {
  test.each([
    ["x86_64 on a network", {}, {}],
    ["aarch64 on a bridge", { network: { bridge: "br0" } }, { architecture: "aarch64" }],
    ["a network boot", { image: { networkBoot: true } }, { image: undefined }],
  ])("validates the XML of %s", (_name, config, resolved) => {
    const desired = sampleVm(config, resolved);
    const input = domainXml(desired, { owner: desired.owner, instance: "1", build: desired.build });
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
      await virsh.tryEach([
        ["pool-uuid", "absent"],
        ["pool-info", name],
        ["pool-destroy", name],
      ]),
    ).toEqual([undefined, expect.stringContaining(name), ""]);
  });

  test("takes more commands, and longer ones, than fit in one argument", async () => {
    const texts = Array.from({ length: 600 }, (_, n) => `${n}`.padEnd(n < 10 ? 30_000 : 0, "é"));
    const commands = texts.map((text, n) => (n % 250 === 249 ? ["pool-uuid", "absent"] : ["echo", text]));
    expect(await new Virsh(lab.hypervisor.uri).tryEach(commands)).toEqual(
      texts.map((text, n) => (n % 250 === 249 ? undefined : text)),
    );
  });

  test.each([
    ["net", "virtnetworkd", (virsh, name) => readNetwork(virsh, name)],
    ["pool", "virtstoraged", (virsh, name) => readPool(virsh, name)],
    ["pool|vol", "virtstoraged", (virsh, name) => uploadedImageBytes(virsh, name, "image")],
  ])("is not taken to lack a %s while %s is down", async (commands, daemon, read) => {
    const virsh = new Virsh(lab.hypervisor.uri);
    expect(await read(virsh, "absent")).toBeUndefined();
    stopDaemon(lab.site, commands);
    await expect(read(virsh, "default")).rejects.toThrow(
      new RegExp(`^Cannot tell whether the \\w+ default exists: .*systemctl start ${daemon}`),
    );
  });

  test("is given up on when it accepts a connection and says nothing", async () => {
    const socket = join(lab.site.dir, "silent");
    const server = createServer((connection) => connection.resume()).listen(socket);
    lab.site.defer(() => server.close());
    const virsh = new Virsh(`qemu+unix:///system?socket=${socket}`, 1);
    await expect(virsh.run(["list"])).rejects.toThrow("has not answered for 1 s");
    await expect(virsh.tryEach([["list"]])).rejects.toThrow("has not answered for 1 s");
  });

  test("is never taken to lack a thing merely because it cannot be reached", async () => {
    const virsh = new Virsh(`qemu+unix:///system?socket=${lab.site.dir}/nothing`);
    await expect(virsh.tryEach([["dumpxml", "vm"]])).rejects.toThrow(
      /^Cannot connect .*No such file or directory\)/,
    );
  });
});
