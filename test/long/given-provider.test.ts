// A program chooses prod with a Kubernetes provider, on a machine whose KUBECONFIG leads to dev.
import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { MACHINE_SETS } from "../../components/machine-api/objects.ts";
import { startAwsCluster } from "../../sandbox/machine-api/aws-cluster.ts";
import { CRDS, sampleSet } from "../../sandbox/machine-api/objects.ts";
import { Project } from "../../sandbox/project.ts";
import { ensureKubernetesPlugin } from "../../toolchain/pulumi.ts";
import { useSite } from "../support/site.ts";
import { Scenario, startVirtualization } from "../support/template-propagation/fleet.ts";

const site = useSite();
let dev, prod;

async function startCluster() {
  const { cluster } = await startVirtualization(site);
  await cluster.apply(...CRDS, sampleSet("a", 0));
  const scenario = await Scenario.create(cluster, "team-a");
  await scenario.add(["web"]);
  const read = async () => ({
    sets: (await cluster.api.list(MACHINE_SETS)).length,
    hasBase: "shiftyard/base" in ((await scenario.vm("web")).metadata.annotations ?? {}),
  });
  return { cluster, read };
}

beforeAll(async () => {
  await ensureKubernetesPlugin();
  [dev, prod] = [await startCluster(), await startCluster()];
  // A set is deleted in the foreground, which takes a controller.
  await startAwsCluster(site, prod.cluster);
});

function write(project, kubeconfig, cluster = "undefined") {
  project.write(
    "index.ts",
    `import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { TemplatePropagation, WorkerPools } from "./node_modules/shiftyard/components/index.ts";
const providers = [new k8s.Provider("prod", { kubeconfig: ${kubeconfig} })];
const parent = new pulumi.ComponentResource("test:index:Site", "site", {}, { providers });
new TemplatePropagation("fleet", { cluster: ${cluster}, namespaces: ["team-a"] }, { providers });
new WorkerPools("pools", { cluster: ${cluster}, pools: { web: { replicas: { perSet: 0 } } } }, { parent });`,
  );
}

test("preview, up and destroy work on the provider's cluster alone, and its login stays secret", async () => {
  const project = new Project(site, dev.cluster.env);
  await project.configure({});
  const login = `pulumi.secret(${JSON.stringify(readFileSync(prod.cluster.kubeconfig, "utf8"))})`;

  write(project, login, '{ context: "admin" }');
  const refusal = await project.refused("preview");
  expect(refusal).toContain(`the Kubernetes provider of "fleet" leads to ${prod.cluster.server}`);
  expect(refusal).not.toMatch(/^\s+at /m);

  write(project, login);
  const up = await project.up("--diff");
  expect([await dev.read(), await prod.read()]).toEqual([
    { sets: 1, hasBase: false },
    { sets: 2, hasBase: true },
  ]);
  expect(up.output + (await project.state())).not.toContain(prod.cluster.adminToken);
  const { output } = await project.preview("--expect-no-changes");
  expect(output).toContain(`Cluster: ${prod.cluster.server}`);

  await project.destroy();
  expect((await prod.read()).sets).toBe(1);
});

test("a preview that does not know the provider's kubeconfig reads no cluster", async () => {
  const project = new Project(site, dev.cluster.env);
  await project.configure({});
  write(project, 'new pulumi.dynamic.Resource({ create: async () => ({ id: "made" }) }, "cluster", {}).id');
  const { output } = await project.preview();
  expect(output.split("Diagnostics:")[1].match(/Some args are not known yet/g)).toHaveLength(2);
  expect(output).not.toContain(dev.cluster.server);
});
