// Real libvirt, through the Pulumi-free steps and the providers' functions. The VMs run, but boot nothing.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { basename, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { NODES } from "../../../components/libvirt-cluster/api/cluster-api.ts";
import { resolveConfig } from "../../../components/libvirt-cluster/config/resolve.ts";
import { connect, readCurrentState } from "../../../components/libvirt-cluster/plan/current-state.ts";
import { makePlan } from "../../../components/libvirt-cluster/plan/plan.ts";
import { checkPlan } from "../../../components/libvirt-cluster/plan/preflight.ts";
import cleanup, { defineCleanup } from "../../../components/libvirt-cluster/resources/cleanup-provider.ts";
import { defineDomain } from "../../../components/libvirt-cluster/resources/domain-provider.ts";
import image from "../../../components/libvirt-cluster/resources/image-provider.ts";
import network from "../../../components/libvirt-cluster/resources/network-provider.ts";
import * as props from "../../../components/libvirt-cluster/resources/props.ts";
import { readMembers } from "../../../components/libvirt-cluster/vms/members.ts";
import { recordOnMember } from "../../../components/libvirt-cluster/vms/repairs.ts";
import { Virsh } from "../../../components/libvirt/virsh.ts";
import { DOMAIN, installFiles, makePki } from "../../../sandbox/hypervisor/cluster-files.ts";
import { prepareCluster } from "../../../sandbox/parts/libvirt-cluster.ts";
import { Project } from "../../../sandbox/project.ts";
import { whileCancelled } from "../../support/cancel.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { idleCluster } from "../../support/libvirt/idle-guests.ts";

const lab = useLab();
const virsh = (...args) => lab.hypervisor.virsh(...args);
const secrets = async () => ({
  pki: await makePki(lab.site.folder("pki")),
  adminToken: "MARKER",
  bootstrapperToken: "MARKER",
});

/** A project whose cluster's API does not answer. */
async function withoutApi() {
  const project = new Project(lab.site);
  const config = await prepareCluster(lab.hypervisor, project, await secrets());
  project.write("cluster/guest.qcow2", lab.blankImage("1G"));
  // A jump host that hangs up, so that the API is soon known not to answer.
  const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(server, "listening");
  lab.site.defer(() => server.close());
  config.jumpHost.port = server.address().port;
  return { project, config };
}

async function newStack(owner, prepared) {
  const { project, config } = prepared ?? (await withoutApi());
  process.chdir(project.dir);
  const preview = async (changes = {}) => {
    const spec = resolveConfig({ ...config, ...changes });
    const options = { host: await connect(spec), knownHostsFile: "known_hosts" };
    const current = await readCurrentState(spec, { owner, defaultName: "lab" }, options);
    const plan = makePlan(spec, current);
    const said = (await checkPlan(spec, current, plan)).map(({ level, message }) => `${level}: ${message}`);
    return { spec, plan, said: said.join("\n") };
  };
  return { project, config, preview };
}

async function create(provider, given) {
  const { inputs } = await provider.check({}, JSON.parse(JSON.stringify(given)));
  return provider.create(inputs);
}

/** A stack with the VMs of these labels, which are recorded as joined. */
async function builtStack(owner, labels, prepared) {
  const stack = await newStack(owner, prepared);
  const { spec, plan } = await stack.preview();
  const everything = props.cleanupProps(plan);
  onTestFinished(() => cleanup.delete("", { ...everything, access: { ...plan.access, deleteJoined: true } }));
  await create(image, props.imageProps(spec, plan));
  await create(network, props.networkProps(plan));
  const vms = {};
  for (const vm of plan.nodes.filter(({ host }) => labels.includes(host.label))) {
    const given = props.domainProps(spec, plan, vm);
    vms[vm.host.label] = { given, ...(await create(defineDomain(), given)) };
  }
  const client = new Virsh(spec.libvirtUri);
  for (const member of await readMembers(client, owner))
    await recordOnMember(client, member, { joined: true });
  return { ...stack, vms, everything };
}

const saying = (pattern) => ({ message: expect.stringMatching(pattern) });

describe.skipIf(noHypervisor)("on a real hypervisor", () => {
  test("preview reports the whole cluster's errors at once, and quotes no file", async () => {
    const { project, preview } = await newStack("aaaaaaaaaaaaaaaa");
    const other = installFiles(await secrets());
    for (const path of ["worker.ign", "auth/kubeconfig"])
      project.write(`cluster/${path}`, other[path], 0o600);
    const masters = { count: 5, memoryGiB: 4096, diskGiB: 60_000 };
    const { said } = await preview({
      name: "default",
      network: { create: "192.0.2.128/25" },
      masters,
      workers: {},
    });
    for (const line of [
      /error: .*cluster\/worker.ign and cluster\/auth\/kubeconfig are not of the same installation/,
      /error: .* 5 masters, but install-config.yaml had controlPlane.replicas: 3/,
      /error: .* the routers could run nowhere/,
      /error: .* need 20480.25 GiB of memory/,
      /error: .* has a network named default that is not this stack's/,
      /error: .* overlaps 192.0.2.1\/24 of the network default/,
      /warning: .* thin disks of 6 new VMs may grow to 300001 GiB/,
    ])
      expect(said).toMatch(line);
    expect(said).not.toContain("MARKER");
    expect(await lab.contents()).toEqual([]);
  });

  test("preview checks the user's own bridge, and asks their DNS", async () => {
    const { preview } = await newStack("bbbbbbbbbbbbbbbb");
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
    const { project, config, preview } = await newStack("cccccccccccccccc");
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
      /<hostname>worker-1\.[^]*name='worker-0\.[^]*apps.*203.0.113.21/,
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
    await cleanup.delete("", { ...everything, access: { ...everything.access, deleteJoined: true } });
    expect([await lab.contents(), readdirSync(lab.hypervisor.poolDir)]).toEqual([[], []]);
    expect((await virsh("net-list", "--all", "--name")).trim()).toBe("default");
  });

  test("a cancelled run builds no further VM, and removes no further one", async () => {
    const { preview } = await newStack("abababababababab");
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
    const { preview, vms, everything } = await builtStack("dddddddddddddddd", ["worker-0"]);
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

  test("a node's snapshot keeps its disk and the image, and its Node is named if the API cannot delete it", async () => {
    const { preview, vms, everything } = await builtStack("ffffffffffffffff", ["master-0", "worker-0"]);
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
    const { project, preview, vms, everything } = await builtStack("eeeeeeeeeeeeeeee", masters, cluster);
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
    project.write("cluster/master.ign", installFiles(await secrets())["master.ign"], 0o600);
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
