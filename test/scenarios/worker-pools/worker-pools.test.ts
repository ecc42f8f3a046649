import { expect, it } from "vitest";
import { MACHINE_AUTOSCALERS, MACHINES, NAMESPACE, NODES } from "../../../components/machine-api/objects.ts";
import { missedDriftErrors } from "../../../components/machine-api/resources/declare-clones.ts";
import { poolManifest } from "../../../components/worker-pools/plan/manifest.ts";
import { RELEASE_AMIS } from "../../../sandbox/machine-api/objects.ts";
import { until } from "../../../sandbox/site.ts";
import { refusal } from "../../support/machine-api/clone-driver.ts";
import { useMachineApi } from "../../support/machine-api/cluster.ts";
import { FOUR_POOLS, PoolsDriver } from "../../support/machine-api/pools-driver.ts";
import { awsOf, source, worker } from "../../support/machine-api/rhel-objects.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";

const world = useMachineApi();
const setOf = (zone, pool) => `${source(zone)}-${pool}`;
const list = (kind) => world.cluster.api.list(kind, { namespace: NAMESPACE });
const names = (objects) => objects.map(({ metadata }) => metadata.name);
const limits = async () =>
  (await list(MACHINE_AUTOSCALERS)).map(({ spec }) => [spec.minReplicas, spec.maxReplicas]);

/** A stack on a cluster with an empty worker set in each of these zones. */
async function stackIn(...zones) {
  await world.reset(...zones.map((zone) => worker(zone, 0)));
  return new PoolsDriver(world);
}

it.skipIf(!hasShared)(
  "makes four pools from a live export, then changes nothing, and destroys them only under the guard",
  async () => {
    const [exported] = sharedDocuments("machine-api/machinesets/worker-live-export.yaml");
    await world.reset(exported);
    const stack = new PoolsDriver(world);
    const pools = await stack.up(FOUR_POOLS);
    expect(stack.output).toMatch(
      /4 pools, 4 MachineSets, 6 Machines[^]*[0-5] of 6 Machines have a Ready Node/,
    );
    expect(stack.output).toContain("gpu.autoscale: the cluster has no ClusterAutoscaler");
    expect(Object.values(pools).map(({ nodes }) => nodes.length)).toEqual([0, 3, 2, 1]);

    const [gpu, infra, batch, arm] = await Promise.all(
      Object.keys(FOUR_POOLS).map((pool) => world.set(`${exported.metadata.name}-${pool}`)),
    );
    const { metadata, ...inherited } = awsOf(exported);
    expect(awsOf(gpu)).toMatchObject({ ...inherited, instanceType: "g6.xlarge" });
    expect([gpu.spec.template.spec.taints, await limits()]).toEqual([FOUR_POOLS.gpu.taints, [[0, 4]]]);
    expect(infra.spec.template.metadata.labels).toMatchObject({
      "machine.openshift.io/cluster-api-machine-role": "infra",
      "machine.openshift.io/cluster-api-machine-type": "infra",
    });
    await until("the Node's labels", async () => {
      const { labels } = (await world.cluster.api.get(NODES, { name: pools.infra.nodes[0] })).metadata;
      return labels["node-role.kubernetes.io/infra"] === "" && labels["shiftyard/pool"] === "infra";
    });
    expect([awsOf(batch).spotMarketOptions, awsOf(infra).spotMarketOptions]).toEqual([{}, undefined]);
    expect(awsOf(arm).ami).toEqual({ id: RELEASE_AMIS.aarch64 });
    expect(arm.metadata.annotations["capacity.cluster-autoscaler.kubernetes.io/labels"]).toBe(
      "kubernetes.io/arch=arm64",
    );

    expect(await stack.up(FOUR_POOLS)).toEqual(pools);
    expect(stack.output.match(/^ {2}\S/gm)).toEqual(Array(4).fill("  ="));
    expect(Object.values(pools).flatMap(({ outdatedMachines }) => outdatedMachines)).toEqual([]);

    expect(await refusal(stack.destroy())).toMatch(
      /infra would be deleted with 3 joined Nodes.*workerPools\.deleteJoined/,
    );
    await stack.up(FOUR_POOLS, { deleteJoined: true });
    await stack.destroy();
    expect([names(await world.sets()), (await list(MACHINES)).length]).toEqual([[exported.metadata.name], 3]);
  },
);

it("spreads an autoscaler's limits, leaves it the count, and removes it for a fixed count", async () => {
  const stack = await stackIn("a", "b");
  const autoscaled = { web: { autoscale: { min: 1, max: 5 } } };
  expect((await stack.up(autoscaled)).web.nodes).toHaveLength(1);
  expect(await limits()).toEqual([
    [1, 3],
    [0, 2],
  ]);

  // The autoscaler asks for more than AWS can give, which must not hold up a run.
  world.ec2.outcome = () => ({ stuck: "InsufficientInstanceCapacity" });
  await world.patchSet(setOf("b", "web"), { spec: { replicas: 2 } });
  await stack.up({ web: { ...autoscaled.web, tags: { team: "web" } } });
  expect((await world.set(setOf("b", "web"))).spec.replicas).toBe(2);

  await stack.up({ web: { replicas: { total: 1 } } });
  expect([await limits(), (await world.set(setOf("b", "web"))).spec.replicas]).toEqual([[], 0]);
});

