import { execa } from "execa";
import { expect, test } from "vitest";
import { sampleTemplate } from "../../../sandbox/kubevirt/samples.ts";
import { Sandbox } from "../../../sandbox/sandbox.ts";
import { moreMemory } from "../../support/template-propagation/fleet.ts";
import { edit } from "../../support/template-propagation/merging.ts";
import { COMMONJS, IMPORTS, install, pack } from "../../support/package.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

test("the packed tarball holds only the build, and works from CommonJS with its types and its command", async () => {
  const { tarball } = await pack(site);
  const listing = (await execa("tar", ["-tzf", tarball])).stdout.split("\n");
  const tops = new Set(listing.map((path) => /^package\/((dist\/)?[^/]+)/.exec(path)[1]));
  expect([...tops].sort()).toEqual([
    "LICENSE",
    "README.md",
    "bin",
    "dist/automation",
    "dist/components",
    "package.json",
    "runtime.cjs",
    "stack.schema.json",
  ]);

  const sandbox = await Sandbox.start(site);
  await sandbox.add("templatePropagation");
  const { cluster, project } = sandbox;
  await install(project, tarball, COMMONJS);
  project.write("index.ts", IMPORTS);
  await project.configure({});
  await project.must("tsc", "--noEmit");
  await project.up();
  expect((await project.outputs()).kinds).toMatch(/^function(,function)+$/);
  await cluster.apply(edit(sampleTemplate(), moreMemory));
  const planned = await project.run("shiftyard", "plan", "--stack", "test");
  expect([planned.code, planned.stdout]).toEqual([2, expect.stringContaining("2Gi -> 4Gi")]);
});
