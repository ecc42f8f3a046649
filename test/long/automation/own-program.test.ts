// The commands on a TemplatePropagation that a program of the user's own makes, with no section in the stack's file.
import { expect, test } from "vitest";
import { Project } from "../../../sandbox/project.ts";
import { startCluster, templateWithVms } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

test("apply ends with what it did and records its message, and status then goes by the stored args", async () => {
  const cluster = await startCluster(site);
  const web = await templateWithVms(cluster, "own/web", "own/web-1");
  const project = new Project(site, cluster.env);
  project.write(
    "index.ts",
    `import { TemplatePropagation } from "./node_modules/shiftyard/components/index.ts";
    export const { templates } = new TemplatePropagation("fleet", { namespaces: ["own"], vms: { selector: "!marker-arg" } });`,
  );
  await project.configure({});
  expect((await project.up()).output).toContain("Done: 1 base recorded.");
  expect(await project.state()).not.toContain("marker-arg");

  await web.setMemory("4Gi");
  const { stdout } = await project.must("shiftyard", "apply", "-s", "test", "--message", "CHG-1");
  expect(stdout).toMatch(/Done: 1 VM written\.\n +written: own\/web-1\n\nSummary\n {2}test {2}1 VM written$/);
  expect(stdout.match(/Done:|to update|: 1 VM written$/gm)).toEqual(["Done:"]);
  expect((await project.must("pulumi", "stack", "history")).stdout).toContain("Message: CHG-1");
  expect((await web.vm("own/web-1")).metadata.annotations["shiftyard/changes"]).toContain(
    '"message":"CHG-1"',
  );

  const status = await project.must("shiftyard", "status", "-s", "test", "--by", "change", "--format", "csv");
  expect(status.stdout.split("\n")[1]).toBe("domain.memory.guest,4Gi,0,0,1,0,0,0,test");
});
