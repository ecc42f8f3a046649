// Lower counts and emptied maps, in this process. RhelWorkers drives the code that both components share.
import { describe, expect, it } from "vitest";
import { deletionErrors } from "../../../automation/ci/result.ts";
import { stepsOf } from "../../../automation/engine/steps.ts";
import { deletionsOf } from "../../../components/machine-api/guard/losses.ts";
import { MACHINES, NODES } from "../../../components/machine-api/objects.ts";
import { named, useMachineApi } from "../../support/machine-api/cluster.ts";
import { joinedStack, StackDriver } from "../../support/machine-api/rhel-driver.ts";
import { awsOf, clone, playbookClone, source, worker } from "../../support/machine-api/rhel-objects.ts";

const world = useMachineApi();

const newStack = (config) => new StackDriver(world, { waitForSsh: false, ...config });
const patchMachine = (name, patch) => world.cluster.api.patch(MACHINES, named(name), patch);
const patchTemplate = (name, spec) => world.patchSet(name, { spec: { template: { spec } } });

describe("a lower count", () => {
  it("names first the Nodes that it removes, and `shiftyard apply` takes them for deletions", async () => {
    const { stack, hosts } = await joinedStack(world, worker("a"), worker("b"));
    const none = { replicas: { perSet: 0 } };
    const { plan } = await stack.preview(none);
    expect(stack.output.split("\n").slice(1, 3)).toEqual(
      hosts.map((host) => `  - Node ${host.name}: drained and deleted, from ${host.machineSet}`),
    );
    const [error] = deletionErrors({
      steps: stepsOf([], [{ component: "Deletions", urn: "", deletions: deletionsOf(plan, String) }]),
    });
    for (const { name } of hosts) expect(error).toContain(`delete Node ${name}`);

    await stack.up(none);
    await world.untilMachines(0);
    const nodes = (await world.cluster.api.list(NODES)).map(({ metadata }) => metadata.name);
    expect(hosts.filter(({ name }) => nodes.includes(name))).toEqual([]);
  });

  it("says that a drain is blocked, at the end of its run and in the next", async () => {
    const { stack, hosts } = await joinedStack(world, worker("a"));
    const [{ machine, name }] = hosts;
    const hooks = (preDrain) => patchMachine(machine, { spec: { lifecycleHooks: { preDrain } } });
    await hooks([{ name: "backup", owner: "storage" }]);
    const blocked = `stays until Node ${name} is drained. Its preDrain hook backup blocks that.`;
    try {
      await stack.up({ replicas: { perSet: 0 } });
      expect(stack.output).toContain(blocked);
      await stack.preview();
      expect(stack.output).toContain(blocked);
    } finally {
      await hooks(null);
    }
    await world.untilMachines(0);
  });
});

describe("an update that empties a map", () => {
  const withMetadata = (metadata) => worker("a", 1, (set) => (set.spec.template.spec.metadata = metadata));
  const EMPTY = { replicas: { perSet: 0 } };

  it.each([
    ["in config", [withMetadata({})], { nodeLabels: { tier: "app" } }],
    ["in config, of an adopted set", [playbookClone(withMetadata({}))], { nodeLabels: { tier: "app" } }],
    ["on the source", [withMetadata({ labels: { tier: "app" } })], {}],
  ])("removes the last Node label %s, and then changes nothing", async (_where, sets, config) => {
    await world.reset(...sets);
    const stack = newStack({ ...EMPTY, adopt: true });
    await stack.up(config);
    if (!config.nodeLabels) await patchTemplate(source("a"), { metadata: { labels: null } });
    await stack.up();
    const { spec, metadata } = await world.set(clone("a"));
    expect(spec.template.spec.metadata).toEqual({ generateName: "" });
    await stack.up();
    expect((await world.set(clone("a"))).metadata.generation).toBe(metadata.generation);
  });

  it("leaves a set spot when its source drops the price", async () => {
    await world.reset(worker("a", 0, (_set, aws) => (aws.spotMarketOptions = { maxPrice: "0.5" })));
    const stack = newStack({ sources: { names: [source("a")] } });
    await stack.up();
    await patchTemplate(source("a"), { providerSpec: { value: { spotMarketOptions: { maxPrice: null } } } });
    for (let run = 0; run < 2; run++) {
      await stack.up();
      expect(awsOf(await world.set(clone("a"))).spotMarketOptions).toEqual({ maxPrice: "" });
    }
  });
});
