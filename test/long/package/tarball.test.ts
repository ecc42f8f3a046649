import { once } from "node:events";
import { createServer } from "node:net";
import { execa } from "execa";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { VMS } from "../../../components/template-propagation/vm/kinds.ts";
import { sampleTemplate } from "../../../sandbox/kubevirt/samples.ts";
import { Sandbox } from "../../../sandbox/sandbox.ts";
import { read } from "../../support/docs.ts";
import { moreMemory } from "../../support/template-propagation/fleet.ts";
import { domainOf, edit } from "../../support/template-propagation/merging.ts";
import { COMMONJS, IMPORTS, install, pack } from "../../support/package.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

/** Runs a step of the example workflow as GitHub's `bash` shell would. */
function runStep(project, job, name) {
  const { run } = parse(read("examples/github-workflow.yml")).jobs[job].steps.find(
    (step) => step.name === name,
  );
  project.env.GITHUB_OUTPUT = project.write("output.txt", "");
  project.env.GITHUB_STEP_SUMMARY = project.write("summary.md", "");
  return project.run("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", run);
}

/** The address of a server that hangs up on everyone. */
async function deadServer() {
  const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  site.defer(() => void server.close());
  await once(server, "listening");
  return `https://127.0.0.1:${server.address().port}`;
}

test(
  "the packed tarball holds only the build, and works from CommonJS with its types, its program and the example workflow",
  async () => {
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
    await project.must("tsc", "--noEmit", "--skipLibCheck", "false");
    // The types have now been checked, and each run of Pulumi would do that again.
    project.env.PULUMI_NODEJS_TRANSPILE_ONLY = "true";
    project.write("test/infra.test.mts", read("examples/unit-test/infra.test.ts"));
    project.write("test/cluster.yaml", read("examples/unit-test/cluster.yaml"));
    expect((await project.must("node", "--test", "test/infra.test.mts")).stdout).toContain("pass 2");

    await project.up();
    expect((await project.outputs()).kinds).toMatch(/^function(,function)+$/);
    await cluster.apply(edit(sampleTemplate(), moreMemory));

    // Pulumi would take this line for an empty program, and delete everything.
    project.write("index.ts", 'export { default } from "shiftyard/program";\n');
    const refusal = await project.refused("up", "--yes", "--skip-preview");
    expect(refusal).not.toContain("deleted");
    project.write("index.ts", /`(export = .*;)`/.exec(refusal)[1]);

    const section = { "mine:templatePropagation": {} };
    const server = await deadServer();
    const kubeconfig = cluster.writeKubeconfig("down", cluster.adminToken, server);
    await project.configure(section);
    await project.configure({ ...section, "mine:promotion": { after: ["test"], soakMinutes: 60 } }, "prod");
    await project.configure({ ...section, "mine:cluster": { kubeconfig } }, "down");
    project.write("stacks/Pulumi.new.yaml", "config: {}\n");

    expect(await runStep(project, "plan", "Plan")).toMatchObject({ code: 0 });
    expect(project.read("output.txt")).toBe("exit-code=1\n");
    for (const text of [
      `Cannot reach the cluster at ${server}`,
      "2Gi -> 4Gi",
      "prod comes after test",
      "pulumi stack init new",
    ])
      expect(project.read("report.md")).toContain(text);

    expect(await runStep(project, "apply", "Apply")).toMatchObject({ code: 0 });
    expect(project.read("summary.md")).toMatch(/\| prod \| `?skipped for now: /);
    const vm = await cluster.api.get(VMS, { namespace: "team-a", name: "web-1" });
    expect(domainOf(vm).memory.guest).toBe("4Gi");

    expect(await runStep(project, "drift", "Look for drift")).toMatchObject({ code: 1 });
    expect(project.read("summary.md")).toMatch(/\| down \| failed \|[^]*\| test \| no drift \|/);
  },
  30 * 60_000,
);
