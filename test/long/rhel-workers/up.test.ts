// Hosts are made, replaced, rotated and taken over, in this process.
import { rmSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { MACHINES } from "../../../components/machine-api/objects.ts";
import { KEY_PAIR, RHEL_AMI } from "../../../sandbox/machine-api/aws-cluster.ts";
import { useMachineApi } from "../../support/machine-api/cluster.ts";
import { joinedStack, StackDriver } from "../../support/machine-api/rhel-driver.ts";
import { awsOf, clone, source, worker } from "../../support/machine-api/rhel-objects.ts";

const world = useMachineApi();
const JOIN = 'for host in $SHIFTYARD_NEW_HOSTS; do ssh -F "$SHIFTYARD_SSH_CONFIG" "$host" join-cluster; done';
const NEW_AMI = "ami-0810081008100810b";

describe("up", () => {
  it("waits for the Machines, logs in to each through the bastion, and hands them over", async () => {
    await world.reset(worker("a", 2), worker("b"));
    const stack = new StackDriver(world);
    const hosts = await stack.up();
    expect(stack.output).toMatch(/[0-2] of 3 Machines have an address[^]*takes logins \(3 of 3\)/);
    expect(awsOf(await world.set(clone("a")))).toMatchObject({ ami: { id: RHEL_AMI }, keyName: KEY_PAIR });
    expect(hosts.map((host) => host.machine)).toEqual(await world.machines());
    expect(stack.groups()).toEqual({ new_workers: hosts.map((host) => host.name), workers: [] });
  });

  it("follows a replaced Machine, and keeps a count that was set by hand", async () => {
    const { stack } = await joinedStack(world, worker("a", 2), worker("b"));
    const lost = (await world.machines()).at(-1);
    await world.remove(lost, MACHINES);
    await world.patchSet(clone("a"), { spec: { replicas: 1 } });
    await world.patchSet(source("b"), { spec: { replicas: 4 } });
    const machines = (await stack.up({ tags: { team: "a" } })).map((host) => host.machine);
    expect(machines).toEqual(await world.untilMachines(2));
    expect(machines).not.toContain(lost);
  });

  it("changes nothing once the sources are gone, and needs no key for that", async () => {
    const { stack } = await joinedStack(world, worker("a"));
    const { generation } = (await world.set(clone("a"))).metadata;
    await world.remove(source("a"));
    rmSync(stack.path("key"));
    await stack.preview({ waitForSsh: true });
    expect(stack.output).toMatch(/key does not exist.*This run does not need the key/);
    await stack.up();
    expect((await world.set(clone("a"))).metadata.generation).toBe(generation);
  });

  it("rotates hosts onto a new AMI by scaling up, joining and scaling down", async () => {
    const { stack } = await joinedStack(world, worker("a"), worker("b"));
    const ami = { id: NEW_AMI };
    await world.nextSecond();
    const both = await stack.up({ ami, replicas: { total: 4 }, joinCommand: JOIN });
    const old = both.filter((host) => host.ami === RHEL_AMI).map((host) => host.name);
    expect(stack.output).toContain(`Not on ${NEW_AMI}: ${old[0]}, ${old[1]}.`);
    expect(stack.groups().workers).toHaveLength(4);
    expect(await stack.up({ ami, replicas: { total: 2 } })).toMatchObject(
      Array(2).fill({ ami: NEW_AMI, joined: true }),
    );
  });
});
