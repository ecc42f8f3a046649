// Runs in which the engine skips the check of a component's memory, and still reconfigures its Kubernetes provider.
import { beforeAll, describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { Cluster } from "../../sandbox/cluster.ts";
import { installKubeVirtCrds } from "../../sandbox/kubevirt/crds.ts";
import { sampleTemplate } from "../../sandbox/kubevirt/samples.ts";
import { KEY_PAIR, RHEL_AMI } from "../../sandbox/machine-api/aws-cluster.ts";
import { CRDS, sampleSet } from "../../sandbox/machine-api/objects.ts";
import { Project } from "../../sandbox/project.ts";
import { ensureKubernetesPlugin } from "../../toolchain/pulumi.ts";
import { useSite } from "../support/site.ts";

const NONE = { replicas: { perSet: 0 } };
const SECTIONS = {
  templateWatcher: { image: "shiftyard:test", waitForReady: false },
  templatePropagation: { files: ["template.yaml"] },
  rhelWorkers: {
    ...NONE,
    ami: { id: RHEL_AMI },
    keyName: KEY_PAIR,
    bastion: { enabled: false },
    waitForSsh: false,
  },
  workerPools: { pools: { web: NONE } },
};

const site = useSite();
let clusters;

beforeAll(async () => {
  await ensureKubernetesPlugin();
  clusters = [await Cluster.start(site), await Cluster.start(site)];
  for (const cluster of clusters) {
    await installKubeVirtCrds(cluster);
    await cluster.apply(...CRDS, sampleSet("a", 1));
    for (const name of ["shiftyard", "team-a", "openshift"]) await cluster.namespace(name);
  }
});

describe.each(Object.keys(SECTIONS))("%s", (key) => {
  it("never points its Kubernetes provider at another cluster", async () => {
    const [own, other] = clusters;
    const project = new Project(site, own.env);
    project.write("template.yaml", stringify(sampleTemplate("extra", "team-a")));
    const configure = ({ kubeconfig }) =>
      project.configure({ cluster: { kubeconfig }, [key]: SECTIONS[key] });
    await configure(own);
    await project.up();
    await configure(other);

    // Pulumi 3.125 has no --run-program. An `up` of the provider alone skips the same check.
    const command =
      process.env.SHIFTYARD_PULUMI === "current"
        ? ["destroy", "--run-program"]
        : ["up", "--target", "**pulumi:providers:kubernetes::**"];
    expect(await project.refused(...command, "--yes", "--skip-preview")).toContain(
      `this stack belongs to ${own.server}`,
    );
    const { resources } = JSON.parse(await project.state()).deployment;
    const providers = resources.filter(({ type }) => type === "pulumi:providers:kubernetes");
    expect(providers.map(({ inputs }) => inputs.kubeconfig)).toEqual([own.kubeconfig]);
  });
});
