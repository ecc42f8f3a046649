import { expect, it } from "vitest";
import { MACHINES, NAMESPACE } from "../../../components/machine-api/objects.ts";
import { Project } from "../../../sandbox/project.ts";
import { until } from "../../../sandbox/site.ts";
import { killTree } from "../../support/faults.ts";
import { watchCapacity } from "../../support/machine-api/capacity.ts";
import { worker } from "../../support/machine-api/rhel-objects.ts";
import { UP, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();
const NEW = "m7i.xlarge";
const counts = async () =>
  (await world.sets())
    .filter(({ metadata }) => metadata.name.endsWith("-web"))
    .map(({ spec }) => spec.replicas);
const types = async () =>
  (await world.cluster.api.list(MACHINES, { namespace: NAMESPACE }))
    .filter(({ metadata }) => !metadata.deletionTimestamp)
    .map(({ spec }) => spec.providerSpec.value.instanceType);

it("keeps 6 Nodes in 3 zones Ready while pulumi is killed at each change of a count", async () => {
  await world.reset(...[..."abc"].map((zone) => worker(zone, 0)));
  world.ec2.provisionMs = 500;
  const project = new Project(world.site, world.cluster.env);
  const web = { replicas: { total: 6 }, update: { strategy: "rolling" } };
  await project.configure({ workerPools: { pools: { web } } });
  await project.up();
  const seen = await watchCapacity(world);

  await project.configure({ workerPools: { pools: { web: { ...web, instanceType: NEW } } } });
  let kills = 0;
  while ((await types()).some((type) => type !== NEW)) {
    const before = String(await counts());
    const up = project.start("pulumi", UP);
    let ended;
    void up.then((result) => (ended = result));
    await until("a count to change", async () => ended ?? String(await counts()) !== before);
    expect(ended?.all).toBeUndefined();
    killTree(up.pid);
    await up;
    await project.must("pulumi", "cancel", "--yes");
    expect(++kills).toBeLessThanOrEqual(12);
  }
  await project.up();
  expect(kills).toBeGreaterThanOrEqual(6);
  expect([await types(), await counts()]).toEqual([Array(6).fill(NEW), [2, 2, 2]]);
  expect(seen).toEqual({ fewestReady: 6, mostMachines: 7 });
});
