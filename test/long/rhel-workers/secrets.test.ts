import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { worker } from "../../support/machine-api/rhel-objects.ts";
import { JOIN, UP, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();

it("shows no secret in any output, state or file that it leaves", async () => {
  await world.reset(worker("a"));
  const { project, refused, groups } = await world.stack();
  const secret = (path, value) =>
    project.must("pulumi", "config", "set", "--secret", "--path", path, "--", value);
  const scaleUp = `test -s .shiftyard/test/rhel/kubeconfig && ${JOIN}`;
  await secret("cluster.kubeconfig", readFileSync(world.cluster.kubeconfig, "utf8"));
  await secret("rhelWorkers.tags.licence", "MARKER-tag");
  await secret("rhelWorkers.joinCommand", "TOKEN=MARKER-join false");
  const seen = [await refused(...UP, "--diff")];
  expect(seen[0]).toContain("joinCommand ended with status 1");
  await secret("rhelWorkers.joinCommand", `TOKEN=MARKER-join; ${scaleUp}`);
  seen.push(
    (await project.up("--diff", "--refresh")).output,
    await project.state(),
    project.read("inventory.yaml"),
  );
  expect(groups().workers).toHaveLength(1);

  const work = join(project.dir, ".shiftyard/test/rhel");
  expect(existsSync(join(work, "kubeconfig"))).toBe(false);
  seen.push(...readdirSync(work).map((name) => readFileSync(join(work, name), "utf8")));
  const keyLine = readFileSync(world.keyFile, "utf8").split("\n")[3];
  for (const marker of ["MARKER", world.cluster.adminToken, keyLine])
    expect(seen.join()).not.toContain(marker);
});
