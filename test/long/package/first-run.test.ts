// The README's first two commands, run as they are written, in an empty folder on a machine without Pulumi.
import { copyFileSync, mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import { startCluster, templateWithVms } from "../../support/automation.ts";
import { blocks } from "../../support/docs.ts";
import { pack } from "../../support/package.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const MINUTES = 60_000;
let packed, home, PATH;

beforeAll(async () => {
  const cluster = await startCluster(site);
  await templateWithVms(cluster, "openshift/linux-server", "team-a/web-1");
  home = site.folder("home");
  mkdirSync(join(home, ".kube"));
  copyFileSync(cluster.kubeconfig, join(home, ".kube/config"));
  const bin = site.folder("bin");
  for (const tool of ["node", "npm"])
    symlinkSync(realpathSync((await execa("sh", ["-c", `command -v ${tool}`])).stdout), join(bin, tool));
  PATH = [bin, "/usr/bin", "/bin"].join(delimiter);
  packed = await pack(site);
}, 15 * MINUTES);

test.each([
  ["a tarball", () => packed.tarball],
  ["a git URL", () => `git+${pathToFileURL(packed.source)}`],
])(
  "from %s, one install and one run lead from a kubeconfig to the status of its VMs",
  async (_, spec) => {
    const [install, run, ...more] = blocks("README.md", "sh")[0].trim().split("\n");
    expect(more).toEqual([]);
    const cwd = site.folder("empty");
    const sh = (line, env) => execa("sh", ["-c", line], { cwd, env, extendEnv: false });
    await sh("! command -v pulumi", { PATH });
    // npm's settings and cache stay the user's own.
    const npm = {
      ...process.env,
      NODE_OPTIONS: "",
      npm_config_prefer_offline: "true",
      npm_config_audit: "false",
    };
    await sh(install.replace("TARBALL_OR_GIT_URL", '"$SPEC"'), { ...npm, PATH, SPEC: spec() });
    const { stdout, stderr } = await sh(run, { PATH, HOME: home });
    expect(stdout).toMatch(/^team-a\/web-1 +openshift\/linux-server +current/m);
    expect(stdout).toContain("shiftyard:templatePropagation:\n    namespaces: [openshift]");
    expect(stderr).toBe("");
  },
  20 * MINUTES,
);
