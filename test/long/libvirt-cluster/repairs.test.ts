// A joined node's disks and its plug, on real libvirt, in process. The VM runs, but boots nothing.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { describe, expect, test } from "vitest";
import { defineDomain } from "../../../components/libvirt-cluster/resources/domain-provider.ts";
import network from "../../../components/libvirt-cluster/resources/network-provider.ts";
import * as props from "../../../components/libvirt-cluster/resources/props.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { builtStack, create } from "../../support/libvirt/cluster-in-process.ts";

const lab = useLab();
const virsh = (...args) => lab.hypervisor.virsh(...args);
const VM = "lab-worker-0";

async function oneWorker(owner) {
  const stack = await builtStack(lab, owner, ["worker-0"]);
  async function preview(sizes = {}, changes = {}) {
    const made = await stack.preview({ workers: { ...stack.config.workers, ...sizes }, ...changes });
    const worker = made.plan.nodes.at(-1);
    return { ...made, worker, todo: worker.repairs.map(({ text }) => text) };
  }
  /** Makes the repairs, expects none to be left, and gives what they were. */
  async function up(sizes) {
    const { spec, plan, worker, todo } = await preview(sizes);
    await create(network, props.networkProps(plan));
    await create(defineDomain(), props.domainProps(spec, plan, worker));
    expect((await preview(sizes)).todo).toEqual([]);
    return todo;
  }
  return { preview, up, volume: (n) => `shiftyard-${owner}-worker-0-data-${n}.qcow2` };
}

/** The size in GiB of each disk that the guest has. */
async function disks() {
  const rows = (await virsh("domblkinfo", VM, "--all")).matchAll(/(vd\w)\s+(\d+)/g);
  return Object.fromEntries([...rows].map(([, target, bytes]) => [target, bytes / 2 ** 30]));
}

