import { copyFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { MACHINES, NAMESPACE } from "../../../components/machine-api/objects.ts";
import { SERVICES } from "../../../components/rhel-workers/hosts/bastion.ts";
import { KEY_PAIR, RHEL_AMI } from "../../../sandbox/machine-api/aws-cluster.ts";
import { clusterVersion, sampleSet } from "../../../sandbox/machine-api/objects.ts";
import { borrowCluster } from "../../support/cluster.ts";
import { refusal } from "../../support/machine-api/clone-driver.ts";
import { named, useMachineApi } from "../../support/machine-api/cluster.ts";
import { StackDriver } from "../../support/machine-api/rhel-driver.ts";
import { awsOf, clone, playbookClone, source, worker } from "../../support/machine-api/rhel-objects.ts";

const world = useMachineApi();
const JOIN = 'for host in $SHIFTYARD_NEW_HOSTS; do ssh -F "$SHIFTYARD_SSH_CONFIG" "$host" join-cluster; done';
const NEW_AMI = "ami-0810081008100810b";

/** A stack on these sets, whose hosts have all become Nodes. */
async function joinedStack(...sets) {
  await world.reset(...sets);
  const stack = new StackDriver(world, { waitForSsh: false });
  await stack.up();
  await world.ec2.joinAll();
  return stack;
}

describe("preview", () => {
  it("shows the clones and what it skips, and writes nothing", async () => {
    await world.reset(sampleSet("a", 2), sampleSet("b", 1), sampleSet("c", 0), sampleSet("a", 1, "infra"));
    const stack = new StackDriver(world);
    await stack.preview();
    expect(stack.output).toContain(`${world.cluster.server}: 2 RHEL MachineSets, 3 Machines`);
    expect(stack.output).toMatch(/infra-us-east-1a +skipped: its role is infra/);
    expect(stack.output).toMatch(/worker-us-east-1c +skipped: it is empty/);
    expect([await world.clones(), readdirSync(stack.dir)]).toEqual([[], ["key"]]);
  });

  it("reports every error at once", async () => {
    await world.reset(worker("a"));
    await world.remove("ssh-bastion", SERVICES, "openshift-ssh-bastion");
    const healthCheck = {
      apiVersion: MACHINES.apiVersion,
      kind: "MachineHealthCheck",
      metadata: named("all"),
      spec: {},
    };
    await world.cluster.apply(clusterVersion("4.19.2"), healthCheck);
    const stack = new StackDriver(world);
    writeFileSync(stack.path("notes"), "not a key", { mode: 0o600 });
    const keys = { identityFile: stack.path("notes"), bastion: { identityFile: stack.path("absent") } };
    const message = await refusal(stack.preview({ ami: { rhel: "9.4" }, userDataSecret: "init", ...keys }));
    for (const error of [
      "no Service ssh-bastion",
      "OpenShift 4.19.2",
      "RHEL 9.4",
      "no Secret init",
      "notes is not a key",
      "absent does not exist",
    ]) {
      expect(message).toContain(error);
    }
    expect(stack.output).toContain("MachineHealthCheck all deletes");
  });

  it("names a missing right, and needs no more than the manual lists", async () => {
    await world.reset(worker("a"));
    const rule = (group, resource, ...verbs) => ({ apiGroups: [group], resources: [resource], verbs });
    const sets = rule(
      "machine.openshift.io",
      "machinesets",
      "get",
      "list",
      "watch",
      "create",
      "patch",
      "delete",
    );
    const stackOf = async (user, rights) =>
      new StackDriver(world, { cluster: { kubeconfig: await world.cluster.user(user, rights) } });
    const novice = await stackOf("novice", { [NAMESPACE]: [sets] });
    expect(await refusal(novice.preview())).toContain(
      `may not list machines.machine.openshift.io in namespace ${NAMESPACE}`,
    );

    const operator = await stackOf("operator", {
      [NAMESPACE]: [sets, rule("machine.openshift.io", "machines", "list", "watch")],
      "openshift-ssh-bastion": [rule("", "services", "get", "list", "watch")],
    });
    await operator.up();
    expect(operator.output).toContain("The cluster's version cannot be read");
    await operator.destroy();
    expect(await world.clones()).toEqual([]);
  });
});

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
    const stack = await joinedStack(worker("a", 2), worker("b"));
    const lost = (await world.machines()).at(-1);
    await world.remove(lost, MACHINES);
    await world.patchSet(clone("a"), { spec: { replicas: 1 } });
    await world.patchSet(source("b"), { spec: { replicas: 4 } });
    const machines = (await stack.up({ tags: { team: "a" } })).map((host) => host.machine);
    expect(machines).toEqual(await world.untilMachines(2));
    expect(machines).not.toContain(lost);
  });

  it("changes nothing once the sources are gone, and needs no key for that", async () => {
    const stack = await joinedStack(worker("a"));
    const { generation } = (await world.set(clone("a"))).metadata;
    await world.remove(source("a"));
    rmSync(stack.path("key"));
    await stack.preview({ waitForSsh: true });
    expect(stack.output).toMatch(/key does not exist.*This run does not need the key/);
    await stack.up();
    expect((await world.set(clone("a"))).metadata.generation).toBe(generation);
  });

  it("rotates hosts onto a new AMI by scaling up, joining and scaling down", async () => {
    const stack = await joinedStack(worker("a"), worker("b"));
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

  it("takes over the playbook's clone with its hosts, but only with adopt", async () => {
    await world.reset(worker("a"), playbookClone(worker("a", 2)));
    const [machines, { metadata }] = [await world.untilMachines(2), await world.set(clone("a"))];
    const stack = new StackDriver(world, { waitForSsh: false });
    expect(await refusal(stack.preview())).toContain(`${clone("a")} exists and is not this stack's`);
    await stack.up({ adopt: true });
    expect((await stack.up()).map((host) => host.machine)).toEqual(machines);
    expect((await world.set(clone("a"))).metadata.uid).toBe(metadata.uid);
  });
});

