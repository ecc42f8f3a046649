import { describe, expect, it } from "vitest";
import { MACHINES } from "../../../components/machine-api/objects.ts";
import { SERVICES } from "../../../components/rhel-workers/hosts/bastion.ts";
import { FaultProxy } from "../../../sandbox/fault-proxy.ts";
import { publishBastion } from "../../../sandbox/machine-api/aws-cluster.ts";
import { until } from "../../../sandbox/site.ts";
import { generateKey } from "../../../sandbox/sshd.ts";
import { seededRandom, SEEDS } from "../../support/faults.ts";
import { refusal } from "../../support/machine-api/clone-driver.ts";
import { named, useMachineApi } from "../../support/machine-api/cluster.ts";
import { StackDriver } from "../../support/machine-api/rhel-driver.ts";
import { clone, worker } from "../../support/machine-api/rhel-objects.ts";

const world = useMachineApi();
const BRIEFLY = 0.05;

it("ends the wait at once for a failed Machine, and finishes once the cause is fixed", async () => {
  await world.reset(worker("a"));
  const stack = new StackDriver(world);
  expect(await refusal(stack.up({ keyName: "typo" }))).toMatch(
    /Machine \S+ failed: .*The key pair 'typo' does not exist/,
  );
  expect(await refusal(stack.up())).toContain("oc delete");
  await world.remove((await world.machines())[0], MACHINES);
  await stack.up();
  expect(stack.groups().new_workers).toHaveLength(1);
});

it("says at a timeout what each Machine waited for, and picks up from there", async () => {
  await world.reset(worker("a"), worker("b"));
  world.ec2.stalled = true;
  await world.cluster.apply({
    apiVersion: "v1",
    kind: "Event",
    metadata: named("refused"),
    involvedObject: { kind: "MachineSet", ...named(clone("a")) },
    type: "Warning",
    message: "exceeded quota",
  });
  const stack = new StackDriver(world);
  const timeOut = () => refusal(stack.up({ timeouts: { machinesMinutes: BRIEFLY } }));
  expect(await timeOut()).toMatch(
    /with 0 of 2 Machines ready.\s+\S+1a-rhel: 0 of 1\s+.*\s+its last warning: exceeded quota/,
  );

  world.ec2.outcome = ({ metadata }) =>
    metadata.name.startsWith(clone("a")) ? "ignored" : { stuck: "InsufficientInstanceCapacity" };
  world.ec2.stalled = false;
  const machines = await world.untilMachines(2);
  await until(
    "a launch to be refused",
    async () => (await world.cluster.api.get(MACHINES, named(machines[1]))).status.providerStatus,
  );
  const message = await timeOut();
  expect(message).toContain(`${machines[0]} has no phase yet`);
  expect(message).toContain(`${machines[1]} is Provisioning: InsufficientInstanceCapacity`);

  world.ec2.outcome = () => "boots";
  expect((await stack.up()).map((host) => host.machine)).toEqual(machines);
});

it("waits for a bastion that gets only an IP, and says so at a timeout", async () => {
  await world.reset(worker("a"));
  await world.remove("ssh-bastion", SERVICES, "openshift-ssh-bastion");
  await publishBastion(world.cluster, "test-ssh-bastion", world.bastionPort);
  const stack = new StackDriver(world);
  expect(await refusal(stack.up({ timeouts: { machinesMinutes: 0.01 } }))).toContain(
    "The load balancer of test-ssh-bastion/ssh-bastion has no address",
  );
  const up = stack.up();
  await until("the Machine's address", () => stack.output.includes("1 of 1 Machines"));
  await publishBastion(world.cluster, "test-ssh-bastion", world.bastionPort, { ip: "127.0.0.1" });
  await up;
  expect(stack.output).toContain("takes logins (1 of 1)");
});

it("tells a refused bastion key from a host that stays silent", async () => {
  await world.reset(worker("a"));
  const stack = new StackDriver(world);
  const identityFile = stack.path("other");
  await generateKey(identityFile);
  expect(await refusal(stack.up({ bastion: { identityFile } }))).toContain(
    "The bastion refuses the login as core",
  );
  await world.ec2.instanceOf((await world.machines())[0]).stop();
  expect(await refusal(stack.up({ timeouts: { sshMinutes: BRIEFLY } }))).toMatch(
    /ec2\.internal: no login within 0\.05 min.*security groups/,
  );
});

describe.each(SEEDS)("seed %i", (seed) => {
  it("rides out refusals, resets, hangs and an outage while it waits", async () => {
    const random = seededRandom(seed);
    const faults = [429, 500, 503, 410, "reset", "hang"];
    await world.reset(worker("a", 2), worker("b"));
    world.ec2.outcome = () => ({ stuck: "no capacity yet" });
    const proxy = await FaultProxy.start(world.site, world.cluster);
    const stack = new StackDriver(world, {
      cluster: { kubeconfig: proxy.kubeconfig, requestTimeoutSeconds: 3 },
    });
    const isWatch = ({ url }) => url.searchParams.has("watch");
    // Writes are the plugin's job. No read is broken twice running, since a fault that lasts is rightly an error.
    const broken = new Set();
    proxy.decide = (request) => {
      if (request.method !== "GET" || broken.delete(request.url.pathname) || random() < 0.5) return undefined;
      broken.add(request.url.pathname);
      const fault = faults[Math.floor(random() * faults.length)];
      return fault === 410 && !isWatch(request) ? 503 : fault;
    };
    const up = stack.up();
    await Promise.race([up, until("the wait to begin", () => proxy.requests.some(isWatch), 300)]);

    const flaky = proxy.decide;
    proxy.decide = () => "reset";
    proxy.dropConnections();
    world.ec2.outcome = () => "boots";
    const requests = proxy.requests.length;
    await until("requests to fail in the outage", () => proxy.requests.length >= requests + 4);
    proxy.decide = flaky;
    expect((await up).map((host) => host.machine)).toEqual(await world.machines());
    expect(await world.clones()).toEqual([clone("a"), clone("b")]);
  });
});

it("follows the replacement of a Machine that is deleted during the wait for SSH", async () => {
  await world.reset(worker("a"));
  const stack = new StackDriver(world);
  const [{ machine }] = await stack.up({ waitForSsh: false });
  await world.ec2.instanceOf(machine).stop();
  const run = stack.up();
  await until("the wait for SSH", () => stack.output.includes("waiting for"));
  await world.remove(machine, MACHINES);
  const [host] = await run;
  expect(host.machine).not.toBe(machine);
  expect(stack.output).toContain(`${host.name} takes logins`);
  expect(stack.groups().new_workers).toEqual([host.name]);
});
