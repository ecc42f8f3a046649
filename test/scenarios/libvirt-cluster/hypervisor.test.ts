// Real libvirt, through the Pulumi-free steps and the providers' functions. The VMs run, but boot nothing.
import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import cleanup from "../../../components/libvirt-cluster/resources/cleanup-provider.ts";
import { defineDomain } from "../../../components/libvirt-cluster/resources/domain-provider.ts";
import image from "../../../components/libvirt-cluster/resources/image-provider.ts";
import network from "../../../components/libvirt-cluster/resources/network-provider.ts";
import * as props from "../../../components/libvirt-cluster/resources/props.ts";
import { installFiles } from "../../../sandbox/hypervisor/cluster-files.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { create, newSecrets, newStack } from "../../support/libvirt/cluster-in-process.ts";

const lab = useLab();
const virsh = (...args) => lab.hypervisor.virsh(...args);

describe.skipIf(noHypervisor)("on a real hypervisor", () => {
  test("preview reports the whole cluster's errors at once, and quotes no file", async () => {
    const { project, preview } = await newStack(lab, "aaaaaaaaaaaaaaaa");
    const other = installFiles(await newSecrets(lab));
    for (const path of ["worker.ign", "auth/kubeconfig"])
      project.write(`cluster/${path}`, other[path], 0o600);
    const masters = { count: 5, memoryGiB: 4096, diskGiB: 60_000 };
    const { said } = await preview({
      name: "default",
      network: { create: "198.18.2.128/25" },
      masters,
      workers: {},
    });
    for (const line of [
      /error: .*cluster\/worker.ign and cluster\/auth\/kubeconfig are not of the same installation/,
      /error: .* 5 masters, but install-config.yaml had controlPlane.replicas: 3/,
      /error: .* the routers could run nowhere/,
      /error: .* need 20480.25 GiB of memory/,
      /error: .* has a network named default that is not this stack's/,
      /error: .* overlaps 198.18.2.1\/24 of the network default/,
      /warning: .* thin disks of 6 new VMs may grow to 300001 GiB/,
    ])
      expect(said).toMatch(line);
    expect(said).not.toContain("MARKER");
    expect(await lab.contents()).toEqual([]);
  });

  test("preview checks the user's own bridge, and asks their DNS", async () => {
    const { preview } = await newStack(lab, "bbbbbbbbbbbbbbbb");
    const host = (n) => ({
      hostname: `m${n}`,
      mac: `52:54:00:00:00:0${n}`,
      ipAddress: `198.51.100.1${n}`,
      memoryGiB: 1,
    });
    const own = {
      bootstrap: host(0),
      masters: { hosts: [1, 2, 3].map(host) },
      workers: { hosts: [host(4)] },
    };
    const { said } = await preview({ ...own, network: { bridge: "br1" }, dnsServer: "127.83.72.89" });
    expect(said.match(/br1 is not an interface/g)).toHaveLength(1);
    expect(said).toMatch(
      /warning: .* the DNS at 127.83.72.89, .*api-int.ocp.sandbox.example.com does not resolve/,
    );
  });

  test("a node is repaired without losing its owner's edits, guarded, and cleaned up after a killed run", async () => {
    const { project, config, preview } = await newStack(lab, "cccccccccccccccc");
    const first = await preview();
    const worker = ({ spec, plan }) => props.domainProps(spec, plan, plan.nodes.at(-1));
    await create(image, props.imageProps(first.spec, first.plan));
    await create(network, props.networkProps(first.plan));
    const { id, outs } = await create(defineDomain(), worker(first));
    await virsh("destroy", "lab-worker-0");
    await virsh("desc", "lab-worker-0", "--config", "edited");

    const second = await preview({ workers: { ...config.workers, count: 2, memoryGiB: 0.5, vcpus: 2 } });
    await create(network, props.networkProps(second.plan));
    await create(defineDomain(), props.domainProps(second.spec, second.plan, second.plan.nodes.at(-2)));
    expect(await virsh("dumpxml", "lab-worker-0")).toMatch(
      /edited[^]*>524288<\/currentMemory>\s*<vcpu[^>]*>2<[^]*data-1/,
    );
    expect(await virsh("net-dumpxml", "lab")).toMatch(
      /<hostname>worker-1\..*\s*<hostname>apps\.[^]*name='worker-0\./,
    );

    const definition = project.write("worker.xml", await virsh("dumpxml", "--inactive", "lab-worker-0"));
    const GUARDED = { message: expect.stringContaining("will not remove lab-worker-0: it may have joined") };
    await expect(defineDomain().delete(id, outs)).rejects.toMatchObject(GUARDED);
    const everything = props.cleanupProps(first.plan);
    await expect(cleanup.delete("", everything)).rejects.toMatchObject(GUARDED);
    await virsh("metadata", "lab-worker-0", "urn:shiftyard:libvirt-cluster", "--config", "--remove");
    await expect(cleanup.delete("", everything)).rejects.toMatchObject({
      message: expect.stringContaining("has lost Shiftyard's metadata"),
    });
    await virsh("define", definition);
    const allowed = { ...everything, access: { ...everything.access, deleteJoined: true } };
    // A stack of the same name, with the files of another installation.
    const contents = await lab.contents();
    await cleanup.delete("", { ...allowed, origins: ["another root CA"] });
    expect(await lab.contents()).toEqual(contents);
    await cleanup.delete("", allowed);
    expect([await lab.contents(), readdirSync(lab.hypervisor.poolDir)]).toEqual([[], []]);
    expect((await virsh("net-list", "--all", "--name")).trim()).toBe("default");
  });
});