it("leaves the autoscaler of a renamed stack alone, in a new stack under its old name", async () => {
  await (await stackIn("a")).up({ web: { autoscale: { max: 2 } } });
  const stack = new PoolsDriver(world);
  await stack.up({ web: { autoscale: { max: 9 } } });
  expect([await limits(), stack.state.guard.sets]).toEqual([[[0, 2]], {}]);
  expect(await refusal(stack.up({ web: {} }))).toContain(`stop autoscaling ${setOf("a", "web")}`);
});

it("never reverts an image that the cluster wrote, and names the Machines that predate a change", async () => {
  const stack = await stackIn("a");
  await stack.up({ web: {} });
  const [old] = names(await list(MACHINES));
  const ami = { id: "ami-0d0d0d0d0d0d0d0d0" };
  await world.patchSet(setOf("a", "web"), {
    spec: { template: { spec: { providerSpec: { value: { ami } } } } },
  });
  expect((await stack.up({ web: {} })).web.outdatedMachines).toEqual([]);

  await world.nextSecond();
  const larger = (total) => ({ web: { instanceType: "m7i.large", replicas: { total } } });
  expect((await stack.up(larger(2))).web.outdatedMachines).toEqual([old]);
  expect(stack.output).toContain("1 -> 2 Machines, m6i.xlarge -> m7i.large");
  expect(awsOf(await world.set(setOf("a", "web"))).ami).toEqual(ami);
  expect((await stack.up(larger(1))).web).toMatchObject({
    outdatedMachines: [],
    nodes: [expect.any(String)],
  });
});

it("refuses a run that shows an instance type which the engine would not put back", async () => {
  const stack = await stackIn("a");
  const pools = { web: { replicas: { total: 0 } } };
  await stack.up(pools);
  const stored = (await world.set(setOf("a", "web"))).metadata.generation;
  const value = { instanceType: "m5.large" };
  await world.patchSet(setOf("a", "web"), { spec: { template: { spec: { providerSpec: { value } } } } });
  const { plan } = await stack.preview(pools);
  expect(stack.output).toContain("m5.large -> m6i.xlarge");

  const [set] = plan.clones;
  const errorsAt = (generation) =>
    missedDriftErrors(set, poolManifest(set, plan.owner), "replicas", generation);
  expect(errorsAt(stored)).toEqual([expect.stringMatching(/m5.large in place of m6i.xlarge.*up --refresh/)]);
  await stack.up(pools);
  expect(errorsAt((await world.set(set.name)).metadata.generation)).toEqual([]);
});

it("explains a failed Machine at once, and a Node that is not Ready at the timeout", async () => {
  const stack = await stackIn("a");
  world.ec2.outcome = () => ({ fails: "The instance type is not supported in this zone" });
  expect(await refusal(stack.up({ web: {} }))).toMatch(
    /Machine \S+ failed: The instance type is not supported/,
  );

  world.ec2.outcome = () => "notReady";
  await world.remove(names(await list(MACHINES))[0], MACHINES);
  const { metadata, status } = await until("a Node", async () =>
    (await list(MACHINES)).find((machine) => machine.status?.phase === "Running"),
  );
  await until("the timeout to see it", async () =>
    (await refusal(stack.up({ web: {} }, { timeouts: { nodesMinutes: 0.02 } }))).includes(
      `${metadata.name} is Running, and its Node ${status.nodeRef.name} is not Ready`,
    ),
  );
  await world.ec2.join(metadata.name);
  expect((await stack.up({ web: {} })).web.nodes).toEqual([status.nodeRef.name]);
});

it("guards Nodes that joined after a killed first up, and those of a zone or pool that leaves the config", async () => {
  const stack = await stackIn("a", "b");
  stack.killAfter = 1;
  await stack.up({ web: {} });
  await until("a Node", async () => (await list(MACHINES)).some(({ status }) => status?.nodeRef));
  expect(await refusal(stack.destroy())).toContain(
    `${setOf("a", "web")} would be deleted with 1 joined Node`,
  );

  await stack.up({ web: {} });
  const narrowed = { web: { zones: ["us-east-1a"] } };
  for (const pools of [narrowed, { renamed: {} }]) {
    expect(await refusal(stack.up(pools))).toContain(
      `${setOf("b", "web")} would be deleted with 1 joined Node`,
    );
  }
  await stack.up(narrowed, { deleteJoined: true });
  expect(stack.output).toMatch(/- Node \S+: drained and deleted, from \S+1b-web/);
  expect(await world.set(setOf("b", "web"))).toBeUndefined();
});

it("needs no more rights for a plain pool than the manual lists", async () => {
  const stack = await stackIn("a");
  const rule = (resource, ...verbs) => ({
    apiGroups: ["machine.openshift.io"],
    resources: [resource],
    verbs,
  });
  const rights = [
    rule("machinesets", "get", "list", "watch", "create", "patch", "delete"),
    rule("machines", "list", "watch"),
  ];
  const config = {
    cluster: { kubeconfig: await world.cluster.user("pools", { [NAMESPACE]: rights }) },
    deleteJoined: true,
  };
  expect((await stack.up({ web: {} }, config)).web.nodes).toHaveLength(1);
  expect(await refusal(stack.preview(FOUR_POOLS, config))).toMatch(
    /MachineAutoscalers in \S+ cannot be listed[^]*coreos-bootimages cannot be read/,
  );
  await stack.destroy();
  expect(names(await world.sets())).toEqual([source("a")]);
});