describe("the Node guard", () => {
  it("refuses to delete joined Nodes, by config or by destroy, until deleteJoined allows it", async () => {
    const stack = await joinedStack(worker("a"), worker("b"));
    const machines = await world.machines();
    const sources = { exclude: [source("b")] };
    const guarded = /us-east-1b-rhel would be deleted with 1 joined Node.*rhelWorkers\.deleteJoined/;
    expect(await refusal(stack.preview({ sources }))).toMatch(guarded);
    expect(await refusal(stack.destroy())).toMatch(guarded);
    expect(await world.machines()).toEqual(machines);

    await stack.up({ sources, deleteJoined: true });
    expect([await world.clones(), stack.groups().workers.length]).toEqual([[clone("a")], 1]);
    await stack.destroy();
    expect(await world.clones()).toEqual([]);
  });

  it("never deletes a clone that it fails to find by its label, and says when one is gone", async () => {
    const stack = await joinedStack(worker("a"), worker("b"));
    const { labels } = (await world.set(clone("b"))).metadata;
    await world.remove(source("b"));
    await world.patchSet(clone("b"), { metadata: { labels: { "shiftyard/owner": null } } });
    expect(await refusal(stack.up())).toContain(`shiftyard/owner=${labels["shiftyard/owner"]}`);
    expect(await world.clones()).toEqual([clone("a"), clone("b")]);
    await world.remove(clone("a"));
    expect(await refusal(stack.preview())).toContain("`pulumi up --refresh` makes it again");
  });

  it("carries on from the clones alone after a lost state file, and still guards their Nodes", async () => {
    await (await joinedStack(worker("a", 2))).up({ tags: { before: "loss" } });
    await world.remove(source("a"));
    const machines = await world.machines();
    const stack = new StackDriver(world, { waitForSsh: false });
    expect(await stack.up()).toMatchObject(machines.map((machine) => ({ machine, joined: true })));
    await stack.up({ reclaim: true });
    expect(awsOf(await world.set(clone("a"))).tags).toEqual(awsOf(worker("a")).tags);
    expect(await refusal(stack.destroy())).toContain("2 joined Nodes");
  });

  it("deletes a retired clone that the state does not hold", async () => {
    await world.reset(worker("a"), worker("b"));
    await new StackDriver(world).up({ waitForSsh: false });
    await new StackDriver(world).up({
      waitForSsh: false,
      reclaim: true,
      sources: { exclude: [source("a")] },
    });
    expect(await world.clones()).toEqual([clone("b")]);
  });

  it("refuses to preview, refresh or destroy against another cluster", async () => {
    await world.reset(worker("a"));
    const kubeconfig = join(world.site.folder("login"), "kubeconfig");
    copyFileSync(world.cluster.kubeconfig, kubeconfig);
    const stack = new StackDriver(world, { cluster: { kubeconfig }, waitForSsh: false });
    await stack.up();
    const other = await borrowCluster(world.site);
    copyFileSync(other.kubeconfig, kubeconfig);
    for (const command of ["preview", "refresh", "destroy"]) {
      expect(await refusal(stack[command]())).toContain(`this stack belongs to ${world.cluster.server}`);
    }
    expect(await world.clones()).toEqual([clone("a")]);
  });
});
