// The fixtures were saved from a real run. Never regenerate them: users' stacks hold the same.
import { expect, it } from "vitest";
import { resolveConfig } from "../../../components/worker-pools/config/resolve.ts";
import { autoscalerManifest, parseAutoscaler } from "../../../components/machine-api/clones/autoscaler.ts";
import { poolManifest } from "../../../components/worker-pools/plan/manifest.ts";
import { makePlan } from "../../../components/worker-pools/plan/plan.ts";
import { parsedSet } from "../../support/machine-api/rhel-objects.ts";
import { providerOf, readFixture, savedState } from "../../support/saved-state.ts";

const saved = savedState("format-2/worker-pools.state.json", "pools");
const [set, autoscaler] = JSON.parse(readFixture("format-2/worker-pools.objects.json"));
const { kept } = saved("memory").outputs;

it("carries on from a saved set and its autoscaler alone, and changes nothing in them", () => {
  const spec = resolveConfig({ pools: { web: { role: "infra", autoscale: { max: 2 } } } });
  const current = { sets: [parsedSet(set)], machines: [], autoscalers: [parseAutoscaler(autoscaler)] };
  const { clones, retired, retiredAutoscalers } = makePlan(spec, { ...current, owner: kept.stack });
  expect([retired, retiredAutoscalers]).toEqual([[], []]);
  expect(
    clones.flatMap((clone) => [
      poolManifest(clone, kept.stack),
      autoscalerManifest(clone.name, clone.limits, kept.stack),
    ]),
  ).toEqual([set, autoscaler]);
});

it.each(["memory", "cleanup", "guard"])(
  "finds the provider of the saved %s, which sees no change",
  async (role) => {
    const { id, inputs, outputs } = saved(role);
    expect(await providerOf(saved(role)).diff(id, outputs, inputs)).toEqual({ changes: false });
  },
);

it("goes on from what the saved memory holds, in a renamed stack", async () => {
  const offered = { cluster: kept.cluster, stack: "renamed", found: [] };
  const { inputs } = await providerOf(saved("memory")).check(saved("memory").inputs, { offered });
  expect(inputs.kept).toEqual({ cluster: kept.cluster, stack: kept.stack });
});
