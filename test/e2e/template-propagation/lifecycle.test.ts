// One pass through the real engine. Everything else is in test/scenarios/ and test/long/.
import { expect, test } from "vitest";
import {
  addRng,
  Fleet,
  memory,
  moreMemory,
  startVirtualization,
} from "../../support/template-propagation/fleet.ts";
import { PropagationStack } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const generation = (_domain, vm) => vm.metadata.generation;

test("preview writes nothing, up follows its saved plan, a second run is idle, and destroy leaves the VMs", async () => {
  const { cluster } = await startVirtualization(site);
  const fleet = await Fleet.create(site, cluster, "straight");
  fleet.project.env.PULUMI_EXPERIMENTAL = "true";
  await fleet.add(["web-1", "run-web-2"]);
  // Gives the VMs their bases, without the cost of starting the engine.
  await new PropagationStack(cluster, { namespaces: ["straight"] }).up();
  await fleet.changeTemplate((parts) => [moreMemory(parts), addRng(parts)]);

  const before = await fleet.each(generation);
  const { output } = await fleet.project.preview("--save-plan", "plan.json");
  expect(output).toContain(`Cluster: ${cluster.server}`);
  expect(output).toContain("straight/app: 2 VMs, 2 to update");
  expect(fleet.report().templates[0].counts.toUpdate).toBe(2);
  expect(await fleet.each(generation)).toEqual(before);

  // The new device needs a restart, so KubeVirt stages the memory too, and no guest is disturbed.
  const applied = await fleet.project.up("--plan", "plan.json");
  expect(applied.output).toContain("Done: 2 VMs written, 1 awaiting restart.");
  expect(applied.output).not.toContain("canary");
  expect(await fleet.each(memory)).toEqual({ "run-web-2": "4Gi", "web-1": "4Gi" });
  expect(await fleet.status()).toEqual({
    vms: 2,
    current: 2,
    updated: 2,
    conflict: 0,
    held: 0,
    awaitingRestart: 1,
  });
  expect((await fleet.project.preview("--expect-no-changes", "--refresh")).output).not.toContain("Outputs:");

  const after = await fleet.each(generation);
  await fleet.project.destroy();
  expect(await fleet.each(generation)).toEqual(after);
});
