// The real API server's eviction API and disruption budgets. No kubelet runs.
import { beforeAll, beforeEach, expect, test, vi } from "vitest";
import { ClusterApi, NODES } from "../../../components/libvirt-cluster/api/cluster-api.ts";
import { cordon, uncordon } from "../../../components/libvirt-cluster/maintenance/cordon.ts";
import { whileDrained } from "../../../components/libvirt-cluster/maintenance/drain.ts";
import { KubeTransport } from "../../../components/platform/kube/transport.ts";
import { whileCancelled } from "../../support/cancel.ts";
import { borrowCluster } from "../../support/cluster.ts";
import { budgetFor, podNames, runPod } from "../../support/libvirt/pods.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster, api;

beforeAll(async () => {
  cluster = await borrowCluster(site);
  api = new ClusterApi([
    { address: "127.0.0.1", transport: new KubeTransport({ kubeconfig: cluster.kubeconfig }) },
  ]);
});

beforeEach(() => {
  const printed = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  return () => printed.mockRestore();
});

/** A Node, and a namespace of the same name. */
async function addNode(name, { ready = "True", spec = {} } = {}) {
  await cluster.namespace(name);
  await cluster.api.create(NODES, {
    metadata: { name },
    spec,
    status: { conditions: [{ type: "Ready", status: ready }] },
  });
}

async function cordonOf(name) {
  const { metadata, spec } = await cluster.api.get(NODES, { name });
  return [spec.unschedulable, metadata.annotations?.["shiftyard/cordoned"]];
}

const NONE = [undefined, undefined];
const drained = (name, work, timeoutSeconds = 60) =>
  whileDrained(api, { names: [name], timeoutSeconds }, work);

test("evicts a Node's own pods under a cordon, and leaves static pods and those of DaemonSets", async () => {
  await addNode("a");
  const daemonSet = { apiVersion: "apps/v1", kind: "DaemonSet", name: "dns", uid: "1", controller: true };
  await runPod(cluster, "a/web", "a");
  await runPod(cluster, "a/elsewhere", "other");
  await runPod(cluster, "a/dns", "a", { metadata: { ownerReferences: [daemonSet] } });
  await runPod(cluster, "a/static", "a", {
    metadata: { annotations: { "kubernetes.io/config.mirror": "x" } },
  });
  await runPod(cluster, "a/job", "a", { phase: "Succeeded" });
  await budgetFor(cluster, "a/web", 1);
  let seen;
  await drained("a", async () => void (seen = [await cordonOf("a"), await podNames(cluster, "a")]));
  expect(seen).toEqual([
    [true, "true"],
    ["dns", "elsewhere", "job", "static"],
  ]);
  expect(await cordonOf("a")).toEqual(NONE);
});

test("at the deadline names the pods that block it, does no work, and lifts its cordon", async () => {
  await addNode("b");
  await runPod(cluster, "b/db", "b");
  await runPod(cluster, "b/slow", "b", { grace: 30 });
  await budgetFor(cluster, "b/db", 0);
  const work = vi.fn();
  await expect(drained("b", work, 0)).rejects.toThrow(
    /^Could not drain b .*\n {2}b\/db on b: .*disruption budget.*\n {2}b\/slow on b: .* has not ended yet.\n.*drainTimeoutSeconds/,
  );
  expect([work.mock.calls, await cordonOf("b"), await podNames(cluster, "b")]).toEqual([
    [],
    NONE,
    ["db", "slow"],
  ]);
});

test("does not wait for the end of pods whose kubelet is silent", async () => {
  await addNode("c", { ready: "Unknown" });
  await runPod(cluster, "c/slow", "c", { grace: 30 });
  const work = vi.fn();
  await drained("c", work, 0);
  expect(work).toHaveBeenCalledOnce();
});

test("lifts the cordon that a killed run has left, and never somebody else's", async () => {
  await addNode("d");
  await addNode("e", { spec: { unschedulable: true } });
  await cordon(api, "d");
  await drained("e", async () => {});
  await uncordon(api, ["d", "e", "gone"]);
  expect([await cordonOf("d"), await cordonOf("e")]).toEqual([NONE, [true, undefined]]);
});

test("a cancelled run evicts no further pod, and lifts its cordon", async () => {
  await addNode("f");
  await runPod(cluster, "f/web", "f");
  const work = vi.fn();
  let asked = 0;
  await expect(
    whileCancelled(
      () => drained("f", work),
      () => asked++ > 0,
    ),
  ).rejects.toThrow("The drain of f was given up");
  expect([work.mock.calls, await cordonOf("f"), await podNames(cluster, "f")]).toEqual([[], NONE, ["web"]]);
});
