// What the providers keep and remove, on real libvirt. The VMs run, but boot nothing.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { NODES } from "../../../components/libvirt-cluster/api/cluster-api.ts";
import cleanup, { defineCleanup } from "../../../components/libvirt-cluster/resources/cleanup-provider.ts";
import { defineDomain } from "../../../components/libvirt-cluster/resources/domain-provider.ts";
import image from "../../../components/libvirt-cluster/resources/image-provider.ts";
import network from "../../../components/libvirt-cluster/resources/network-provider.ts";
import * as props from "../../../components/libvirt-cluster/resources/props.ts";
import removal from "../../../components/libvirt-cluster/resources/removal-provider.ts";
import { Virsh } from "../../../components/libvirt/virsh.ts";
import { DOMAIN, installFiles } from "../../../sandbox/hypervisor/cluster-files.ts";
import { whileCancelled } from "../../support/cancel.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { builtStack, create, newSecrets, newStack } from "../../support/libvirt/cluster-in-process.ts";
import { idleCluster } from "../../support/libvirt/idle-guests.ts";

const lab = useLab();
const virsh = (...args) => lab.hypervisor.virsh(...args);
const saying = (pattern) => ({ message: expect.stringMatching(pattern) });

describe.skipIf(noHypervisor)("on a real hypervisor", () => {
  test("a cancelled run builds no further VM, and removes no further one", async () => {
    const { preview } = await newStack(lab, "abababababababab");
    const { spec, plan } = await preview();
    const build = (index) => create(defineDomain(), props.domainProps(spec, plan, plan.nodes.at(index)));
    const CANCELLED = { message: expect.stringContaining("The run was cancelled") };
    const domains = async () => (await virsh("list", "--all", "--name")).split("\n").filter(Boolean);
    await create(image, props.imageProps(spec, plan));
    await create(network, props.networkProps(plan));
    await expect(whileCancelled(() => build(-1))).rejects.toMatchObject(CANCELLED);
    expect(await domains()).toEqual([]);

    for (const index of [-1, -2]) await build(index);
    const everything = props.cleanupProps(plan);
    const destroy = () =>
      cleanup.delete("", { ...everything, access: { ...everything.access, deleteJoined: true } });
    let asked = 0;
    await expect(whileCancelled(destroy, () => asked++ > 0)).rejects.toMatchObject(CANCELLED);
    expect(await domains()).toHaveLength(1);
    await destroy();
    expect(await lab.contents()).toEqual([]);
  });

  test("a joined node that is undefined and paused is kept, and destroy guards the disk that it leaves", async () => {
    const { preview, vms, everything } = await builtStack(lab, "dddddddddddddddd", ["worker-0"]);
    await virsh("undefine", "lab-worker-0");
    await virsh("suspend", "lab-worker-0");
    expect((await preview()).plan.nodes.at(-1)).toMatchObject({ action: "keep", joinState: "joined" });

    await virsh("destroy", "lab-worker-0");
    const disk = join(lab.hypervisor.poolDir, basename(vms["worker-0"].given.definition.paths.disk));
    const empty = readFileSync(disk);
    // The image's path is the hypervisor's, so it cannot be opened from here.
    const overlay = { driver: "qcow2", backing: null, file: { driver: "file", filename: disk } };
    execFileSync("qemu-io", ["-c", "write 0 8M", `json:${JSON.stringify(overlay)}`]);
    await expect(cleanup.delete("", everything)).rejects.toMatchObject(
      saying(/will not delete the disks of worker-0.* run `pulumi up` before it to store/),
    );
    expect(await lab.contents()).toContain("worker-0-data-1.qcow2");

    // As a killed build leaves it.
    writeFileSync(disk, empty);
    await cleanup.delete("", everything);
    expect(readdirSync(lab.hypervisor.poolDir)).toEqual([]);
  });

  test("the next run finishes a removal that has ended among a node's volumes", async () => {
    const { preview } = await builtStack(lab, "cdcdcdcdcdcdcdcd", ["worker-0"]);
    await virsh("destroy", "lab-worker-0");
    const plan = async () => (await preview({ workers: { count: 0 }, deleteJoined: true })).plan;
    const left = async () => (await lab.contents()).filter((name) => name.includes("worker-0"));
    const first = props.removalProps(await plan());
    const { run } = Virsh.prototype;
    const killing = vi.spyOn(Virsh.prototype, "run").mockImplementation(async function (args, ...rest) {
      const output = await run.call(this, args, ...rest);
      if (args[0] === "vol-delete" && args.join().includes("worker-0-disk")) throw new Error("killed");
      return output;
    });
    onTestFinished(() => killing.mockRestore());
    await expect(create(removal, first)).rejects.toMatchObject(saying(/killed/));
    killing.mockRestore();
    expect(await left()).toContain("lab-worker-0");
    expect(await left()).not.toContain("worker-0-disk.qcow2");

    await create(removal, props.removalProps(await plan()));
    expect(await left()).toEqual([]);
  });

  test("a node's snapshot keeps its disk and the image, and its Node is named if the API cannot delete it", async () => {
    const { preview, vms, everything } = await builtStack(lab, "ffffffffffffffff", ["master-0", "worker-0"]);
    await virsh(
      "snapshot-create-as",
      "lab-worker-0",
      "before",
      "--disk-only",
      "--diskspec",
      "vdb,snapshot=no",
    );
    expect((await preview()).plan.nodes.at(-1)).toMatchObject({ action: "keep", repairs: [] });
    const printed = vi.spyOn(process.stdout, "write").mockReturnValue(true);
    onTestFinished(() => printed.mockRestore());
    const access = { ...everything.access, deleteJoined: true };
    await defineDomain().delete(vms["worker-0"].id, { ...vms["worker-0"].outs, access });
    expect(printed.mock.calls.join()).toMatch(/was not deleted: .* run `oc delete node worker-0\./);
    await cleanup.delete("", { ...everything, access });
    expect(await lab.contents()).toEqual(["image.qcow2", "worker-0-disk.before", "worker-0-disk.qcow2"]);
    await virsh("vol-delete", "--pool", "default", "shiftyard-ffffffffffffffff-worker-0-disk.before");
  });

  test("--replace goes by today's config, and needs a usable file, room for the image, and a healthy etcd without the master", async () => {
    const masters = ["master-0", "master-1", "master-2"];
    const cluster = await idleCluster(lab);
    const { controlPlane, joinNode } = cluster;
    const { project, preview, vms, everything } = await builtStack(lab, "eeeeeeeeeeeeeeee", masters, cluster);
    for (const label of masters) await joinNode(label);
    await controlPlane.completeBootstrap();
    const remove = async (label, config = { deleteJoined: true }, build = {}) => {
      const { spec, plan } = await preview(config);
      const provider = defineDomain();
      const vm = plan.nodes.find(({ host }) => host.label === label);
      const given = props.domainProps(spec, plan, vm);
      Object.assign(given.definition.build, build);
      await provider.check({}, given);
      return provider.delete(vms[label].id, vms[label].outs);
    };
    await expect(remove("master-0", {})).rejects.toMatchObject(saying(/will not remove lab-master-0/));

    const own = project.read("cluster/master.ign");
    project.write("cluster/master.ign", installFiles(await newSecrets(lab))["master.ign"], 0o600);
    await expect(remove("master-0")).rejects.toMatchObject(saying(/master.ign is not of the installation/));
    rmSync("cluster/master.ign");
    await expect(remove("master-0")).rejects.toMatchObject(saying(/master.ign does not exist/));
    project.write("cluster/master.ign", own, 0o600);

    await expect(remove("master-0", undefined, { diskGiB: 0.5 })).rejects.toMatchObject(
      saying(/masters.diskGiB: 0.5 is smaller than the image/),
    );
    await expect(remove("master-0", undefined, { image: "0".repeat(64) })).rejects.toMatchObject(
      saying(/image is not in the pool default/),
    );

    await controlPlane.reportEtcd(`2 of 3 members are available, master-0.${DOMAIN} is unhealthy`);
    await expect(remove("master-1")).rejects.toMatchObject(
      saying(/the etcd member master-0\S+ is not healthy/),
    );
    const listMembers = (...hosts) =>
      controlPlane.cluster.apply({
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { namespace: "openshift-etcd", name: "etcd-endpoints" },
        data: Object.fromEntries(hosts.map((host) => [host, `203.0.113.${host}`])),
      });
    await listMembers(10, 11, 12);
    await expect(remove("master-0")).rejects.toMatchObject(
      saying(/etcd still has the member master-0[^]*etcdctl member remove/),
    );
    await listMembers(11, 12);
    await controlPlane.reportEtcd("2 members are available");
    await remove("master-0");
    expect(await controlPlane.cluster.api.list(NODES)).toHaveLength(2);
    // As the operator says until it next looks.
    await controlPlane.reportEtcd("3 members are available");
    await expect(remove("master-1")).rejects.toMatchObject(saying(/1 of the 3 masters would work/));

    const allowed = { ...everything, access: { ...everything.access, deleteJoined: true } };
    const replaced = defineCleanup();
    await replaced.check({}, allowed);
    await replaced.delete("", allowed);
    expect((await lab.contents()).filter((name) => name.startsWith("lab-")).sort()).toEqual([
      "lab-master-1",
      "lab-master-2",
    ]);
  });
});
