// The fixture was saved from a real run. Never regenerate it: users' stacks hold the same.
import { expect, it } from "vitest";
import { resolveConfig } from "../../../components/worker-pools/config/resolve.ts";
import { poolManifest } from "../../../components/worker-pools/plan/manifest.ts";
import { makePlan } from "../../../components/worker-pools/plan/plan.ts";
import { healthCheckName } from "../../../components/worker-pools/update/health-check.ts";
import { machineFrom, parsedSet } from "../../support/machine-api/rhel-objects.ts";
import { providerOf, readFixture, savedState } from "../../support/saved-state.ts";

const saved = savedState("format-3/worker-pools.state.json", "pools");

it.each(["memory", "cleanup", "guard", "removal"])(
  "finds the provider of the saved %s, which sees no change",
  async (role) => {
    const { id, inputs, outputs } = saved(role);
    expect(await providerOf(saved(role)).diff(id, outputs, inputs)).toEqual({ changes: false });
  },
);

it("knows the stack's own set by its saved name, and a copy by the lack of one", async () => {
  const { inputs } = saved("cleanup");
  const check = (name) =>
    providerOf(saved("cleanup")).check(inputs, { ...inputs, labelled: [{ kind: "MachineSet", name }] });
  expect(await check(inputs.sets[0])).toEqual({ inputs });
  expect((await check("copy")).failures[0].reason).toContain("no record of making it");
});

it("carries on from a saved adopted set in the middle of a rollout", () => {
  const set = JSON.parse(readFixture("format-3/worker-pools.adopted-set.json"));
  const { name, annotations } = set.metadata;
  const owner = annotations["shiftyard/stack"];
  const planOf = (nodeLabels) =>
    makePlan(resolveConfig({ pools: { infra: { adopt: [name], replicas: { total: 1 }, nodeLabels } } }), {
      owner,
      sets: [parsedSet(set)],
      machines: [machineFrom(set, "old"), machineFrom(set, "new")],
      mayPatch: true,
    });
  const { clones, updates } = planOf({ tier: "1" });
  expect(poolManifest(clones[0], owner).spec).toEqual(set.spec);
  expect(updates).toMatchObject([{ outdated: [], surplus: [{ machine: { metadata: { name: "new" } } }] }]);
  expect(planOf({}).updates[0].order.changes).toMatchObject([{ from: { labels: { tier: "1" } } }]);
});

// The provider wrote this sample in process.
it("keeps the names of the health checks in the saved rollout's outputs, until a pool has none", async () => {
  const rollout = savedState("format-3/worker-pools.rollout.json", "pools")("rollout");
  const { id, inputs, outputs } = rollout;
  const provider = providerOf(rollout);
  expect((await provider.read(id, outputs)).props.healthChecks).toEqual({
    web: healthCheckName("web", inputs.stack),
  });
  expect(await provider.diff(id, outputs, inputs)).toEqual({ changes: false });
  expect(await provider.diff(id, outputs, { ...inputs, healthChecks: undefined })).toEqual({ changes: true });
});
