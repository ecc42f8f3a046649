// With `deleteJoined`, no guard refuses, so only the cleanup's own care keeps the sets.
import { expect, it } from "vitest";
import { poolsProject } from "../../support/machine-api/pools-program.ts";
import { source, worker } from "../../support/machine-api/rhel-objects.ts";
import { UP, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();

it("keeps the sets when everything is replaced, Pulumi's dynamic provider included", async () => {
  await world.reset(worker("a", 0));
  const project = await poolsProject(world, { web: {} });
  // Without `reclaim`, the replaced memory would stop the run before the cleanup is reached.
  Object.assign(project.env, { DELETE_JOINED: "1", RECLAIM: "1" });
  await project.up();
  const { uid } = (await world.set(`${source("a")}-web`)).metadata;
  const { resources } = JSON.parse(await project.state()).deployment;
  const { output } = await project.run(
    "pulumi",
    ...UP,
    ...resources.flatMap(({ urn }) => ["--replace", urn]),
  );
  expect(output).toContain("names a newer cleanup");
  const { metadata } = await world.set(`${source("a")}-web`);
  expect([metadata.uid, metadata.deletionTimestamp]).toEqual([uid, undefined]);
});
