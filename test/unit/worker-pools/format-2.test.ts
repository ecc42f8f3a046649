// The fixtures were saved from a real run. Never regenerate them: users' stacks hold the same.
import { expect, it } from "vitest";
import { resolveConfig } from "../../../components/worker-pools/config/resolve.ts";
import { autoscalerManifest, parseAutoscaler } from "../../../components/machine-api/clones/autoscaler.ts";
import { poolManifest } from "../../../components/worker-pools/plan/manifest.ts";
import { makePlan } from "../../../components/worker-pools/plan/plan.ts";
import { machineFrom, parsedSet } from "../../support/machine-api/rhel-objects.ts";
import { providerOf, readFixture, savedState } from "../../support/saved-state.ts";

const saved = savedState("format-2/worker-pools.state.json", "pools");
const [set, autoscaler] = JSON.parse(readFixture("format-2/worker-pools.objects.json"));
const { kept } = saved("memory").outputs;

it("carries on from a saved set and its autoscaler alone, and adds only two annotations", () => {
  const spec = resolveConfig({ pools: { web: { role: "infra", autoscale: { max: 2 } } } });
  const current = { sets: [parsedSet(set)], machines: [], autoscalers: [parseAutoscaler(autoscaler)] };
  const { clones, retired, retiredAutoscalers } = makePlan(spec, { ...current, owner: kept.stack });
  expect([retired, retiredAutoscalers]).toEqual([[], []]);
  const upgraded = structuredClone(set);
  upgraded.metadata.annotations["capacity.cluster-autoscaler.kubernetes.io/labels"] =
    "kubernetes.io/arch=amd64,topology.ebs.csi.aws.com/zone=us-east-1a,topology.kubernetes.io/zone=us-east-1a";
  upgraded.spec.template.metadata.annotations["shiftyard/node"] =
    '{"format":1,"labels":{"node-role.kubernetes.io/infra":"","shiftyard/pool":"web"},"taints":[]}';
  expect(
    clones.flatMap((clone) => [
      poolManifest(clone, kept.stack),
      autoscalerManifest(clone.name, clone.limits, kept.stack),
    ]),
  ).toEqual([upgraded, autoscaler]);
});

it("rolls no Machine that was made from the saved set", () => {
  const pools = { web: { role: "infra", autoscale: { max: 2 }, update: { strategy: "rolling" } } };
  const sets = [parsedSet({ ...set, spec: { ...set.spec, replicas: 1 } })];
  const current = { sets, machines: [machineFrom(set)], owner: kept.stack, mayPatch: true };
  expect(makePlan(resolveConfig({ pools }), current).updates).toMatchObject([
    { outdated: [], order: undefined },
  ]);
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
