import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import { Sandbox } from "../../../sandbox/sandbox.ts";
import { CHECKOUT } from "../../../toolchain/cache.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { blocks } from "../../support/docs.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
beforeAll(() => ensureKubernetesPlugin());

/** The processes whose command line names a folder. */
const processesIn = (folder) =>
  readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(folder);
    } catch {
      return false;
    }
  });

test("the sandbox runs a command with its tools, passes on its exit code, and leaves nothing behind", async () => {
  const script = 'oc get template -n openshift -o name; pulumi stack --show-name; dirname "$PWD"; exit 7';
  const { stdout, exitCode } = await execa("node", ["sandbox/shell.ts", "sh", "-c", script], {
    cwd: CHECKOUT,
    reject: false,
  });
  const [template, stack, folder] = stdout.split("\n");
  expect([template, stack, exitCode]).toEqual(["template.template.openshift.io/linux-server", "sandbox", 7]);
  expect([existsSync(folder), processesIn(folder)]).toEqual([false, []]);
});

test(
  "the demo runs to its end, and prints the previews that the README and the manual show",
  { timeout: 30 * 60_000 },
  async () => {
    const { all } = await execa("node", ["sandbox/demo/main.ts"], {
      cwd: CHECKOUT,
      all: true,
      env: { NO_COLOR: "1" },
    });
    for (const [shown] of [blocks("README.md", "text"), blocks("docs/rules.md", "text")])
      expect(all).toContain(shown.replace(/^(?=.)/gm, "    "));
    expect(all).toContain("it was rolled back, and is healthy again");
    expect(all).toContain("That was Shiftyard");
  },
);

test("the demo runs one part alone, and names its parts when given another", async () => {
  const demo = (part) =>
    execa("node", ["sandbox/demo/main.ts", part], {
      cwd: CHECKOUT,
      all: true,
      reject: false,
      env: { NO_COLOR: "1" },
    });
  expect((await demo("watcher")).all.match(/^==== .*/gm)).toEqual([
    "==== The watcher follows Templates as they change ====",
    "==== That was Shiftyard ====",
  ]);
  expect(await demo("wacher")).toMatchObject({
    exitCode: 2,
    all: expect.stringContaining("Use templates, watcher"),
  });
});

test("the README's steps for your own cluster work for someone who has never used Pulumi", async () => {
  const sandbox = await Sandbox.start(site);
  await sandbox.add("templatePropagation");
  const { project } = sandbox;
  delete project.env.NODE_OPTIONS;
  delete project.env.PULUMI_BACKEND_URL;
  delete project.env.PULUMI_CONFIG_PASSPHRASE;
  const steps = blocks("README.md", "sh").find((block) => block.includes("pulumi stack init"));
  // Pulumi finds the home folder for --local without $HOME, and would write to that of whoever runs the tests.
  const script = steps.replace("npm install", "").replace("--local", '"file://$HOME"');
  const { output } = await project.must("sh", "-ec", script);
  expect(output).toContain("5 VMs");
  expect(existsSync(join(project.env.HOME, ".pulumi/stacks/shiftyard/prod.json"))).toBe(true);
});
