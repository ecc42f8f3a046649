// Drains, restarts and shutdowns, on real libvirt and a real API server. The guests answer only their power button.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { NODES } from "../../../components/libvirt-cluster/api/cluster-api.ts";
import { shutDown } from "../../../components/libvirt-cluster/maintenance/shutdown.ts";
import { defineDomain } from "../../../components/libvirt-cluster/resources/domain-provider.ts";
import maintenance from "../../../components/libvirt-cluster/resources/maintenance-provider.ts";
import * as props from "../../../components/libvirt-cluster/resources/props.ts";
import removal from "../../../components/libvirt-cluster/resources/removal-provider.ts";
import { Virsh } from "../../../components/libvirt/virsh.ts";
import { DOMAIN } from "../../../sandbox/hypervisor/cluster-files.ts";
import { until } from "../../../sandbox/site.ts";
import { whileCancelled } from "../../support/cancel.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { builtStack, create } from "../../support/libvirt/cluster-in-process.ts";
import { budgetFor, podNames, runPod } from "../../support/libvirt/pods.ts";
import { rebootingCluster } from "../../support/libvirt/rebooting-guests.ts";

const lab = useLab();
const virsh = (...args) => lab.hypervisor.virsh(...args);
const LABELS = ["master-0", "master-1", "master-2", "worker-0"];
const WORKER = `worker-0.${DOMAIN}`;
const saying = (pattern) => ({ message: expect.stringMatching(pattern) });
const running = async (...flags) =>
  (await virsh("list", "--name", ...flags)).split(/\s+/).filter(Boolean).sort();
const memoryOf = async (name) => /Max memory:\s+(\d+)/.exec(await virsh("dominfo", name))[1] / 1024;

/** Gives what the providers have printed since it was last called. */
function capturePrinted() {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  return () => write.mock.calls.splice(0).join("");
}

async function installed(owner, boots) {
  const prepared = await rebootingCluster(lab);
  const stack = await builtStack(lab, owner, LABELS, prepared);
  const { controlPlane } = prepared;
  const { cluster } = controlPlane;
  prepared.playKubelets(boots);
  await until("the Nodes", async () => (await cluster.api.list(NODES)).length === LABELS.length);
  await controlPlane.completeBootstrap();
  async function up(changes) {
    const { spec, plan, said } = await stack.preview(changes);
    expect(said).not.toContain("error:");
    await create(removal, props.removalProps(plan));
    for (const vm of plan.nodes.filter(({ repairs }) => repairs.length > 0))
      await create(defineDomain(), props.domainProps(spec, plan, vm));
    await create(maintenance, props.maintenanceProps(spec, plan));
    return said;
  }
  const cordoned = async () =>
    (await cluster.api.list(NODES))
      .filter(({ spec }) => spec.unschedulable)
      .map(({ metadata }) => metadata.name);
  const memory = (role, memoryGiB) => ({ [role]: { ...stack.config[role], memoryGiB } });
  return { ...stack, controlPlane, cluster, up, cordoned, memory, printed: capturePrinted() };
}

