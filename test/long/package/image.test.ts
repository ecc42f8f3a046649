// The project's own Containerfile, built, and run as the pod that `pulumi up` of a TemplateWatcher asks for.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import lock from "../../../package-lock.json";
import { Project } from "../../../sandbox/project.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { startCluster, templateWithVms } from "../../support/automation.ts";
import { buildImage } from "../../support/image/build.ts";
import { newVolume, startPod } from "../../support/image/pod.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const noRoot = process.getuid() !== 0;
let image, cluster, deployment;

beforeAll(async () => {
  if (noRoot) return;
  await ensureKubernetesPlugin();
  image = await buildImage(site);
  cluster = await startCluster(site);
  for (const namespace of ["shiftyard", "openshift"]) await cluster.namespace(namespace);
  const project = new Project(site, cluster.env);
  await project.configure({ templateWatcher: { image: "shiftyard", waitForReady: false } });
  await project.up();
  const name = { namespace: "shiftyard", name: "shiftyard-watcher" };
  deployment = await cluster.api.get({ apiVersion: "apps/v1", plural: "deployments" }, name);
});

test("holds no development dependency, no tests and no download, but its own code ready to load", async ({
  skip,
  annotate,
}) => {
  skip(noRoot, "building the watcher's image needs root");
  const has = (path) => existsSync(join(image.root, "opt/shiftyard", path));
  const forDevelopers = Object.keys(lock.packages).filter(
    (path) => lock.packages[path].dev || lock.packages[path].devOptional,
  );
  expect(forDevelopers).toContain("node_modules/typescript");
  expect([...forDevelopers, "test", "sandbox", "../../root/.npm"].filter(has)).toEqual([]);
  expect(has("node_modules/@pulumi/pulumi")).toBe(true);
  expect(has(`node_modules/.cache/stripped-${process.version}`)).toBe(true);
  const sizeOf = async (path) =>
    (await execa("du", ["-s", "--apparent-size", "-BMB", path], { cwd: image.root })).stdout;
  await annotate((await Promise.all([".", "opt/shiftyard", "usr/local/bin"].map(sizeOf))).join("\n"));
});

test.for([
  ["as OpenShift's arbitrary user", "any", { runAsUser: 1000680000, fsGroup: 1000680000 }],
  ["outside OpenShift, where nothing adds to the pod", "own", {}],
])(
  "brings a Template's edit to a VM, read-only and with no network, %s",
  async ([, name, admitted], { skip }) => {
    skip(noRoot, "running the watcher's image needs root");
    const web = await templateWithVms(cluster, `openshift/${name}`, `${name}/web-1`);
    const { securityContext, containers } = deployment.spec.template.spec;
    const security = { ...securityContext, ...admitted };
    const pod = await startPod(site, cluster, image, deployment, {
      security,
      volume: newVolume(site, security),
    });

    await pod.next("run finished");
    expect(await pod.probe(containers[0].livenessProbe)).toBe(200);
    expect(await pod.probe(containers[0].readinessProbe)).toBe(200);
    await web.setMemory("4Gi");
    await pod.next("run finished", ({ updated }) => updated === 1);
    expect(await web.memoryOf()).toBe("4Gi");
    expect(pod.problems()).toEqual([]);
    expect(await pod.stop()).toBe(0);
  },
);
