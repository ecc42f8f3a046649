import { expect, it } from "vitest";
import { MACHINES, NAMESPACE } from "../../../components/machine-api/objects.ts";
import { sampleSet } from "../../../sandbox/machine-api/objects.ts";
import { Project } from "../../../sandbox/project.ts";
import { patchAs } from "../../support/machine-api/cluster.ts";
import { useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();
const machines = () => world.cluster.api.list(MACHINES, { namespace: NAMESPACE });

it("adopts a set, rolls it only when allowed, keeps what oc added, and sees a NotReady Node as drift", async () => {
  const handMade = sampleSet("a", 1, "infra");
  const { name } = handMade.metadata;
  await world.reset(handMade);
  const project = new Project(world.site, world.cluster.env);
  const pool = { adopt: [name], replicas: { total: 1 }, autoRepair: true, update: { strategy: "rolling" } };
  await project.configure({ workerPools: { pools: { infra: pool } } });
  await project.up();
  await patchAs(world, "kubectl-annotate", name, { metadata: { annotations: { team: "ops" } } });

  await project.configure({ workerPools: { pools: { infra: { ...pool, instanceType: "m7i.xlarge" } } } });
  const shiftyard = (...args) => project.run("shiftyard", ...args, "--stack", "test");
  const refused = await shiftyard("apply");
  expect([refused.code, refused.stdout]).toEqual([
    1,
    expect.stringMatching(/would destroy machines:\n.*Node/),
  ]);
  const applied = await shiftyard("apply", "--allow-delete");
  expect(applied.code, applied.output).toBe(0);
  const [machine, ...others] = await machines();
  expect([machine.spec.providerSpec.value.instanceType, others]).toEqual(["m7i.xlarge", []]);
  expect((await world.set(name)).metadata.annotations.team).toBe("ops");

  await world.ec2.join(machine.metadata.name, { ready: false });
  const drifted = await shiftyard("drift");
  expect([drifted.code, drifted.stdout]).toEqual([2, expect.stringContaining("drift: 1 unhealthy Machine")]);
  expect((await shiftyard("status")).stdout).toMatch(/pool\/infra +1 +0 +0 +0 [^]*notReady/);
});
