import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { RHEL_AMI } from "../../../sandbox/machine-api/aws-cluster.ts";
import { clone, source, worker } from "../../support/machine-api/rhel-objects.ts";
import { JOIN, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";
import { sshFolders } from "../../support/ssh-folders.ts";

const world = useAwsCluster();

it("joins its hosts, changes nothing on a new CI runner, and is destroyed", async () => {
  await world.reset(worker("a", 2), worker("b"));
  const { project, outputs, groups } = await world.stack({
    joinCommand: `echo run >>joins; ${JOIN}`,
    deleteJoined: true,
  });
  const sshBefore = sshFolders(project);

  await project.up();
  const { hosts, connections, ...others } = await outputs();
  const machines = await world.machines();
  expect(others).toMatchObject({ ami: RHEL_AMI, machineSets: [clone("a"), clone("b")], outdatedHosts: [] });
  expect(hosts).toMatchObject(machines.map((machine) => ({ machine, joined: true })));
  expect(groups()).toEqual({ new_workers: [], workers: hosts.map((host) => host.name) });
  expect(connections[hosts[0].name].hostKey).toBe(world.ec2.instanceOf(hosts[0].machine).hostKey);
  expect(await project.state()).not.toContain("PRIVATE KEY");
  expect(sshFolders(project)).toEqual(sshBefore);

  const files = ["inventory.yaml", ".shiftyard/test/rhel/ssh_config", ".shiftyard/test/rhel/known_hosts"];
  const lines = () => files.map((file) => project.read(file).split("\n").sort());
  const before = lines();
  for (const path of ["inventory.yaml", ".shiftyard"]) rmSync(join(project.dir, path), { recursive: true });
  await project.up("--refresh", "--expect-no-changes");
  expect([lines(), project.read("joins")]).toEqual([before, "run\n"]);

  await project.destroy();
  await world.untilMachines(0);
  expect((await world.sets()).map((set) => set.metadata.name)).toEqual([source("a"), source("b")]);
});
