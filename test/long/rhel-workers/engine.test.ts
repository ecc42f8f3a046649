// What depends on the engine and its plugins, beyond the one lifecycle in test/e2e/.
import { existsSync, readdirSync, readFileSync, readlinkSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { MACHINES, NAMESPACE } from "../../../components/machine-api/objects.ts";
import { Cluster } from "../../../sandbox/cluster.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { until } from "../../../sandbox/site.ts";
import { killTree } from "../../support/faults.ts";
import { awsOf, clone, playbookClone, source, worker } from "../../support/machine-api/rhel-objects.ts";
import { DESTROY, UP, useAwsCluster } from "../../support/machine-api/rhel-workers.ts";

const world = useAwsCluster();
const JOIN = 'for host in $SHIFTYARD_NEW_HOSTS; do ssh -F "$SHIFTYARD_SSH_CONFIG" "$host" join-cluster; done';

async function upStack(...sets) {
  await world.reset(...sets);
  const stack = await world.stack();
  await stack.project.up();
  return stack;
}

it("runs the join command on each up while a host lacks a Node, and then no more", async () => {
  const { project, configure, groups } = await upStack(worker("a", 2));
  const hosts = groups().new_workers;
  const log = 'echo "$SHIFTYARD_NEW_HOSTS" >>joins';
  await configure({ joinCommand: log });
  expect((await project.up()).output).toContain("some hosts still lack a Node");
  await configure({ joinCommand: `${log}; ansible new_workers -m raw -a join-cluster` });
  await project.up();
  expect(groups()).toEqual({ new_workers: [], workers: hosts });
  await project.up("--expect-no-changes");
  expect(project.read("joins")).toBe(`${hosts.join(" ")}\n`.repeat(2));
});

it("logs in again when a Machine is replaced, and names the hosts on an old AMI", async () => {
  const { project, configure, outputs } = await upStack(worker("a", 2));
  await world.remove((await world.machines())[0], MACHINES);
  await configure({ joinCommand: JOIN });
  expect((await project.up()).output).toContain("takes logins (2 of 2)");
  await configure({ ami: { id: "ami-0810081008100810b" } });
  await project.up();
  const { hosts, outdatedHosts } = await outputs();
  expect(outdatedHosts).toEqual([hosts[0].name, hosts[1].name]);
});

it("changes nothing once the sources are gone, and needs no key for that", async () => {
  const { project } = await upStack(worker("a"));
  await world.ec2.joinAll();
  await world.remove(source("a"));
  renameSync(join(project.dir, "keys"), join(project.dir, "elsewhere"));
  expect((await project.preview("--expect-no-changes")).output).toContain("keys/ops does not exist");
});

it("puts back with --refresh a count or an AMI that was changed on the cluster, and a clone that was deleted", async () => {
  const { project, configure, refused } = await upStack(worker("a"));
  await configure({ replicas: { perSet: 1 } });
  await project.up();
  world.ec2.stalled = true;
  await world.patchSet(clone("a"), { spec: { replicas: 3 } });
  expect(await refused("preview")).toContain("is scaled to 3, rhelWorkers.replicas says 1");
  await project.must("pulumi", "up", "--yes", "--refresh");
  world.ec2.stalled = false;
  expect((await world.set(clone("a"))).spec.replicas).toBe(1);

  const ami = { id: "ami-0c0c0c0c0c0c0c0c0" };
  await world.patchSet(clone("a"), { spec: { template: { spec: { providerSpec: { value: { ami } } } } } });
  expect(await refused("preview")).toContain(`has the AMI ${ami.id} in place of`);

  await world.remove(clone("a"));
  expect(await refused("preview")).toContain("`pulumi up --refresh` makes it again");
  await project.up("--refresh");
  expect(await world.clones()).toEqual([clone("a")]);
});

it("refuses to preview, refresh or destroy against another cluster", async () => {
  const { project, refused } = await upStack(worker("a"));
  const other = await Cluster.start(world.site);
  project.env.KUBECONFIG = other.kubeconfig;
  for (const command of [["preview"], ["refresh", "--yes"], DESTROY]) {
    expect(await refused(...command)).toContain(`this stack belongs to ${world.cluster.server}`);
  }
  await other.halt();
  expect(await project.state()).toContain(`::rhel-${clone("a")}`);
});

it("orphans nothing when a create's reply is lost and the config then drops that clone", async () => {
  await world.reset(worker("a"), worker("b"));
  const [lost, kept] = "ab";
  const proxy = await FaultProxy.start(world.site, world.cluster);
  const stack = await world.stack({}, { cluster: { kubeconfig: proxy.kubeconfig } });
  proxy.decide = ({ method, url }) =>
    method === "PATCH" && url.pathname.endsWith(clone(lost)) ? "lostReply" : undefined;
  await stack.refused(...UP);
  expect(await world.clones()).toContain(clone(lost));
  await stack.configure({ sources: { exclude: [source(lost)] } });
  await stack.project.up();
  await world.expectConverged(stack, [clone(kept)]);
});

it("stops waiting at Ctrl-C, and leaves nothing running", async () => {
  await world.reset(worker("a"));
  world.ec2.outcome = () => "ignored";
  const { project } = await world.stack();
  const up = project.start("pulumi", UP, { detached: true });
  for await (const line of up.iterable({ from: "all" })) {
    if (line.includes("0 of 1 Machines")) process.kill(-up.pid, "SIGINT");
  }
  expect((await up).all).toMatch(/cancel/);
  const isRunning = (pid) =>
    /^\d+$/.test(pid) && existsSync(`/proc/${pid}/cwd`) && readlinkSync(`/proc/${pid}/cwd`) === project.dir;
  await until("the run's processes to end", () => !readdirSync("/proc").some(isRunning));
});

it("carries on from the clones alone after a lost state file, and still guards their Nodes", async () => {
  await world.reset(worker("a", 2));
  await (await world.stack({ tags: { before: "loss" } })).project.up();
  await world.ec2.joinAll();
  await world.remove(source("a"));
  const machines = await world.machines();

  const stack = await world.stack();
  await stack.project.up();
  expect((await stack.outputs()).hosts).toMatchObject(machines.map((machine) => ({ machine, joined: true })));
  const tags = async () => awsOf(await world.set(clone("a"))).tags;
  expect(await tags()).toContainEqual({ name: "before", value: "loss" });
  expect(await stack.project.state()).not.toContain(`::rhel-${clone("a")}`);

  await stack.configure({ reclaim: true });
  await stack.project.up();
  expect(await tags()).toEqual(awsOf(worker("a")).tags);
  expect(await stack.refused(...DESTROY)).toContain("2 joined Nodes");
});

it("never takes an unquoted 8.10 for RHEL 8.1, however the file is rewritten", async () => {
  const { project, refused } = await world.stack({ ami: { rhel: "RELEASE" } });
  const file = "stacks/Pulumi.test.yaml";
  project.write(file, project.read(file).replace('"RELEASE"', "8.10"));
  expect(await refused("preview")).toMatch(/rhelWorkers\.ami\.rhel: .*"8\.10"/);
  await project.must("pulumi", "config", "set", "--path", "rhelWorkers.replicas.total", "2");
  expect(await refused("preview")).toMatch(/rhelWorkers\.ami\.rhel: .*"8\.10"/);
  await project.must("pulumi", "config", "set", "--path", "rhelWorkers.ami.rhel", "8.10");
  const { stdout } = await project.must("pulumi", "config", "--json");
  expect(JSON.parse(stdout)["shiftyard:rhelWorkers"].objectValue.ami.rhel).toBe("8.10");
});

it("names a missing right, and needs no more than the manual lists", async () => {
  await world.reset(worker("a"));
  const { project, refused } = await world.stack();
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
  project.env.KUBECONFIG = await world.cluster.user("novice", { [NAMESPACE]: [sets] });
  expect(await refused("preview")).toContain(
    `may not list machines.machine.openshift.io in namespace ${NAMESPACE}`,
  );

  project.env.KUBECONFIG = await world.cluster.user("operator", {
    [NAMESPACE]: [sets, rule("machine.openshift.io", "machines", "list", "watch")],
    "openshift-ssh-bastion": [rule("", "services", "get", "list", "watch")],
  });
  expect((await project.up()).output).toContain("The cluster's version cannot be read");
  await project.destroy();
  expect(await world.clones()).toEqual([]);
});

it("ends the join command at Ctrl-C, and leaves no kubeconfig on disk", async () => {
  await world.reset(worker("a"));
  const kubeconfig = readFileSync(world.cluster.kubeconfig, "utf8");
  const joinCommand = "echo $$ >joining; exec sleep 600";
  const { project } = await world.stack({ joinCommand, waitForSsh: false }, { cluster: { kubeconfig } });
  const up = project.start("pulumi", UP, { detached: true });
  const pid = await until("the join command", () => Number(project.read("joining")), 400);
  const file = join(project.dir, ".shiftyard/test/rhel/kubeconfig");
  expect(existsSync(file)).toBe(true);
  process.kill(-up.pid, "SIGINT");
  expect((await up).all).toContain("SIGKILL");
  await until("the clean-up", () => !existsSync(file) && !existsSync(`/proc/${pid}/cwd`));
});

it("guards adopted Nodes after a first up that was killed between two sets", async () => {
  await world.reset(playbookClone(worker("a")), playbookClone(worker("b")));
  const machines = await world.untilMachines(2);
  for (const machine of machines) await world.ec2.join(machine);
  const proxy = await FaultProxy.start(world.site, world.cluster);
  const { project, refused } = await world.stack(
    { adopt: true },
    { cluster: { kubeconfig: proxy.kubeconfig } },
  );
  proxy.decide = ({ method, url }) =>
    method === "PATCH" && url.pathname.endsWith(clone("b")) ? "hang" : undefined;
  const up = project.start("pulumi", UP);
  for await (const line of up.iterable({ from: "all" })) {
    if (line.includes(`${clone("a")} created`)) killTree(up.pid);
  }
  proxy.decide = () => undefined;
  await project.must("pulumi", "cancel", "--yes");
  expect(await refused(...DESTROY)).toMatch(/1a-rhel would be deleted with 1 joined Node/);
  expect([await world.clones(), await world.machines()]).toEqual([[clone("a"), clone("b")], machines]);
});