describe.skipIf(noHypervisor)("in process", () => {
  test("a worker is drained before it is removed or replaced, and stays while a pod blocks that; destroy drains nothing", async () => {
    const { up, preview, cluster, cordoned, vms, everything } = await installed("a1a1a1a1a1a1a1a1");
    await runPod(cluster, "default/db", WORKER);
    await budgetFor(cluster, "default/db", 0);
    const config = { deleteJoined: true, readiness: { drainTimeoutSeconds: 0.1 } };
    const BLOCKED = saying(/Could not drain worker-0.*\n {2}default\/db on worker-0\S+ .*disruption budget/);
    await expect(up({ ...config, workers: { count: 0 } })).rejects.toMatchObject(BLOCKED);

    const { spec, plan } = await preview(config);
    const replacing = defineDomain();
    await replacing.check({}, props.domainProps(spec, plan, plan.nodes.at(-1)));
    await expect(replacing.delete(vms["worker-0"].id, vms["worker-0"].outs)).rejects.toMatchObject(BLOCKED);
    expect([await running(), await cordoned()]).toEqual([LABELS.map((label) => `lab-${label}`), []]);

    await budgetFor(cluster, "default/db", 1);
    expect(await up({ deleteJoined: true, workers: { count: 0 } })).toContain(
      "lab-worker-0 is cordoned, drained and then removed",
    );
    expect([await podNames(cluster, "default"), await cluster.api.get(NODES, { name: WORKER })]).toEqual([
      [],
      undefined,
    ]);

    await runPod(cluster, "default/db", `master-0.${DOMAIN}`);
    await budgetFor(cluster, "default/db", 0);
    const access = { ...everything.access, deleteJoined: true };
    await defineDomain().delete(vms["master-0"].id, { ...vms["master-0"].outs, access });
    expect([await running(), await podNames(cluster, "default")]).toEqual([
      ["lab-master-1", "lab-master-2"],
      ["db"],
    ]);
  });

  test("new memory waits for a restart, which goes node by node, and for a master only while etcd can spare it", async () => {
    const { up, preview, controlPlane, cluster, cordoned, memory, printed } =
      await installed("b2b2b2b2b2b2b2b2");
    const sizes = { ...memory("masters", 0.375), ...memory("workers", 0.375) };
    await up(sizes);
    expect((await preview(sizes)).said).toContain(
      "Waiting for a restart of master-0, master-1, master-2, worker-0: memory 256 -> 384 MiB.",
    );
    const restart = { ...sizes, restart: "ifRequired" };
    await expect(whileCancelled(() => up(restart))).rejects.toMatchObject(
      saying(/lab-worker-0 was not restarted/),
    );
    expect(await memoryOf("lab-worker-0")).toBe(256);

    await runPod(cluster, "default/web", WORKER);
    await controlPlane.reportEtcd(`2 of 3 members are available, master-1.${DOMAIN} is unhealthy`);
    const blocked = await preview(restart);
    expect(blocked.said).toMatch(
      /1\. worker-0: memory 256 -> 384 MiB\n {2}2\. master-0[^]*master-0 has to wait/,
    );
    const given = props.maintenanceProps(blocked.spec, blocked.plan);
    await expect(
      create(maintenance, { ...given, restart: given.restart.slice(1), nodesTimeoutSeconds: 0.1 }),
    ).rejects.toMatchObject(
      saying(/lab-master-0 was not restarted.*\n {2}the etcd member master-1\S+ is not healthy/),
    );

    await controlPlane.reportEtcd("3 members are available");
    printed();
    await up(restart);
    const turns = printed().match(/^(Draining|Shutting down) [\w-]+|^\S+ has restarted/gm);
    expect(turns).toEqual(
      ["worker-0", "master-0", "master-1", "master-2"].flatMap((label) => [
        `Draining ${label}`,
        `Shutting down lab-${label}`,
        `lab-${label} has restarted`,
      ]),
    );
    for (const label of LABELS) expect(await memoryOf(`lab-${label}`)).toBe(384);
    expect([await cordoned(), await podNames(cluster, "default")]).toEqual([[], []]);
    expect((await preview(restart)).plan.maintenance).toMatchObject({
      restart: [],
      pending: [],
      cordoned: [],
    });
  });

  test("a node that does not come back is rolled back and stops the rest, and a killed run's cordon is lifted", async () => {
    const boots = async (name) => (await memoryOf(name)) === 256;
    const { up, cluster, cordoned, memory, printed } = await installed("c3c3c3c3c3c3c3c3", boots);
    const restart = { ...memory("masters", 0.5), ...memory("workers", 0.5), restart: "ifRequired" };
    await expect(up({ ...restart, readiness: { nodesTimeoutSeconds: 20 } })).rejects.toMatchObject(
      saying(
        /lab-worker-0 did not come back from its restart for memory 256 -> 512 MiB[^]*runs again with the sizes/,
      ),
    );
    expect([await memoryOf("lab-worker-0"), await cordoned()]).toEqual([256, []]);
    expect(printed()).not.toContain("Draining master");

    const left = {
      metadata: { annotations: { "shiftyard/cordoned": "true" } },
      spec: { unschedulable: true },
    };
    await cluster.api.patch(NODES, { name: WORKER }, left);
    expect(await up({})).toContain(`has left them cordoned: ${WORKER}`);
    expect(await cordoned()).toEqual([]);
  });

  test("after a killed run, a guest that was still shutting down is started, and a removed VM's Node is deleted", async () => {
    const { up, preview, cluster, memory } = await installed("e5e5e5e5e5e5e5e5");
    const sizes = memory("workers", 0.375);
    await up(sizes);
    const annotations = { "shiftyard/cordoned": "true" };
    await cluster.api.create(NODES, { metadata: { name: `worker-1.${DOMAIN}`, annotations } });
    const { spec, plan, said } = await preview({ ...sizes, restart: "ifRequired" });
    expect(said).toContain(`an interrupted run has removed their VMs: worker-1.${DOMAIN}`);
    await virsh("destroy", "lab-worker-0");
    await create(maintenance, props.maintenanceProps(spec, plan));
    expect(await running()).toContain("lab-worker-0");
    expect(await cluster.api.list(NODES)).toHaveLength(LABELS.length);
  });

  test("--replace leaves a running node that cannot be drained", async () => {
    const { preview, vms } = await builtStack(lab, "f6f6f6f6f6f6f6f6", ["worker-0"]);
    const { spec, plan } = await preview({ deleteJoined: true });
    const replacing = defineDomain();
    await replacing.check({}, props.domainProps(spec, plan, plan.nodes.at(-1)));
    await expect(replacing.delete(vms["worker-0"].id, vms["worker-0"].outs)).rejects.toMatchObject(
      saying(/will not remove lab-worker-0: it cannot be drained/),
    );
    expect(await running()).toEqual(["lab-worker-0"]);
  });

  test("a guest that ignores its power button is named, and left running", async () => {
    capturePrinted();
    const { preview } = await builtStack(lab, "d4d4d4d4d4d4d4d4", ["worker-0"]);
    const { kept } = (await preview()).plan.nodes.at(-1);
    await expect(shutDown(new Virsh(lab.hypervisor.uri), [kept], 0.1)).rejects.toThrow(
      "lab-worker-0 still runs",
    );
    expect(await running()).toEqual(["lab-worker-0"]);
  });
});

