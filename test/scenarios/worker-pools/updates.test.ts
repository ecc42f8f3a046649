import { describe, expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { render } from "../../../automation/ci/render.ts";
import { status } from "../../../automation/fleet/commands.ts";
import { importPools } from "../../../automation/pools/import.ts";
import { HEALTH_CHECKS, MACHINES, NAMESPACE, NODES } from "../../../components/machine-api/objects.ts";
import { BUDGETS, PODS } from "../../../components/machine-api/rollout/budgets.ts";
import { sampleSet } from "../../../sandbox/machine-api/objects.ts";
import { until } from "../../../sandbox/site.ts";
import { watchCapacity } from "../../support/machine-api/capacity.ts";
import { refusal } from "../../support/machine-api/clone-driver.ts";
import { named, patchAs, useMachineApi } from "../../support/machine-api/cluster.ts";
import { PoolsDriver } from "../../support/machine-api/pools-driver.ts";
import { awsOf, source, worker } from "../../support/machine-api/rhel-objects.ts";
import { standingsFrom } from "../../support/standings.ts";

const world = useMachineApi();
const NEW = "m7i.xlarge";
const setOf = (zone) => `${source(zone)}-web`;
const list = (kind) => world.cluster.api.list(kind, { namespace: NAMESPACE });
const typeOf = ({ spec }) => spec.providerSpec.value.instanceType;
const types = async () => (await list(MACHINES)).map(typeOf);
const counts = async () =>
  (await world.sets())
    .filter(({ metadata }) => metadata.name.endsWith("-web"))
    .map(({ spec }) => spec.replicas);
const rolling = (pool, update) => ({
  web: { ...pool, instanceType: NEW, update: { strategy: "rolling", ...update } },
});

async function stackWith(pool, zones = "a") {
  await world.reset(...[...zones].map((zone) => worker(zone, 0)));
  world.ec2.provisionMs = 20;
  const stack = new PoolsDriver(world);
  return { stack, nodes: (await stack.up({ web: pool })).web.nodes };
}

describe("a rolling change", () => {
  it("keeps 6 Nodes in 3 zones Ready through a failing Machine, a blocked drain, and a stop at each step", async () => {
    const six = { replicas: { total: 6 } };
    const { stack, nodes } = await stackWith(six, "abc");
    const seen = await watchCapacity(world);

    world.ec2.outcome = (machine) =>
      typeOf(machine) === NEW ? { fails: "Unsupported in this zone" } : "boots";
    expect(await refusal(stack.up(rolling(six)))).toMatch(
      /a new Machine failed.\nMachine \S+ failed: Unsupported in/,
    );
    const order = [
      ...stack.output.matchAll(/- Node (\S+): drained and replaced.*\(m6i.xlarge -> m7i.xlarge\)/g),
    ].map(([, node]) => node);
    expect(order.toSorted()).toEqual(nodes.toSorted());
    await until("the failed Machine to go", async () => (await types()).length === 6);
    expect((await stack.up({ web: { ...six, update: { strategy: "rolling" } } })).web.nodes).toEqual(nodes);
    expect(stack.output).not.toContain("drain");

    world.ec2.outcome = () => "boots";
    const unblock = await blockDrainOf(order[0]);
    const blocked = `PodDisruptionBudget ${NAMESPACE}/db allows no disruption now, which blocks the eviction of db-0 on ${order[0]}`;
    expect(await refusal(stack.up(rolling(six, { drainTimeoutSeconds: 1 })))).toContain(blocked);
    expect(stack.output).toContain(blocked);
    await unblock();

    const steps = [];
    stack.onStep = (line, stop) => (steps.push(line), stop());
    while (steps.length < 10) expect(await refusal(stack.up(rolling(six)))).toContain("was cancelled");
    expect((await stack.up(rolling(six))).web.outdatedMachines).toEqual([]);
    expect(steps.flatMap((line) => /draining Node (\S+)/.exec(line)?.[1] ?? [])).toEqual(order.slice(1));
    expect([await types(), await counts()]).toEqual([Array(6).fill(NEW), [2, 2, 2]]);
    expect(seen).toEqual({ fewestReady: 6, mostMachines: 7 });
    expect((await stack.preview(rolling(six))).plan.updates[0].order).toBeUndefined();
  }, 180_000);

  it("takes back a Machine whose Node is never Ready, with the health check paused meanwhile", async () => {
    const { stack, nodes } = await stackWith({ autoRepair: true });
    const annotations = async () => (await list(HEALTH_CHECKS))[0].metadata.annotations;
    let during;
    stack.onStep = () => (during ??= annotations());
    world.ec2.outcome = () => ({ stuck: "InsufficientInstanceCapacity" });
    const run = stack.up(rolling({ autoRepair: true }), { timeouts: { nodesMinutes: 0.03 } });
    expect(await refusal(run)).toMatch(/not Ready within 0.03 min.\n\S+-web-/);
    expect([await during, await annotations()].map((all) => all["cluster.x-k8s.io/paused"])).toEqual([
      "shiftyard",
      undefined,
    ]);
    expect((await stack.up({ web: {} })).web.nodes).toEqual(nodes);
  });

  it("removes the surge of a stopped run when the config goes back", async () => {
    const { stack, nodes } = await stackWith({ replicas: { total: 1 } });
    stack.onStep = (_line, stop) => stop();
    await refusal(stack.up(rolling({ replicas: { total: 1 } })));
    await until(
      "the new Node",
      async () => (await list(MACHINES)).filter(({ status }) => status?.nodeRef).length === 2,
    );
    stack.onStep = () => undefined;
    expect((await stack.up({ web: { replicas: { total: 1 } } })).web.nodes).toEqual(nodes);
    expect(stack.output).toMatch(/- Node \S+ drained and deleted.*left by a rollout/);
  });

  it("ends with the count that the autoscaler wants, and clears the old size", async () => {
    const pool = { autoscale: { min: 1, max: 4 } };
    const { stack } = await stackWith(pool);
    const CPU = "capacity.cluster-autoscaler.kubernetes.io/cpu";
    await world.patchSet(setOf("a"), { metadata: { annotations: { [CPU]: "4" } } });
    stack.onStep = (_line, stop) => stop();
    await refusal(stack.up(rolling(pool)));
    await world.patchSet(setOf("a"), { spec: { replicas: 3 } });
    stack.onStep = () => undefined;
    await stack.up(rolling(pool));
    expect(await types()).toEqual([NEW, NEW]);
    expect((await world.set(setOf("a"))).metadata.annotations).not.toHaveProperty([CPU]);
  });

  it("drains no Node for a new Machine that the autoscaler has taken away", async () => {
    const pool = { autoscale: { min: 1, max: 4 } };
    const { stack } = await stackWith(pool);
    await world.patchSet(setOf("a"), { spec: { replicas: 3 } });
    const joined = async () => (await list(MACHINES)).filter(({ status }) => status?.nodeRef);
    await until("three Nodes", async () => (await joined()).length === 3);
    // The first new Machine boots, and the second never does.
    let first;
    world.ec2.outcome = (machine) =>
      typeOf(machine) !== NEW || (first ??= machine.metadata.name) === machine.metadata.name
        ? "boots"
        : { stuck: "InsufficientInstanceCapacity" };
    const run = refusal(stack.up(rolling(pool)));
    const stuck = await until("the second new Machine", async () =>
      (await list(MACHINES)).find((one) => typeOf(one) === NEW && first && one.metadata.name !== first),
    );
    const annotations = { "machine.openshift.io/delete-machine": "now" };
    await world.cluster.api.patch(MACHINES, stuck.metadata, { metadata: { annotations } });
    await world.patchSet(setOf("a"), { spec: { replicas: 3 } });
    expect(await run).toContain("a new Machine was removed");
    expect([(await joined()).length, await counts()]).toEqual([3, [3]]);
    expect((await world.set(setOf("a"))).metadata.annotations).not.toHaveProperty(["shiftyard/surge"]);
  });

  it("stays within a maxSurge of 2", async () => {
    const four = { replicas: { total: 4 } };
    const { stack } = await stackWith(four);
    const seen = await watchCapacity(world);
    await stack.up(rolling(four, { maxSurge: 2 }));
    expect([await types(), await counts(), seen.fewestReady]).toEqual([Array(4).fill(NEW), [4], 4]);
    expect(seen.mostMachines).toBeLessThanOrEqual(6);
  });

  it("stays within maxUnavailable when it may not surge", async () => {
    const three = { replicas: { total: 3 } };
    const { stack } = await stackWith(three, "ab");
    const seen = await watchCapacity(world);
    await stack.up(rolling(three, { maxSurge: 0, maxUnavailable: 1 }));
    expect([await types(), await counts(), seen.fewestReady]).toEqual([[NEW, NEW, NEW], [2, 1], 2]);
  });
});

it("adds, changes and removes a pool's labels and taints in place, and leaves those of others", async () => {
  const taint = (key, value) => ({ key, value, effect: "NoSchedule" });
  const { stack, nodes } = await stackWith({
    nodeLabels: { gone: "1", tier: "1" },
    taints: [taint("gone", "1"), taint("tier", "1")],
  });
  const node = () => world.cluster.api.get(NODES, { name: nodes[0] });
  const { spec } = await until(
    "the first labels",
    async () => (await node()).metadata.labels?.gone && node(),
  );
  const theirs = {
    metadata: { labels: { theirs: "1" } },
    spec: { taints: [...spec.taints, taint("theirs", "1")] },
  };
  await world.cluster.api.patch(NODES, { name: nodes[0] }, theirs);

  const pools = {
    web: {
      nodeLabels: { tier: "2", added: "2" },
      taints: [taint("tier", "2")],
      update: { strategy: "rolling" },
    },
  };
  expect((await stack.up(pools)).web).toMatchObject({ nodes, outdatedMachines: [] });
  expect(stack.output).toContain(
    "1 Machine changed in place (no label gone, label tier, label added, taint tier, no taint gone)",
  );
  const after = await node();
  expect(after.metadata.labels).toEqual({ tier: "2", added: "2", theirs: "1", "shiftyard/pool": "web" });
  expect(after.spec.taints.filter(({ value }) => value)).toEqual([taint("theirs", "1"), taint("tier", "2")]);
  expect((await stack.preview(pools)).plan.updates[0].order).toBeUndefined();
});

it("passes over one pool's old failure when another changes, and repairs it in one up", async () => {
  const { stack } = await stackWith({});
  world.ec2.outcome = (machine) => (typeOf(machine) === "bad.large" ? { fails: "No such type" } : "boots");
  const broken = { web: {}, other: { instanceType: "bad.large" } };
  expect(await refusal(stack.up(broken))).toContain("No such type");
  const report = await status({ kubeconfig: world.cluster.kubeconfig });
  expect(render(report, "text")).toMatch(
    /pool\/other +1 +0 +0 +1 [^]*pool\/web +1 +1 +0 +0 [^]*failed +No such type/,
  );
  const web = { replicas: { total: 2 } };
  const standings = await standingsFrom(async () => {
    expect((await stack.up({ ...broken, web })).web.nodes).toHaveLength(2);
  });
  expect(standings).toMatchObject([{ failed: [{ machine: expect.stringMatching(/^Machine \S+-other-/) }] }]);
  expect((await stack.up({ web, other: {} })).other.nodes).toHaveLength(1);
  expect(stack.output).toMatch(/- Machine \S+ replaced, in \S+ \(it failed; bad.large -> m6i.xlarge\)/);
});

it("takes the fields that someone set with oc out of the Kubernetes plugin's reach", async () => {
  const { stack } = await stackWith({ replicas: { total: 0 } });
  for (const key of ["first", "second"]) {
    await patchAs(world, "kubectl-annotate", setOf("a"), { metadata: { annotations: { [key]: "kept" } } });
    await stack.up({ web: { replicas: { total: 0 } } });
  }
  const byHand = (await world.set(setOf("a"))).metadata.managedFields.filter(({ manager }) =>
    manager.includes("kubectl"),
  );
  expect(byHand).toMatchObject([
    {
      manager: "by-hand-kubectl-annotate",
      fieldsV1: { "f:metadata": { "f:annotations": { "f:first": {}, "f:second": {} } } },
    },
  ]);
});

it("adopts what import prints with nothing changed, renames the pool, changes it, and guards it", async () => {
  const handMade = sampleSet("a", 1, "infra");
  const { name } = handMade.metadata;
  const lifecycleHooks = { preTerminate: [{ name: "backup", owner: "ops" }] };
  Object.assign(handMade.spec.template.spec, { metadata: { labels: { tier: "1" } } });
  awsOf(handMade).spotMarketOptions = { maxPrice: "1" };
  await world.reset(worker("a", 0), handMade);
  const [{ status }] = await until(
    "its Node",
    async () => (await list(MACHINES))[0]?.status?.nodeRef && list(MACHINES),
  );
  await patchAs(world, "kubectl-edit", name, { spec: { template: { spec: { lifecycleHooks } } } });
  const before = await world.set(name);

  const { pools } = parse(await importPools({ kubeconfig: world.cluster.kubeconfig })).config[
    "shiftyard:workerPools"
  ];
  expect(pools).toEqual({ infra: { adopt: [name] } });
  const stack = new PoolsDriver(world);
  const adopted = { machineSets: [name], nodes: [status.nodeRef.name], outdatedMachines: [] };
  expect((await stack.up(pools)).infra).toEqual(adopted);
  expect(stack.output).not.toContain("adopting it changes");
  const unmarked = ({ spec }) =>
    JSON.parse(JSON.stringify(spec), (key, value) =>
      /^shiftyard\/|^annotations$/.test(key) ? undefined : value,
    );
  expect(unmarked(await world.set(name))).toEqual(unmarked(before));

  await stack.up({ infra: { release: true } });
  expect((await stack.up({ routers: { adopt: [name] } })).routers).toEqual(adopted);
  const node = await world.cluster.api.get(NODES, { name: status.nodeRef.name });
  expect(node.metadata.labels).toEqual({ tier: "1", "shiftyard/pool": "routers" });

  expect((await stack.up({ edge: { adopt: [name], spot: false } })).edge.outdatedMachines).toHaveLength(1);
  expect(stack.output).toContain(
    "adopting it changes spec.template.spec.providerSpec.value.spotMarketOptions",
  );
  const after = await world.set(name);
  expect([awsOf(after).spotMarketOptions, after.spec.template.spec.lifecycleHooks]).toEqual([
    undefined,
    lifecycleHooks,
  ]);
  expect(await refusal(stack.destroy())).toContain(`${name} would be deleted with 1 joined Node`);
});

/** Puts a pod on the Node whose budget allows no disruption. Gives the function that takes both away. */
async function blockDrainOf(nodeName) {
  const { api } = world.cluster;
  const labels = { app: "db" };
  const [pod, budget] = [named("db-0"), named("db")];
  await world.cluster.apply({ apiVersion: "v1", kind: "ServiceAccount", metadata: named("default") });
  const spec = { nodeName, terminationGracePeriodSeconds: 0, containers: [{ name: "db", image: "db" }] };
  await api.create(PODS, { metadata: { ...pod, labels }, spec });
  const running = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
  await api.patch(PODS, pod, { status: running }, { subresource: "status" });
  await api.create(BUDGETS, {
    metadata: budget,
    spec: { minAvailable: 1, selector: { matchLabels: labels } },
  });
  const status = {
    observedGeneration: 1,
    disruptionsAllowed: 0,
    currentHealthy: 1,
    desiredHealthy: 1,
    expectedPods: 1,
  };
  await api.patch(BUDGETS, budget, { status }, { subresource: "status" });
  const unblock = () =>
    Promise.all([api.delete(BUDGETS, budget), api.delete(PODS, pod)]).then(() => undefined);
  onTestFinished(unblock);
  return unblock;
}
