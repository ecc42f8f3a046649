import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { render } from "../../../automation/ci/render.ts";
import { status } from "../../../automation/fleet/commands.ts";
import { importPools } from "../../../automation/pools/import.ts";
import { MACHINES, NODES } from "../../../components/machine-api/objects.ts";
import { sampleSet } from "../../../sandbox/machine-api/objects.ts";
import { until } from "../../../sandbox/site.ts";
import { watchCapacity } from "../../support/machine-api/capacity.ts";
import { refusal } from "../../support/machine-api/clone-driver.ts";
import { patchAs } from "../../support/machine-api/cluster.ts";
import { PoolsDriver } from "../../support/machine-api/pools-driver.ts";
import { awsOf, worker } from "../../support/machine-api/rhel-objects.ts";
import { standingsFrom } from "../../support/standings.ts";
import { NEW, rolling, setOf, typeOf, useWebPool } from "../../support/machine-api/pool-updates.ts";

const { world, list, types, counts, stackWith } = useWebPool();

describe("a rolling change", () => {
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

  it("stays within a maxSurge of 2", async () => {
    const four = { replicas: { total: 4 } };
    const { stack } = await stackWith(four);
    const seen = await watchCapacity(world);
    await stack.up(rolling(four, { maxSurge: 2 }));
    expect([await types(), await counts(), seen.fewestReady]).toEqual([Array(4).fill(NEW), [4], 4]);
    expect(seen.mostMachines).toBeLessThanOrEqual(6);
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
  expect(stack.output).toMatch(/- Machine \S+ replaced \(it failed; bad.large -> m6i.xlarge\),\n +in \S+/);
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
