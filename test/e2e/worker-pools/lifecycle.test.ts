import { it } from "vitest";
import { Project } from "../../../sandbox/project.ts";
import { worker } from "../../support/machine-api/rhel-objects.ts";
import { useAwsCluster } from "../../support/machine-api/rhel-workers.ts";
import { expectReleasedNames } from "../../support/released-names.ts";

const world = useAwsCluster();

it("keeps the names of an autoscaled pool's children", async () => {
  await world.reset(worker("a", 0));
  const project = new Project(world.site, world.cluster.env);
  await project.configure({ workerPools: { pools: { web: { role: "infra", autoscale: { max: 2 } } } } });
  await project.up();
  const { resources } = JSON.parse(await project.state()).deployment;
  const names = resources.map(({ urn }) => urn.split("::shiftyard::")[1]);
  expectReleasedNames(
    "worker-pools-names.txt",
    names.filter((name) => name.includes("WorkerPools")),
  );
});
