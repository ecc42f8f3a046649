import { beforeAll, expect, test } from "vitest";
import { UndoStore } from "../../../components/template-propagation/plan/failures/undo.ts";
import { useSite } from "../../support/site.ts";
import { Fleet, startVirtualization } from "../../support/template-propagation/fleet.ts";
import { hasEfi, toEfi } from "../../support/template-propagation/guests.ts";

const site = useSite();
let lab;
beforeAll(async () => {
  lab = await startVirtualization(site);
  lab.kubevirt.isAlive = ({ spec }) => !hasEfi(spec.domain);
});

async function adopted(namespace) {
  const { cluster, kubevirt } = lab;
  kubevirt.restarts.length = 0;
  kubevirt.agents.add(`${namespace}/run-1`).add(`${namespace}/run-2`);
  const rollout = { restart: "ifRequired", timeoutSeconds: 5 };
  const fleet = await Fleet.create(site, cluster, namespace, { allow: ["firmware"], rollout });
  await fleet.add(["run-1", "run-2"]);
  await fleet.project.up();
  return { project: fleet.project, fleet, kubevirt };
}

test("under --target and --parallel 1, a failed canary is rolled back, and the state stops its change", async () => {
  const { project, fleet, kubevirt } = await adopted("engine");
  await fleet.changeTemplate(toEfi);

  const narrow = ["--target", "**::templates-rollout-engine/app", "--parallel", "1"];
  const { all } = await project.start("pulumi", ["up", "--yes", "--skip-preview", ...narrow]);
  expect(all).toContain("it was rolled back, and is healthy again");
  // The memory was not targeted, so this run updates it.
  await project.up("--refresh");
  expect(fleet.report().templates).toMatchObject([{ pending: false, counts: { held: 2 } }]);
  expect(fleet.report().failures).toMatchObject([{ vm: "engine/run-1", kind: "signMissing" }]);
  expect([kubevirt.restarts, await fleet.each(hasEfi)]).toEqual([
    ["engine/run-1", "engine/run-1"],
    { "run-1": false, "run-2": false },
  ]);

  const { stdout } = await project.must("pulumi", "stack", "export", "--show-secrets");
  const { outputs } = JSON.parse(stdout).deployment.resources.find(({ urn }) =>
    urn.endsWith("templates-key"),
  );
  const key = JSON.parse(outputs.value.plaintext);
  expect(new UndoStore(key).read(await fleet.vm("run-1")).failed.failure.vm).toBe("engine/run-1");
  expect(all + (await project.state())).not.toContain(key);
});

test("a stack from before rollbacks rolls back, both under --target and in the run that gives it its record", async () => {
  const { project, fleet, kubevirt } = await adopted("upgrade");
  const state = JSON.parse(await project.state());
  state.deployment.resources = state.deployment.resources.filter(
    ({ type }) => !/:Rollout(Key|Record)$/.test(type),
  );
  await project.must("pulumi", "stack", "import", "--file", project.write("old.json", JSON.stringify(state)));
  await fleet.changeTemplate(toEfi);
  const target = ["--target", "**::templates-rollout-upgrade/app"];
  for (const flags of [target, []]) {
    const output = await project.refused("up", "--yes", "--skip-preview", ...flags);
    expect(output).toContain("it was rolled back, and is healthy again");
  }
  expect(kubevirt.restarts).not.toContain("upgrade/run-2");
});
