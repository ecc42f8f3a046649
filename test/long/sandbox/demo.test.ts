import { existsSync, globSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import { whyNoHypervisor } from "../../../sandbox/hypervisor/hypervisor.ts";
import { Sandbox } from "../../../sandbox/sandbox.ts";
import { until } from "../../../sandbox/site.ts";
import { CHECKOUT } from "../../../toolchain/cache.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { blocks } from "../../support/docs.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const noHypervisor = await whyNoHypervisor();
beforeAll(() => ensureKubernetesPlugin());

/** Starts an npm script as a terminal would, in a process group of its own. It gets its own temporary folder. */
function npmRun(script, args = [], env = {}) {
  const tmp = site.folder("t");
  const running = execa("npm", ["run", script, "--", ...args], {
    cwd: CHECKOUT,
    all: true,
    reject: false,
    detached: true,
    stdin: "ignore",
    cancelSignal: site.signal,
    env: { NO_COLOR: "1", TMPDIR: tmp, ...env },
  });
  return { running, tmp };
}

/** A folder for PATH, in which a program only prints a line and fails. */
function withBroken(program, line) {
  const bin = site.folder("bin");
  writeFileSync(join(bin, program), `#!/bin/sh\necho '${line}' >&2\nexit 1\n`, { mode: 0o755 });
  return { PATH: `${bin}${delimiter}${process.env.PATH}` };
}

/** Every process but those that have ended and only wait to be reaped. */
const processes = () =>
  globSync("/proc/[0-9]*").flatMap((folder) => {
    try {
      const [stat, command, environment] = ["stat", "cmdline", "environ"].map((name) =>
        readFileSync(join(folder, name), "utf8"),
      );
      const [state, parent] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
      return state === "Z" ? [] : [{ pid: parseInt(stat), parent: Number(parent), command, environment }];
    } catch {
      return [];
    }
  });

const descendants = (pid, all = processes()) =>
  all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendants(child.pid, all)]);

/** A namespace lasts only as long as its processes, so this covers those too. */
async function expectNothingLeft(tmp, started = []) {
  const isOurs = ({ pid, command, environment }) =>
    (command + environment).includes(`${tmp}/`) ||
    started.some((each) => each.pid === pid && each.command === command);
  // The kernel ends a PID namespace's processes just after its first one.
  await expect
    .poll(() => processes().flatMap((each) => (isOurs(each) ? each.command : [])), { timeout: 3000 })
    .toEqual([]);
  expect(readdirSync(tmp)).toEqual([]);
}

const headingsIn = (output) => output.match(/(?<=^==== ).*(?= ====$)/gm);
const log = () => readFileSync(join(CHECKOUT, "demo.log"), "utf8");

test("the sandbox runs a command with its tools, passes on its exit code, and leaves nothing behind", async () => {
  const script = "sleep 1000 >/dev/null 2>&1 & oc get template -A -o name; pulumi stack --show-name; exit 7";
  const { running, tmp } = npmRun("sandbox", ["sh", "-c", script]);
  const { stdout, exitCode } = await running;
  expect(stdout.split("\n").slice(-2)).toEqual(["template.template.openshift.io/linux-server", "sandbox"]);
  expect(exitCode).toBe(7);
  await expectNothingLeft(tmp);
});

test.skipIf(noHypervisor)("the sandbox has a stack for a cluster on libvirt", async () => {
  const script = "pulumi preview --stack lab && oc get nodes --kubeconfig lab.kubeconfig";
  const { all, exitCode } = await npmRun("sandbox", ["sh", "-c", script]).running;
  expect(all).toContain("boot master-0, master-1, master-2");
  expect(exitCode).toBe(0);
});

