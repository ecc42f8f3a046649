// WorkerPools on the real engine, and on the Machine API's real controllers and webhooks.
import { expect, it } from "vitest";
import { MACHINE_AUTOSCALERS, NAMESPACE } from "../../../components/machine-api/objects.ts";
import { Project } from "../../../sandbox/project.ts";
import { FOUR_POOLS } from "../../support/machine-api/pools-driver.ts";
import { awsOf, source, worker } from "../../support/machine-api/rhel-objects.ts";
import { DESTROY, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";

const world = useAwsCluster({ real: true });
const autoscalers = () => world.cluster.api.list(MACHINE_AUTOSCALERS, { namespace: NAMESPACE });
const ami = { id: "ami-0d0d0d0d0d0d0d0d0" };
const rewrite = (name, spec = {}) =>
  world.patchSet(name, { spec: { ...spec, template: { spec: { providerSpec: { value: { ami } } } } } });

it.skipIf(!hasShared)(
  "makes four pools from a live export, previews them as unchanged, and destroys them under the guard",
  async () => {
    const [exported] = sharedDocuments("machine-api/machinesets/worker-live-export.yaml");
    const gpu = `${exported.metadata.name}-gpu`;
    await world.reset(exported);
    const project = new Project(world.site, world.cluster.env);
    await project.configure({ workerPools: { pools: FOUR_POOLS } });
    await project.must("pulumi", "up", "--yes");
    const { pools } = (await project.outputs()).workerPools;
    expect(pools).toMatchObject({
      gpu: { machineSets: [gpu], nodes: [] },
      infra: { nodes: Array(3).fill(expect.any(String)), outdatedMachines: [] },
    });

    // The machine-config operator updates the image, and the autoscaler adds a Machine.
    await rewrite(gpu, { replicas: 1 });
    // One update leaves the count to the autoscaler for good.
    await project.up();
    await rewrite(gpu, { replicas: 2 });
    await project.preview("--expect-no-changes");
    await project.preview("--refresh", "--expect-no-changes");
    expect(await project.refused(...DESTROY)).toMatch(/infra would be deleted with 3 joined Nodes/);
    expect(await autoscalers()).toHaveLength(1);

    const tagged = { ...FOUR_POOLS, gpu: { ...FOUR_POOLS.gpu, tags: { team: "ml" } } };
    await project.configure({ workerPools: { pools: tagged, deleteJoined: true } });
    await project.up();
    const updated = await world.set(gpu);
    expect([awsOf(updated).ami, updated.spec.replicas]).toEqual([ami, 2]);

    await project.destroy(...(process.env.SHIFTYARD_PULUMI === "current" ? ["--run-program"] : []));
    expect([(await world.sets()).length, await autoscalers()]).toEqual([1, []]);
  },
);

it("keeps a secret out of its output and state, still leaves the image alone, and drops an autoscaler", async () => {
  await world.reset(worker("a", 0));
  const project = new Project(world.site, world.cluster.env);
  const up = async (web, tag) => {
    await project.configure({ workerPools: { pools: { web } } });
    await project.must(
      "pulumi",
      "config",
      "set",
      "--secret",
      "--path",
      "workerPools.pools.web.tags.licence",
      tag,
    );
    return (await project.up("--diff")).output;
  };
  const seen = [await up({ autoscale: { max: 2 } }, "MARKER-1")];
  await rewrite(`${source("a")}-web`);
  seen.push(await up({ replicas: { total: 1 } }, "MARKER-2"), await project.state());
  expect(seen.join()).not.toContain("MARKER");
  expect(awsOf(await world.set(`${source("a")}-web`))).toMatchObject({
    ami,
    tags: expect.arrayContaining([{ name: "licence", value: "MARKER-2" }]),
  });
  expect(await autoscalers()).toEqual([]);
  await project.preview("--expect-no-changes");
});
