import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { sampleTemplate } from "../../sandbox/kubevirt/samples.ts";
import { ensureKubernetesPlugin } from "../../toolchain/pulumi.ts";
import { Fleet, memory, moreMemory, startVirtualization } from "../support/template-propagation/fleet.ts";
import { useSite } from "../support/site.ts";

const site = useSite();
let cluster;
beforeAll(async () => {
  await ensureKubernetesPlugin();
  ({ cluster } = await startVirtualization(site));
});

const PRELUDE = `import { readFileSync } from "node:fs";
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { RhelWorkers, TemplatePropagation } from "./node_modules/shiftyard/components/index.ts";
const plain = (name, opts) => new pulumi.dynamic.Resource({ create: async () => ({ id: "made" }) }, name, {}, opts);
`;
const resourcesOf = async (project) =>
  Object.fromEntries(
    JSON.parse(await project.state()).deployment.resources.map((each) => [each.urn.split("::").at(-1), each]),
  );

test("with a kubeconfig that is not known yet, preview says so, and up stores it only as a secret", async () => {
  const fleet = await Fleet.create(site, cluster, "unknown");
  await fleet.add(["web"]);
  const made = `const kubeconfig = plain("cluster").id.apply(() => readFileSync(${JSON.stringify(cluster.kubeconfig)}, "utf8"));
export const { templates } = new TemplatePropagation("fleet", { cluster: { kubeconfig }, namespaces: [Promise.resolve("unknown")] });`;
  const workers =
    'new RhelWorkers("workers", { cluster: { kubeconfig }, ami: { id: "ami-0123456789abcdef0" }, keyName: "ops" });';
  fleet.project.write("index.ts", [PRELUDE, made, workers].join("\n"));
  const { output } = await fleet.project.preview();
  expect(output.split("Diagnostics:")[1].match(/Some args are not known yet/g)).toHaveLength(2);

  fleet.project.write("index.ts", PRELUDE + made);
  delete fleet.project.env.KUBECONFIG;
  const up = await fleet.project.up("--diff");
  expect((await fleet.project.outputs()).templates["unknown/app"].vms).toBe(1);
  expect(up.output + (await fleet.project.state())).not.toContain(cluster.adminToken);
  const resources = await resourcesOf(fleet.project);
  expect(resources["fleet-memory"].dependencies).toContain(resources.cluster.urn);
});

test("two instances share a stack, and protect, dependsOn, providers and transforms reach the children", async () => {
  const [first, second] = [
    await Fleet.create(site, cluster, "first"),
    await Fleet.create(site, cluster, "second"),
  ];
  await Promise.all([first.add(["web"]), second.add(["web"])]);
  const { project } = first;
  project.write("extra.yaml", stringify(sampleTemplate("extra", "first")));
  project.write(
    "index.ts",
    `${PRELUDE}
const transforms = [({ props, opts }) => ({ props, opts: { ...opts, customTimeouts: { create: "7m" } } })];
const options = { protect: true, dependsOn: plain("before"), providers: [new k8s.Provider("mine")], transforms };
const one = new TemplatePropagation("one", { namespaces: ["first"], files: ["extra.yaml"] }, options);
new TemplatePropagation("two", { namespaces: pulumi.output(["second"]) });
plain("after", { dependsOn: one });`,
  );
  await project.up();
  await Promise.all([first.changeTemplate(moreMemory), second.changeTemplate(moreMemory)]);
  await project.up();
  expect([await first.each(memory), await second.each(memory)]).toEqual([{ web: "4Gi" }, { web: "4Gi" }]);

  const resources = await resourcesOf(project);
  const children = Object.values(resources).filter(({ parent }) => parent === resources.one.urn);
  expect(children.map(({ urn }) => urn.split("::").at(-1)).sort()).toEqual([
    "one-claim-first/extra",
    "one-key",
    "one-memory",
    "one-record",
    "one-rollout-first/app",
    "one-template-first/extra",
  ]);
  expect(children.filter(({ protect }) => !protect)).toEqual([]);
  // The key and the record are components, which no provider makes or orders.
  for (const child of children.filter(({ custom }) => custom)) {
    expect(child).toMatchObject({ protect: true, customTimeouts: { create: 420 } });
    expect(child.dependencies).toContain(resources.before.urn);
    expect(resources.after.dependencies).toContain(child.urn);
  }
  expect(resources["one-template-first/extra"].provider).toContain("::mine::");
  expect(resources["two-memory"].protect).toBeUndefined();
});

test("values from `pulumi config set --path` work, and a secret one shows in no output or state", async () => {
  const fleet = await Fleet.create(site, cluster, "settings");
  await fleet.add(["web"]);
  const set = (path, ...rest) => fleet.project.must("pulumi", "config", "set", "--path", path, ...rest);
  await set("templatePropagation.rollout.timeoutSeconds", "1.5");
  await set("templatePropagation.adopt", "True");
  await set("cluster.context", "admin");
  const kubeconfig = readFileSync(cluster.kubeconfig, "utf8");
  await fleet.project.start("pulumi", ["config", "set", "--path", "cluster.kubeconfig", "--secret"], {
    stdin: "pipe",
    input: kubeconfig,
    reject: true,
  });
  delete fleet.project.env.KUBECONFIG;

  // A secret kubeconfig alone, even beside a plain context, leaves the outputs readable.
  const first = await fleet.project.up("--diff");
  const shown = await fleet.project.must("pulumi", "stack", "output", "--json");
  expect(JSON.parse(shown.stdout).templatePropagation.templates["settings/app"].vms).toBe(1);

  await set("templatePropagation.vms.selector", "--secret", "team!=marker-in-selector");
  const { output } = await fleet.project.up("--diff");
  expect((await fleet.status()).vms).toBe(1);
  expect(first.output + output + (await fleet.project.state())).not.toMatch(
    new RegExp(`marker-in-selector|${cluster.adminToken}`),
  );
  await fleet.project.preview("--expect-no-changes");
});
