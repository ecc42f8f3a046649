import { expect, test } from "vitest";
import { useSite } from "../../support/site.ts";
import { Fleet, startVirtualization } from "../../support/template-propagation/fleet.ts";
import { hasEfi, toEfi } from "../../support/template-propagation/guests.ts";

const site = useSite();

test("under --target and --parallel 1, a failed canary is rolled back, and the state stops its change", async () => {
  const { cluster, kubevirt } = await startVirtualization(site);
  kubevirt.isAlive = ({ spec }) => !hasEfi(spec.domain);
  kubevirt.agents.add("engine/run-1").add("engine/run-2");
  const rollout = { restart: "ifRequired", timeoutSeconds: 5 };
  const fleet = await Fleet.create(site, cluster, "engine", { allow: ["firmware"], rollout });
  const { project } = fleet;
  await fleet.add(["run-1", "run-2"]);
  await project.up();
  await fleet.changeTemplate(toEfi);

  const narrow = ["--target", "**::templates-rollout-engine/app", "--parallel", "1"];
  const { all } = await project.start("pulumi", ["up", "--yes", "--skip-preview", ...narrow]);
  expect(all).toContain("it was rolled back, and is healthy again");
  // The memory was not targeted, so this run updates it.
  await project.up();
  expect(fleet.report().templates).toMatchObject([{ pending: false, counts: { held: 2 } }]);
  expect(fleet.report().failures).toMatchObject([{ vm: "engine/run-1", kind: "signMissing" }]);
  expect([kubevirt.restarts, await fleet.each(hasEfi)]).toEqual([
    ["engine/run-1", "engine/run-1"],
    { "run-1": false, "run-2": false },
  ]);
});
