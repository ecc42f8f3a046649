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

it("installs under its released names, and leaves nothing behind", async () => {
  const cluster = await borrowCluster(site);
  for (const namespace of ["shiftyard", "openshift"]) await cluster.namespace(namespace);
  const project = new Project(site, cluster.env);
  const live = (kind) => cluster.api.get(kindOf({ kind }), NAME);

  await project.configure({ templateWatcher: { image: "shiftyard:test", waitForReady: false } });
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

  // The compiled Kubernetes plugin overwrites what exists in any case. The official one needs this input.
  expect(
    resources.find(({ type }) => type === "pulumi:providers:kubernetes").inputs.upsertExistingObjects,
  ).toBe("true");

  await destroyWatcher(cluster, project);
});
