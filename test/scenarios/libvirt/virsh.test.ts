import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { domainXml } from "../../../components/libvirt/domains/domain-xml.ts";
import { STDIN, Virsh } from "../../../components/libvirt/virsh.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { sampleVm } from "../../support/libvirt/bootstrap-samples.ts";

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