describe.skipIf(noHypervisor)("a joined node", () => {
  test("gets more and larger disks while it runs, and none is ever shrunk", async () => {
    const { preview, up } = await oneWorker("a1a1a1a1a1a1a1a1");
    const id = await virsh("domid", VM);
    await virsh("blockresize", VM, "vdb", "5G");
    const sizes = { diskGiB: 2, extraDisksGiB: [3, 1, 1] };
    expect(await up(sizes)).toEqual([
      "grow its root disk to 2 GiB, but not the file system on it",
      "grow its disk data-1 to 3 GiB, but not the file system on it",
      "add the disk data-2 of 1 GiB",
      "add the disk data-3 of 1 GiB, from its next start",
    ]);
    expect([await disks(), await virsh("domid", VM)]).toEqual([{ vda: 2, vdb: 5, vdc: 1 }, id]);
    const { said, worker } = await preview(sizes);
    expect([said, worker.outdated]).toEqual([
      expect.stringContaining("restart of worker-0: the disk data-3"),
      [],
    ]);

    await virsh("destroy", VM);
    await up({ ...sizes, extraDisksGiB: [3, 1, 4] });
    expect(await disks()).toEqual({ vda: 2, vdb: 5, vdc: 1, vdd: 4 });
    expect((await preview()).worker).toMatchObject({ repairs: [], outdated: ["diskGiB", "extraDisksGiB"] });
  });

  test("gets a detached disk back unless something is built on it, and a lost one only as the user says", async () => {
    const { preview, up, volume } = await oneWorker("b2b2b2b2b2b2b2b2");
    await virsh("destroy", VM);
    await virsh("detach-disk", VM, "vdb", "--config");
    const backing = ["--backing-vol", volume(1), "--backing-vol-format", "qcow2"];
    await virsh("vol-create-as", "default", "overlay", "1G", "--format", "qcow2", ...backing);
    expect((await preview()).said).toMatch(
      /error: .* cannot be attached again, since it is needed by .*overlay/,
    );
    await expect(up()).rejects.toMatchObject({
      message: expect.stringContaining("cannot be attached again"),
    });
    await virsh("vol-delete", "--pool", "default", "overlay");
    expect(await up()).toContain("attach its disk data-1 again");
    expect(await disks()).toEqual({ vda: 1, vdb: 1 });

    rmSync(join(lab.hypervisor.poolDir, volume(1)));
    // The node's own pool is looked into, whichever the config names.
    expect((await preview({}, { pool: "other" })).said).toMatch(
      /warning: The file of the disk data-1 .* is gone. The guest still has/,
    );
    expect((await preview({}, { running: false })).said).toMatch(/error: The file of the disk data-1/);
    await virsh("destroy", VM);
    const { said } = await preview();
    expect(said).toMatch(/error: The file of the disk data-1 .* cannot start/);
    await virsh(.../`virsh (detach-disk .*?)`/.exec(said)[1].split(" "));
    expect(await up()).toContain("give it a blank disk of 1 GiB, as its disk data-1 is gone");
    expect(await disks()).toEqual({ vda: 1, vdb: 1 });
  });

  test("does not get a disk twice that its user has attached by hand", async () => {
    const { preview, up, volume } = await oneWorker("e5e5e5e5e5e5e5e5");
    const path = (await virsh("vol-path", "--pool", "default", volume(1))).trim();
    await virsh("destroy", VM);
    await virsh("detach-disk", VM, "vdb", "--config");
    await virsh("attach-disk", VM, path, "vdc", "--subdriver", "qcow2", "--config");
    expect((await preview()).todo).toEqual(["start it, as it is shut off"]);
    await up({ extraDisksGiB: [2] });
    expect(await disks()).toEqual({ vda: 1, vdc: 2 });
  });

  test("keeps the data of a deleted disk through the command that preview gives", async () => {
    const { preview, volume } = await oneWorker("c3c3c3c3c3c3c3c3");
    const qemuIo = (command) =>
      virsh("qemu-monitor-command", VM, "--hmp", `qemu-io -d virtio-disk1/virtio-backend "${command}"`);
    await qemuIo("write -P 7 0 4k");
    rmSync(join(lab.hypervisor.poolDir, volume(1)));
    await virsh(.../`virsh (blockcopy .*?)`/.exec((await preview()).said)[1].split(" "));
    await virsh("destroy", VM);
    const { said, todo } = await preview();
    expect([said.includes("is gone"), todo]).toEqual([false, ["start it, as it is shut off"]]);
    const saved = join(lab.hypervisor.poolDir, volume("1-saved"));
    expect((await execa("qemu-io", ["-r", "-c", "read -P 7 0 4k", saved])).stdout).not.toContain("failed");
    await virsh("vol-delete", "--pool", "default", volume("1-saved"));
  });

  test("is plugged in again, without a restart, after its network was stopped or removed", async () => {
    const { up } = await oneWorker("d4d4d4d4d4d4d4d4");
    const id = await virsh("domid", VM);
    const [nsenter, ...args] = lab.hypervisor.enterNetwork;
    async function isOnBridge() {
      const bridge = /Bridge:\s+(\S+)/.exec(await virsh("net-info", "lab"))[1];
      return (await execa(nsenter, [...args, "ip", "link", "show", "master", bridge])).stdout.includes(
        "vnet",
      );
    }
    for (const commands of [["net-destroy", "net-undefine"], ["net-destroy"], ["net-destroy", "net-start"]]) {
      for (const command of commands) await virsh(command, "lab");
      expect(await up()).toContain("plug it in again, as its network was stopped under it");
      expect(await isOnBridge()).toBe(true);
    }
    expect(await virsh("dumpxml", VM)).not.toContain("state='down'");
    expect(await virsh("net-dumpxml", "lab")).toContain("name='worker-0.");
    expect([await virsh("domid", VM), await virsh("net-list", "--all", "--name")]).toEqual([
      id,
      expect.not.stringContaining("detour"),
    ]);
  });
});
