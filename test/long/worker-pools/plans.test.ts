// What a plan says of pools whose args are unknown or that leave the stack, and what `apply` then does.
import { expect, it } from "vitest";
import { poolsProject } from "../../support/machine-api/pools-program.ts";
import { source, worker } from "../../support/machine-api/rhel-objects.ts";
import { UP, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();
const WEB = `${source("a")}-web`;
const pools = (perSet) => ({
  web: { replicas: { perSet }, autoRepair: true },
  gpu: { autoscale: { max: 2 } },
});
const shiftyard = (project, ...args) => project.run("shiftyard", ...args, "--stack", "test");

it("shows no false deletion, and loses no Node that the plan did not name", async () => {
  await world.reset(worker("a", 0));
  const project = await poolsProject(world, pools(1));
  project.env.PROTECT = "1";
  await project.up();
  const replicas = async () => (await world.set(WEB)).spec.replicas;

  Object.assign(project.env, { POOLS: JSON.stringify(pools(0)), UNKNOWN: "group" });
  const partial = await shiftyard(project, "plan");
  expect(partial.stdout).toMatch(/^Replacements and deletions\n.* delete Node .*\n\n/);
  expect(partial.stdout).toContain("left out of this plan: pools.web.extraSecurityGroups");

  // With `protect`, the plan would fail if any child were not declared.
  project.env.UNKNOWN = "count";
  const unseen = await shiftyard(project, "plan", "--out", "plan.json");
  expect([unseen.code, unseen.stdout]).toEqual([
    2,
    expect.not.stringContaining("Replacements and deletions"),
  ]);
  const refused = await shiftyard(project, "apply", "--plan", "plan.json");
  expect(refused.stdout).toMatch(/delete Node [^]*some of its args were not known yet/);
  expect(await replicas()).toBe(1);

  Object.assign(project.env, { POOLS: JSON.stringify({ web: pools(1).web }), UNKNOWN: "" });
  expect(await project.refused(...UP)).toContain("has the option protect");
  expect(await world.set(`${source("a")}-gpu`)).toBeDefined();
});

it("deletes a retired pool and releases another through the engine, and then changes nothing", async () => {
  await world.reset(worker("a", 0));
  const project = await poolsProject(world, { ...pools(1), old: {} });
  project.env.DELETE_JOINED = "1";
  await project.up();
  project.env.POOLS = JSON.stringify({ web: pools(1).web, gpu: { release: true } });
  expect((await shiftyard(project, "apply")).stdout).toMatch(
    /destroy machines:\n +delete MachineSet pools-\S+-old\n +delete Node .*\n +Review/,
  );
  await project.up();
  await project.preview("--expect-no-changes");

  project.env.REMOVED = "1";
  expect((await shiftyard(project, "apply")).stdout).toMatch(/destroy machines:\n +delete WorkerPools pools/);
  await project.up();
  expect((await world.sets()).map(({ metadata }) => metadata.name)).toEqual([
    source("a"),
    `${source("a")}-gpu`,
  ]);
});
