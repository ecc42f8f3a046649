import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { clone, source, worker } from "../../support/machine-api/rhel-objects.ts";
import { DESTROY, JOIN, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();

it("writes nothing in preview, guards its Nodes, keeps a count that was set by hand, and is destroyed", async () => {
  await world.reset(worker("a", 2), worker("b"));
  const { project, configure, refused, groups } = await world.stack({ joinCommand: JOIN });
  const exists = (path) => existsSync(join(project.dir, path));

  expect((await project.preview()).output).toContain(
    `${world.cluster.server}: 2 RHEL MachineSets, 3 Machines`,
  );
  expect([await world.clones(), [".shiftyard", "inventory.yaml"].filter(exists)]).toEqual([[], []]);

  await project.up();
  const machines = await world.machines();
  const guarded = /us-east-1b-rhel would be deleted with 1 joined Node.*deleteJoined/;
  expect(await refused(...DESTROY)).toMatch(guarded);
  expect(await world.machines()).toEqual(machines);

  // An update keeps a count that was set by hand.
  await world.patchSet(clone("a"), { spec: { replicas: 1 } });
  await configure({ sources: { names: [source("a")] }, deleteJoined: true, tags: { team: "a" } });
  await project.up();
  expect([await world.clones(), groups().workers.length]).toEqual([[clone("a")], 1]);

  await project.destroy();
  await world.untilMachines(0);
  expect((await world.sets()).map((set) => set.metadata.name)).toEqual([source("a"), source("b")]);
});
