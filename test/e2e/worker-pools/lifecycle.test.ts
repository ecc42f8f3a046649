import { expect, it } from "vitest";
import { MACHINE_AUTOSCALERS, NAMESPACE } from "../../../components/machine-api/objects.ts";
import { Project } from "../../../sandbox/project.ts";
import { source, worker } from "../../support/machine-api/rhel-objects.ts";
import { useAwsCluster } from "../../support/machine-api/rhel-workers.ts";
import { expectReleasedNames } from "../../support/released-names.ts";

const world = useAwsCluster();

const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
const onCluster = async () => ({
  sets: namesOf(await world.sets()),
  autoscalers: namesOf(await world.cluster.api.list(MACHINE_AUTOSCALERS, { namespace: NAMESPACE })),
});

it("makes an autoscaled pool under its released names, has nothing more to change, and is destroyed", async () => {
  await world.reset(worker("a", 0));
  const project = new Project(world.site, world.cluster.env);
  await project.configure({ workerPools: { pools: { web: { role: "infra", autoscale: { max: 2 } } } } });
  await project.up();
  const pool = `${source("a")}-web`;
  expect(await onCluster()).toEqual({ sets: [source("a"), pool], autoscalers: [pool] });
  const { resources } = JSON.parse(await project.state()).deployment;
  const names = resources.map(({ urn }) => urn.split("::shiftyard::")[1]);
  expectReleasedNames(
    "worker-pools-names.txt",
    names.filter((name) => name.includes("WorkerPools")),
  );
  await project.preview("--expect-no-changes");

  await project.destroy();
  expect(await onCluster()).toEqual({ sets: [source("a")], autoscalers: [] });
});