test.skipIf(noHypervisor)(
  "through the engine, drift shows new memory until the restart, and the cluster is shut down and started",
  { timeout: 30 * 60_000 },
  async () => {
    const { project, config, controlPlane, playKubelets } = await rebootingCluster(lab);
    const set = (changes) =>
      project.configure({ libvirtCluster: { ...config, deleteJoined: true, ...changes } });
    const names = LABELS.map((label) => `test-cluster-${label}`);
    await set({});
    playKubelets();
    const joined = async () => (await controlPlane.cluster.api.list(NODES)).length >= 3;
    const operators = until("the masters", joined, 1200).then(async () => {
      await controlPlane.completeBootstrap();
      await controlPlane.completeInstallation();
    });
    await Promise.all([project.up(), operators]);

    const workers = { ...config.workers, memoryGiB: 0.375 };
    await set({ workers });
    await project.up();
    const drift = await project.run("shiftyard", "drift", "--stack", "test");
    expect(drift).toMatchObject({ code: 2, output: expect.stringContaining("1 node awaiting a restart") });
    await set({ workers, restart: "ifRequired" });
    expect((await project.up()).output).toContain(
      "test-cluster-worker-0 has restarted: memory 256 -> 384 MiB",
    );

    await set({ workers, running: false });
    const { output } = await project.up();
    expect(output).toMatch(/Shutting down test-cluster-worker-0\s[^]*Shutting down test-cluster-master-0/);
    expect(output).toContain("first certificate rotation");
    expect([await running(), await running("--all", "--autostart")]).toEqual([[], []]);
    await project.preview("--expect-no-changes");

    await set({ workers });
    expect((await project.up()).output).toContain("Every Node is Ready");
    expect([await running(), await running("--autostart")]).toEqual([names, names]);
    await project.preview("--expect-no-changes");
    await project.destroy();
  },
);
