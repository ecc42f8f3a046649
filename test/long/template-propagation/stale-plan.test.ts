// `pulumi up --plan` prints each input that differs from the plan, even a secret one.
import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { pack } from "../../../components/template-propagation/plan/packing.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { Fleet, memory, moreMemory, startVirtualization } from "../../support/template-propagation/fleet.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let cluster;
beforeAll(async () => {
  await ensureKubernetesPlugin();
  ({ cluster } = await startVirtualization(site));
});

const addPassword = ({ spec }) => (spec.volumes[1].cloudInitNoCloud.userData += "root: marker-password\n");

async function fleetWithLogin(namespace, settings) {
  const login = { cluster: { kubeconfig: readFileSync(cluster.kubeconfig, "utf8") } };
  const fleet = await Fleet.create(site, cluster, namespace, settings, login);
  fleet.project.env.PULUMI_EXPERIMENTAL = "true";
  await fleet.add(["web"]);
  return fleet;
}

async function expectQuietRefusal({ project }) {
  const output = await project.refused("up", "--yes", "--skip-preview", "--plan", "plan.json");
  expect(output).toContain("violates plan");
  expect(output).not.toContain(cluster.adminToken);
  expect(output).not.toContain("marker-password");
  // Packed data is a long run of base64.
  expect(output).not.toMatch(/[A-Za-z0-9+/]{120}/);
}

test("a stale plan prints no login and no Template, also over a rollout that an earlier release stored", async () => {
  const fleet = await fleetWithLogin("stale");
  const { project } = fleet;
  await project.up();
  const state = JSON.parse(await project.state());
  const { inputs } = state.deployment.resources.find(({ type }) => type.endsWith("TemplateRollout"));
  Object.assign(inputs, { orderId: undefined, order: pack([cluster.adminToken, fleet.template]) });
  await project.must("pulumi", "stack", "import", "--file", project.write("old.json", JSON.stringify(state)));

  await project.preview("--expect-no-changes", "--save-plan", "plan.json");
  await fleet.add(["late"]);
  await expectQuietRefusal(fleet);
  await fleet.changeTemplate((parts) => [moreMemory(parts), addPassword(parts)]);
  await expectQuietRefusal(fleet);
  expect(await fleet.each(memory)).toEqual({ late: "2Gi", web: "2Gi" });
});

test("a plan that a changed file has made stale does not print the file", async () => {
  const fleet = await fleetWithLogin("stale-file", { files: ["app.yaml"], adopt: true });
  const withSecret = (password) =>
    edit(fleet.template, ({ template }) =>
      template.objects.push({ apiVersion: "v1", kind: "Secret", stringData: { password } }),
    );
  fleet.project.write("app.yaml", stringify(withSecret("marker-password-1")));
  await fleet.project.preview("--save-plan", "plan.json");
  fleet.project.write("app.yaml", stringify(withSecret("marker-password-2")));
  await expectQuietRefusal(fleet);
});

test("a plan prints no secret arg that has changed since, nor one that a later up has replaced", async () => {
  const fleet = await Fleet.create(site, cluster, "stale-arg");
  const { project } = fleet;
  project.env.PULUMI_EXPERIMENTAL = "true";
  project.write("app.yaml", stringify(fleet.template));
  // The Template's cleanup stores the links.
  const use = (secret) =>
    project.write(
      "index.ts",
      `import * as pulumi from "@pulumi/pulumi";
import { TemplatePropagation } from "./node_modules/shiftyard/components/index.ts";
const links = [{ selector: pulumi.secret("team=${secret}"), template: "stale-arg/app" }];
new TemplatePropagation("fleet", { files: ["app.yaml"], adopt: true, links });`,
    );
  use("marker-password-1");
  await project.up();
  await project.preview("--expect-no-changes", "--save-plan", "plan.json");
  await project.up("--plan", "plan.json");

  use("marker-password-2");
  await expectQuietRefusal(fleet);
  await project.up();
  use("marker-password-1");
  await expectQuietRefusal(fleet);
});
