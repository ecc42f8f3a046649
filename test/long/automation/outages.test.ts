// What `apply` says when a cluster is down, a lock is left, or its time is up.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, it } from "vitest";
import { sampleTemplate } from "../../../sandbox/kubevirt/samples.ts";
import { Project } from "../../../sandbox/project.ts";
import { ensureKubernetesPlugin } from "../../../toolchain/pulumi.ts";
import { locksOf, startCluster } from "../../support/automation.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
beforeAll(() => ensureKubernetesPlugin());

it("names a lock's holder, stops at its timeout, and names a server that does not answer", async () => {
  const cluster = await startCluster(site);
  await cluster.namespace("openshift");
  const project = new Project(site, cluster.env);
  // With `files`, the stack has objects that the Kubernetes plugin refreshes.
  const files = [project.write("web.json", JSON.stringify(sampleTemplate()))];
  await project.configure({ templatePropagation: { files } });
  const apply = (...flags) => project.run("shiftyard", "apply", "-s", "test", ...flags);

  const stopped = await apply("--timeout", "1s");
  expect([stopped.code, locksOf(project)]).toEqual([1, []]);
  expect(stopped.output).toMatch(/--timeout is up[^]*Stopped before/);

  const locks = join(
    fileURLToPath(project.env.PULUMI_BACKEND_URL),
    ".pulumi/locks/organization/shiftyard/test",
  );
  const timestamp = new Date(Date.now() - 3 * 3_600_000);
  mkdirSync(locks, { recursive: true });
  writeFileSync(
    join(locks, "left.json"),
    JSON.stringify({ pid: 7, username: "ci", hostname: "runner", timestamp }),
  );
  const locked = await apply();
  expect(locked.stdout).toContain("The stack was locked by ci@runner (pid 7), 3 hours ago.");
  await project.must("sh", "-c", /pulumi cancel.*/.exec(locked.stdout)[0]);
  await project.up();

  await cluster.halt();
  const down = await apply().finally(() => cluster.resume());
  expect(down.stdout).toContain(`Cannot reach the cluster at ${cluster.server} (`);
  expect([down.code, down.output]).toEqual([1, expect.not.stringContaining("DELETE_UNREACHABLE")]);
});
