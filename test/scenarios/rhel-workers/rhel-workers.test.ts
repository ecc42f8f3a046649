import { copyFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { MACHINES, NAMESPACE } from "../../../components/machine-api/objects.ts";
import { SERVICES } from "../../../components/rhel-workers/hosts/bastion.ts";
import { clusterVersion, sampleSet } from "../../../sandbox/machine-api/objects.ts";
import { borrowCluster } from "../../support/cluster.ts";
import { refusal } from "../../support/machine-api/clone-driver.ts";
import { named, useMachineApi } from "../../support/machine-api/cluster.ts";
import { joinedStack, StackDriver } from "../../support/machine-api/rhel-driver.ts";
import { awsOf, clone, playbookClone, source, worker } from "../../support/machine-api/rhel-objects.ts";

const world = useMachineApi();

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
    const { stack } = await joinedStack(world, worker("a"), worker("b"));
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
    const { stack } = await joinedStack(world, worker("a"), worker("b"));
    const { labels } = (await world.set(clone("b"))).metadata;
    await world.remove(source("b"));
    await world.patchSet(clone("b"), { metadata: { labels: { "shiftyard/owner": null } } });
    expect(await refusal(stack.up())).toContain(`shiftyard/owner=${labels["shiftyard/owner"]}`);
    expect(await world.clones()).toEqual([clone("a"), clone("b")]);
    await world.remove(clone("a"));
    expect(await refusal(stack.preview())).toContain("`pulumi up --refresh` makes it again");
  });

  it("carries on from the clones alone after a lost state file, and still guards their Nodes", async () => {
    await (await joinedStack(world, worker("a", 2))).stack.up({ tags: { before: "loss" } });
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
