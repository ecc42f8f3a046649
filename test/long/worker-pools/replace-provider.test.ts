// When Pulumi's dynamic provider is replaced, old resources are deleted by a process that has not seen the new ones.
import { expect, it } from "vitest";
import { poolsProject } from "../../support/machine-api/pools-program.ts";
import { source, worker } from "../../support/machine-api/rhel-objects.ts";
import { UP, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();

it("keeps the sets when everything is replaced, Pulumi's dynamic provider included", async () => {
  await world.reset(worker("a", 0));
  const project = await poolsProject(world, { web: {} });
  // With `deleteJoined`, no guard refuses, so only the cleanup's own care keeps the sets.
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

it("refuses to replace the guard together with that provider, and the next up goes on", async () => {
  await world.reset(worker("a", 0));
  const project = await poolsProject(world, { web: { replicas: { perSet: 1 } } });
  await project.up();
  const { uid } = (await world.set(`${source("a")}-web`)).metadata;
  const urns = ["**pulumi:providers:pulumi-nodejs::default", "**::pools-cleanup", "**::pools-guard"];
  expect(await project.refused(...UP, ...urns.flatMap((urn) => ["--replace", urn]))).toContain(
    "cannot tell a replacement from a `destroy`",
  );
  await project.up();
  const { resources } = JSON.parse(await project.state()).deployment;
  expect(resources.filter((resource) => resource.delete)).toEqual([]);
  const { metadata } = await world.set(`${source("a")}-web`);
  expect([metadata.uid, metadata.deletionTimestamp]).toEqual([uid, undefined]);
});