test(
  "the demo tells its story in 120 lines of 100 columns, with the plan that the README shows",
  { timeout: 30 * 60_000 },
  async () => {
    const { running, tmp } = npmRun("demo");
    const { all, exitCode } = await running;
    expect(exitCode, all).toBe(0);
    const lines = all.split("\n");
    expect(lines.length, all).toBeLessThanOrEqual(120);
    expect(lines.filter((line) => line.length > 100 && !line.includes(CHECKOUT))).toEqual([]);
    expect(all).toContain(blocks("README.md", "text")[0].replace(/^(?=.)/gm, "  "));
    const story = [
      "team-a/web-1 +openshift/linux-server",
      "rule machine-type",
      "Done: 4 VMs written",
      "canary: team-a/web-1",
      "was rolled back",
      noHypervisor ? "cannot run this part" : "ocp.sandbox.example.com is installed",
      "adding a Machine.*draining Node",
      "That was Shiftyard",
    ];
    expect(all).toMatch(new RegExp(story.join(".*"), "s"));
    expect(all).not.toContain("pulumi:pulumi:Stack");
    expect(all).toContain(join(CHECKOUT, "demo.log"));
    expect(log()).toContain("pulumi:pulumi:Stack");
    await expectNothingLeft(tmp);
  },
);

test.for([
  ["watcher", /db-2 +Stopped +2 /],
  ["rollback", /it was rolled back/],
  ["rules", /pc-q35-rhel7.6.0 -> pc-q35-rhel9.6.0.*undo.*billing +pc-q35-rhel7.6.0/s],
  ["bootstrap", noHypervisor ? /cannot run this part/ : /masters may now start/i],
  ["workers", /pong/],
])("the demo runs its part %s alone", async ([part, expected]) => {
  const { all, exitCode } = await npmRun("demo", [part]).running;
  expect(all).toMatch(expected);
  expect([headingsIn(all).length, exitCode]).toEqual([2, 0]);
});

test("the demo names its parts when given another", async () => {
  expect(await npmRun("demo", ["wacher"]).running).toMatchObject({
    exitCode: 2,
    all: expect.stringContaining("templates, watcher"),
  });
});

test("the demo says why a part cannot run and runs the next, and --verbose shows Pulumi's output", async () => {
  const env = withBroken("unshare", "Operation not permitted");
  const { all, exitCode } = await npmRun("demo", ["libvirt", "pools", "--verbose"], env).running;
  expect(all).toContain("pulumi:pulumi:Stack");
  expect(all).toMatch(/cannot run this part\. The hypervisor needs .*==== A pool/s);
  expect(all).toContain("Skipped on this machine: libvirt");
  expect(exitCode).toBe(0);
});

test("a failed step of the demo shows what the command said, the log, and how to try again", async () => {
  const { all, exitCode } = await npmRun("demo", ["workers"], withBroken("ansible", "No Python")).running;
  expect(all).toMatch(/\$ ansible .*\n {2}No Python\nThis part failed\. .*exit code 1/);
  expect(all).toMatch(/demo\.log\nTo try again: npm run demo -- workers$/);
  expect(exitCode).toBe(1);
});

const STOPS = {
  SIGTERM: (pid) => process.kill(pid, "SIGTERM"),
  "Ctrl-C": (pid) => process.kill(-pid, "SIGINT"),
};

test.for([
  ["SIGTERM", "templates", "kube-apiserver"],
  ["SIGTERM", "templates", "cmd/dynamic-provider"],
  ["Ctrl-C", "templates", "cmd/dynamic-provider"],
  ["SIGTERM", "libvirt", "guest=lab-cluster-bootstrap"],
])(
  "%s to the demo's part %s leaves nothing behind, while %s runs",
  async ([stop, part, program], { skip }) => {
    skip(part === "libvirt" && noHypervisor !== undefined, noHypervisor);
    const { running, tmp } = npmRun("demo", [part]);
    const started = await until(
      program,
      () => {
        const found = descendants(running.pid);
        return found.some(({ command }) => command.includes(program)) && found;
      },
      400,
    );
    STOPS[stop](running.pid);
    const { all, failed } = await running;
    expect([failed, headingsIn(all)?.length ?? 0]).toEqual([true, program === "kube-apiserver" ? 0 : 1]);
    expect(all).not.toContain("This part failed");
    await expectNothingLeft(tmp, started);
  },
);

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
