import { beforeAll, expect, it } from "vitest";
import { kindOf } from "../../../sandbox/cluster.ts";
import { Project } from "../../../sandbox/project.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { borrowCluster } from "../../support/cluster.ts";
import { destroyWatcher } from "../../support/automation.ts";
import { expectReleasedNames } from "../../support/released-names.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const NAME = { namespace: "shiftyard", name: "shiftyard-watcher" };

beforeAll(async () => {
  await ensureKubernetesPlugin();
});

it("installs under its released names, survives a mistake in its config and a lost state, and leaves nothing behind", async () => {
  const cluster = await borrowCluster(site);
  for (const namespace of ["shiftyard", "openshift"]) await cluster.namespace(namespace);
  const project = new Project(site, cluster.env);
  const configure = (propagation) =>
    project.configure({ templateWatcher: { image: "shiftyard:test", propagation, waitForReady: false } });
  const live = (kind) => cluster.api.get(kindOf({ kind }), NAME);

  await configure({});
  const { output } = await project.up();
  const state = await project.state();
  expect(output + state).not.toContain(atob((await live("Secret")).data.passphrase));

  // Stacks in the field hold these. A change here replaces their resources.
  const { resources } = JSON.parse(state).deployment;
  const names = resources
    .filter(({ urn }) => urn.includes("shiftyard:index:"))
    .map(({ urn, inputs }) => {
      const module = /runtime"\)\("(.*?)"/.exec(inputs?.__provider ?? "")?.[1];
      return [urn.split("::shiftyard::")[1], module].join(" ").trim();
    });
  expectReleasedNames("watcher-resource-names.txt", names);
  const { templateWatcher } = await project.outputs();
  expect(templateWatcher).toEqual(NAME);
  expectReleasedNames(
    "watcher-stack-outputs.txt",
    Object.keys(templateWatcher).map((key) => `templateWatcher.${key}`),
  );

  const installed = await live("ConfigMap");
  await configure({ onConflict: "keep", alow: ["tpm"] });
  const refused = await project.refused("up", "--yes", "--skip-preview");
  expect(refused).toContain('templateWatcher.propagation.onConflict: "keep" is not allowed.');
  expect(refused).toContain("templateWatcher.propagation.alow: unknown key.");
  expect(refused).not.toMatch(/^\s+at /m);
  expect(await live("ConfigMap")).toEqual(installed);

  // The compiled Kubernetes plugin overwrites what exists in any case. The official one needs this input.
  expect(
    resources.find(({ type }) => type === "pulumi:providers:kubernetes").inputs.upsertExistingObjects,
  ).toBe("true");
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
