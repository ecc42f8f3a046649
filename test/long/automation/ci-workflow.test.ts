import { expect, it } from "vitest";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { Project } from "../../../sandbox/project.ts";
import { backendFiles, isWrite, startCluster, templateWithVms } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const SECRET = "marker-s3cret";

it("plans, applies that plan, finds drift and lists the VMs, in a project that is not named shiftyard", async () => {
  const cluster = await startCluster(site);
  const proxy = await FaultProxy.start(site, cluster);
  const web = await templateWithVms(cluster, "openshift/web", "team-a/web-1");
  const project = new Project(site, { KUBECONFIG: proxy.kubeconfig, PULUMI_CONFIG_PASSPHRASE: SECRET });
  project.write("Pulumi.yaml", project.read("Pulumi.yaml").replace("name: shiftyard", "name: machines"));
  await project.configure({ "machines:templatePropagation": web.config.templatePropagation }, "web");
  const shiftyard = (...args) => project.run("shiftyard", ...args);

  const planned = await shiftyard("plan", "-s", "web", "--out", "plan.json", "--format", "markdown");
  expect(planned.stdout).toContain("| web | 1 VM to record |");
  expect(planned.code).toBe(2);

  const applied = await shiftyard("apply", "--plan", "plan.json", "--format", "json");
  expect(JSON.parse(applied.stdout)).toMatchObject({
    format: 1,
    command: "apply",
    stacks: [
      { stack: "web", result: "applied", propagation: [{ templates: [{ counts: { toRecord: 1 } }] }] },
    ],
  });
  expect(applied.code).toBe(0);
  expect((await web.vm("team-a/web-1")).metadata.annotations).toHaveProperty("shiftyard/base");

  await web.setMemory("4Gi");
  const [files, writes] = [backendFiles(project), proxy.requests.filter(isWrite)];
  const drifted = await shiftyard("drift", "-s", "web");
  expect(drifted.stdout).toMatch(/~ domain.memory.guest +2Gi -> 4Gi[^]*web {2}drift: 1 VM to update$/);
  expect(drifted.code).toBe(2);
  const listed = await shiftyard("status", "--all", "--state", "behind,held", "--format", "csv");
  expect(listed.stdout.split("\n").slice(1)).toEqual([
    "team-a/web-1,openshift/web,behind,due: domain.memory.guest,false,web,",
  ]);
  expect(backendFiles(project)).toEqual(files);
  expect(proxy.requests.filter(isWrite)).toEqual(writes);

  const unsaved = await shiftyard("plan", "-s", "web", "--what-if", "next.yaml", "--out", "plan.json");
  expect(unsaved).toMatchObject({ code: 1, output: expect.stringContaining("cannot be saved") });

  const printed = [planned.output, applied.output, drifted.output, project.read("plan.json")].join();
  expect(printed).not.toMatch(new RegExp(`${SECRET}|${cluster.adminToken}`));
});
