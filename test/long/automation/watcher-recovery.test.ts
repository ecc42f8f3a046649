import { beforeAll, expect, it } from "vitest";
import { kindOf } from "../../../sandbox/cluster.ts";
import { Project } from "../../../sandbox/project.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { borrowCluster } from "../../support/cluster.ts";
import { destroyWatcher } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const NAME = { namespace: "shiftyard", name: "shiftyard-watcher" };

beforeAll(async () => {
  await ensureKubernetesPlugin();
});

it("survives a mistake in its config and a lost state, and leaves nothing behind", async () => {
  const cluster = await borrowCluster(site);
  for (const namespace of ["shiftyard", "openshift"]) await cluster.namespace(namespace);
  const project = new Project(site, cluster.env);
  const configure = (propagation) =>
    project.configure({ templateWatcher: { image: "shiftyard:test", propagation, waitForReady: false } });
  const live = (kind) => cluster.api.get(kindOf({ kind }), NAME);

  await configure({});
  await project.up();

  const installed = await live("ConfigMap");
  await configure({ onConflict: "keep", alow: ["tpm"] });
  const refused = await project.refused("up", "--yes", "--skip-preview");
  expect(refused).toContain('templateWatcher.propagation.onConflict: "keep" is not allowed.');
  expect(refused).toContain("templateWatcher.propagation.alow: unknown key.");
  expect(refused).not.toMatch(/^\s+at /m);
  expect(await live("ConfigMap")).toEqual(installed);

  const { data } = await live("Secret");
  const config = { templateWatcher: { image: "shiftyard:test", waitForReady: false } };
  const afterLoss = new Project(site, cluster.env);
  await afterLoss.configure(config);
  expect(await afterLoss.refused("preview")).toContain("set templateWatcher.reclaim to true");
  await afterLoss.configure({ templateWatcher: { ...config.templateWatcher, reclaim: true } });
  const recovered = await afterLoss.up("--diff");
  expect((await live("Secret")).data).toEqual(data);
  expect(recovered.output + (await afterLoss.state())).not.toContain(atob(data.passphrase));
  await afterLoss.configure(config);
  await afterLoss.preview("--expect-no-changes");
  await destroyWatcher(cluster, afterLoss);
});

it("is installed from Pulumi's own saved plan, and keeps its passphrase", async () => {
  const cluster = await borrowCluster(site);
  for (const namespace of ["shiftyard", "openshift"]) await cluster.namespace(namespace);
  const project = new Project(site, { ...cluster.env, PULUMI_EXPERIMENTAL: "true" });
  await project.configure({ templateWatcher: { image: "shiftyard:test", waitForReady: false } });
  await project.preview("--save-plan", "plan.json");
  const { output } = await project.up("--plan", "plan.json");
  const passphrase = atob((await cluster.api.get(kindOf({ kind: "Secret" }), NAME)).data.passphrase);
  expect(passphrase).toHaveLength(43);
  expect(output + (await project.state())).not.toContain(passphrase);
  await project.preview("--expect-no-changes");
  await destroyWatcher(cluster, project);
});
