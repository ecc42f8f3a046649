// Rolling changes that meet failures, timeouts and the autoscaler. All run in this process.
import { describe, expect, it, onTestFinished } from "vitest";
import { HEALTH_CHECKS, MACHINES, NAMESPACE } from "../../../components/machine-api/objects.ts";
import { BUDGETS, PODS } from "../../../components/machine-api/rollout/budgets.ts";
import { until } from "../../../sandbox/site.ts";
import { watchCapacity } from "../../support/machine-api/capacity.ts";
import { refusal } from "../../support/machine-api/clone-driver.ts";
import { named } from "../../support/machine-api/cluster.ts";
import { NEW, rolling, setOf, typeOf, useWebPool } from "../../support/machine-api/pool-updates.ts";

const { world, list, types, counts, stackWith } = useWebPool();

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

  it("stays within maxUnavailable when it may not surge", async () => {
    const three = { replicas: { total: 3 } };
    const { stack } = await stackWith(three, "ab");
    const seen = await watchCapacity(world);
    await stack.up(rolling(three, { maxSurge: 0, maxUnavailable: 1 }));
    expect([await types(), await counts(), seen.fewestReady]).toEqual([[NEW, NEW, NEW], [2, 1], 2]);
  });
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
