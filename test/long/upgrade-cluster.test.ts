// Stacks on a cluster that a released Shiftyard made with `deleteJoined`, where no guard would hide a wrong deletion.
import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { MACHINE_SETS, NAMESPACE } from "../../components/machine-api/objects.ts";
import { sampleTemplate } from "../../sandbox/kubevirt/samples.ts";
import { Sandbox } from "../../sandbox/sandbox.ts";
import { until } from "../../sandbox/site.ts";
import { CHECKOUT } from "../../toolchain/cache.ts";
import { ensureKubernetesPlugin } from "../../toolchain/pulumi.ts";
import { destroyWatcher } from "../support/automation.ts";
import { JOIN, UP } from "../support/machine-api/rhel-workers.ts";
import { hasCommit, install, unpackRelease } from "../support/releases.ts";
import { useSite } from "../support/site.ts";

const POOLS = {
  web: { replicas: { total: 1 } },
  gpu: { zones: ["us-east-1a"], autoscale: { min: 1, max: 2 } },
};

/** One commit for each released format, with the sections that the first release did not have. */
const RELEASES = [
  ["eb75382", {}],
  ["e7205e1", { workerPools: { pools: POOLS, deleteJoined: true } }],
];
const KINDS = "vm,machinesets,machines,machineautoscalers,templates,deployments,pvc";

describe.each(RELEASES)("a stack from %s", (commit, sections) => {
  const site = useSite();

  it("is destroyed with no up first, and takes an up that loses nothing", async ({ skip }) => {
    skip(!hasCommit(commit), `this clone does not have commit ${commit}`);
    await ensureKubernetesPlugin();
    const sandbox = await Sandbox.start(site);
    const { project, cluster } = sandbox;
    const [, { cluster: login, rhelWorkers }] = await Promise.all([
      sandbox.add("templatePropagation"),
      sandbox.add("rhelWorkers"),
    ]);
    await cluster.namespace("shiftyard");
    project.write("extra.yaml", stringify(sampleTemplate("extra", "team-a")));
    await project.configure({
      cluster: login,
      rhelWorkers: { ...rhelWorkers, replicas: { total: 2 }, joinCommand: JOIN, deleteJoined: true },
      templatePropagation: { namespaces: ["openshift"], files: ["extra.yaml"] },
      templateWatcher: { image: "shiftyard:old", waitForReady: false },
      ...sections,
    });
    const inventory = async (kinds = KINDS) => {
      const fields =
        "{range .items[*]}{.metadata.name} {.metadata.uid} {.metadata.deletionTimestamp}{'\\n'}{end}";
      return (await project.must("oc", "get", kinds, "-A", "-o", `jsonpath=${fields}`)).stdout;
    };
    const release = await unpackRelease(site, commit);
    const upWithRelease = async () => {
      install(project, release);
      await project.up();
      install(project, CHECKOUT);
    };
    const before = await inventory();
    const destroy = async () => {
      await destroyWatcher(cluster, project);
      await until("the Machines to go", async () =>
        (await inventory("machines")).split("\n").every((line) => before.includes(line)),
      );
      expect(await inventory()).toBe(before);
    };

    await upWithRelease();
    await destroy();

    await upWithRelease();
    const made = await inventory(`${KINDS},secrets`);
    const sets = await cluster.api.list(MACHINE_SETS, {
      namespace: NAMESPACE,
      labelSelector: "shiftyard/owner",
    });
    const replaceSets = [
      ...UP,
      ...sets.flatMap(({ metadata }) => ["--replace", `**MachineSet::*-${metadata.name}`]),
    ];
    expect(await project.refused(...replaceSets)).toContain("Run one plain `pulumi up` first");
    await project.up();
    await project.preview("--expect-no-changes");
    expect((await project.must("pulumi", ...replaceSets)).output).toContain("replaced");
    expect(await inventory(`${KINDS},secrets`)).toBe(made);
    await destroy();
  });
});
