// The ways in which a working Node could be lost or misreported. RhelWorkers drives the code that both components share.
import { copyFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { manifestOf } from "../../../components/machine-api/clones/manifest.ts";
import { MACHINES, NAMESPACE, NODES } from "../../../components/machine-api/objects.ts";
import { defineCleanup } from "../../../components/machine-api/resources/cleanup.ts";
import { missedDriftErrors } from "../../../components/machine-api/resources/declare-clones.ts";
import { defineGuard } from "../../../components/machine-api/resources/guard.ts";
import { kubernetesProvider } from "../../../components/platform/pulumi/cluster/kubernetes-provider.ts";
import { cloneSettings } from "../../../components/rhel-workers/plan/clone-settings.ts";
import { RHEL_AMI } from "../../../sandbox/machine-api/aws-cluster.ts";
import { clusterVersion } from "../../../sandbox/machine-api/objects.ts";
import { until } from "../../../sandbox/site.ts";
import { refusal } from "../../support/machine-api/clone-driver.ts";
import { named, useMachineApi } from "../../support/machine-api/cluster.ts";
import { joinedStack, StackDriver } from "../../support/machine-api/rhel-driver.ts";
import { clone, playbookClone, source, worker } from "../../support/machine-api/rhel-objects.ts";
import { hasShared, sharedDocuments } from "../../support/shared.ts";

const world = useMachineApi();
const NEW_AMI = "ami-0810081008100810b";
const ONE = { replicas: { perSet: 1 } };

const newStack = (config) => new StackDriver(world, { waitForSsh: false, ...config });
const patchMachine = (name, patch) => world.cluster.api.patch(MACHINES, named(name), patch);
const patchTemplate = (name, spec) => world.patchSet(name, { spec: { template: { spec } } });

/** Halfway through a rotation: one Ready Node, and one newer host that has not joined. */
async function rotation() {
  const { stack, hosts } = await joinedStack(world, worker("a"));
  await world.nextSecond();
  const both = await stack.up({ replicas: { perSet: 2 } });
  return { stack, old: hosts[0], fresh: both.find(({ joined }) => !joined) };
}

describe("a lower count", () => {
  it("keeps the only Ready Node until the new one is Ready too, with or without the right to read Nodes", async () => {
    const { stack, old, fresh } = await rotation();
    await world.ec2.join(fresh.machine, { ready: false });
    expect(await refusal(stack.up(ONE))).toContain(
      `would remove 1 joined Node (${old.name}) and keep 1 host without a Ready Node`,
    );
    expect(stack.output).toContain(`Node ${fresh.name} of Machine ${fresh.machine} is not Ready`);

    const all = (group) => [{ apiGroups: [group], resources: ["*"], verbs: ["*"] }];
    const rights = { [NAMESPACE]: all("machine.openshift.io"), "openshift-ssh-bastion": all("") };
    const limited = { ...ONE, cluster: { kubeconfig: await world.cluster.user("no-nodes", rights) } };
    const untilReady = (count) =>
      until("the set to count", async () => (await world.set(clone("a"))).status.readyReplicas === count);
    await untilReady(1);
    expect(await refusal(stack.up(limited))).toContain("only 1 of its Nodes are Ready");

    // The set counts again when its Machine's `lastUpdated` changes, and that time is cut to the second.
    await world.nextSecond();
    await world.ec2.join(fresh.machine);
    await untilReady(2);
    expect(await stack.up(limited)).toMatchObject([{ machine: fresh.machine, joined: true }]);
  });

  it("counts only a delete mark that the cluster's controller obeys", async () => {
    const { stack, old, fresh } = await rotation();
    const mark = (key, value) =>
      patchMachine(fresh.machine, { metadata: { annotations: { [`machine.openshift.io/${key}`]: value } } });
    await mark("delete-machine", "");
    expect(await refusal(stack.up(ONE))).toContain(
      `${fresh.machine} machine.openshift.io/delete-machine=true`,
    );

    await mark("delete-machine", "true");
    await stack.preview(ONE);
    await world.cluster.apply(clusterVersion("4.11.59"));
    expect(await refusal(stack.up(ONE))).toContain("machine.openshift.io/cluster-api-delete-machine=true");

    await mark("delete-machine", null);
    await mark("cluster-api-delete-machine", "true");
    expect(await stack.up(ONE)).toMatchObject([{ machine: old.machine, joined: true }]);
  });
});

describe("destroy", () => {
  it("guards the Nodes of adopted sets after a first `up` that was killed halfway", async () => {
    await world.reset(playbookClone(worker("a")), playbookClone(worker("b")));
    const machines = await world.untilMachines(2);
    for (const machine of machines) await world.ec2.join(machine);
    const stack = newStack({ adopt: true });
    stack.killAfter = 1;
    await stack.up();
    expect(await refusal(stack.destroy())).toMatch(/1a-rhel would be deleted with 1 joined Node/);
    expect(await world.machines()).toEqual(machines);

    stack.killAfter = 1;
    await stack.up({ deleteJoined: true });
    await stack.destroy();
    expect([await world.clones(), await world.machines()]).toEqual([[clone("b")], [machines[1]]]);
  });

  it("gets no Kubernetes provider for another cluster than the remembered one, even if the memory was not checked", async () => {
    const remembered = { server: "https://api.prod.example.com:6443", uid: "prod" };
    const provider = kubernetesProvider(undefined, { kubeconfig: world.cluster.kubeconfig }, remembered);
    expect(await refusal(provider)).toContain(`this stack belongs to ${remembered.server}`);
  });
});

describe("up --replace of the guard", () => {
  it("passes with joined Nodes, unless the new guard would let a clone go", async () => {
    const { stack } = await joinedStack(world, worker("a"));
    const old = stack.state.guard;
    const replace = async (changes, stored = {}) => {
      const provider = defineGuard("rhelWorkers");
      await provider.check({}, { ...old, retired: [], ...changes });
      await provider.delete("old", { ...old, ...stored });
    };
    await replace({});
    const forgetful = { sets: {}, inherited: [clone("a")] };
    expect(await refusal(replace(forgetful, { deleteJoined: true }))).toContain("has lost its record");
    expect(await refusal(replace({ stack: "shiftyard/test/other" }))).toContain("with 1 joined Node");
  });
});

describe("up --replace of the cleanup", () => {
  it("deletes no clone, even with deleteJoined, while a component that has left the program loses its own", async () => {
    const { stack } = await joinedStack(world, worker("a"));
    await stack.up({ deleteJoined: true });
    const old = stack.state.cleanup;
    const runDeclaring = async (declared) => {
      const provider = defineCleanup("rhelWorkers", stack.print);
      await provider.check({}, { ...declared, labelled: [] });
      await provider.delete("old", old);
      return world.clones();
    };
    expect(await runDeclaring(old)).toEqual([clone("a")]);
    expect(await runDeclaring({ ...old, stack: "shiftyard/test/other" })).toEqual([]);
  });
});

describe("a new stack under the old name of a renamed one", () => {
  it("cannot change its clones, resize them or delete them", async () => {
    const { stack: renamed } = await joinedStack(world, worker("a", 2), worker("b"));
    renamed.owner = "shiftyard/renamed/rhel";
    const machines = await world.machines();
    const stack = newStack();
    const expectRefused = async () => {
      for (const [config, change] of [
        [{ ami: { id: NEW_AMI } }, `change the AMI of ${clone("a")}`],
        [ONE, `shrink ${clone("a")}`],
        [{ replicas: { perSet: 2 } }, `grow ${clone("b")}`],
        [{ sources: { exclude: [source("b")] } }, `delete ${clone("b")}`],
        [{ deleteJoined: true }, "let their Nodes be deleted"],
      ]) {
        expect(await refusal(stack.up(config))).toContain(`This run would ${change}`);
      }
    };
    await expectRefused();
    // With the same config it cannot be told from a stack that lost its state, and a run does not make them its own.
    const before = (await world.set(clone("a"))).spec;
    await stack.up({ nodeLabels: { tier: "app" } });
    expect(stack.output).toMatch(/left as they are.* set rhelWorkers.reclaim to true/);
    expect((await world.set(clone("a"))).spec).toEqual(before);
    await expectRefused();
    expect((await renamed.up()).map((host) => host.machine)).toEqual(machines);
  });

  it("leaves the clones at destroy, unless it has reclaimed them", async () => {
    await world.reset(worker("a"));
    await newStack().up();
    const [stranger, heir] = [newStack(), newStack()];
    await stranger.up();
    await stranger.destroy();
    expect(stranger.output).toContain(`These MachineSets stay, as they existed before`);
    expect(await world.clones()).toEqual([clone("a")]);

    await heir.up({ reclaim: true });
    await heir.up({ ami: { id: NEW_AMI } });
    await heir.destroy();
    expect(await world.clones()).toEqual([]);
  });

  it("is what a stack takes itself for once its memory is replaced, which deletes no clone", async () => {
    await world.reset(worker("a"));
    const stack = newStack({ replicas: { perSet: 0 } });
    await stack.up();
    stack.state.memory = {};
    expect(await refusal(stack.up())).toContain("has lost its record of that. Set rhelWorkers.reclaim");
    await stack.up({ reclaim: true });
    expect(Object.keys(stack.state.guard.sets)).toEqual([clone("a")]);
  });
});

describe("the plan", () => {
  it("does not count a deleted Node as joined", async () => {
    const { stack, hosts } = await joinedStack(world, worker("a"));
    const [{ name }] = hosts;
    await world.cluster.api.delete(NODES, { name });
    await stack.up();
    expect(stack.output).toContain(`Node ${name} was deleted`);
    expect(stack.groups()).toEqual({ new_workers: [name], workers: [] });
  });

  it("shows the instance type, and an AMI that was rewritten", async () => {
    await world.reset(worker("a"));
    const stack = newStack({ replicas: { perSet: 0 } });
    await stack.up();
    expect(stack.output).toMatch(/0 Machines, m6i.xlarge,\s+cloned from/);
    await patchTemplate(clone("a"), { providerSpec: { value: { ami: { id: NEW_AMI } } } });
    const { spec, plan } = await stack.preview();
    expect(stack.output).toMatch(
      new RegExp(`~ ${clone("a")}  0 Machines, m6i.xlarge,\\s+${NEW_AMI} -> ${RHEL_AMI}`),
    );

    const [planned] = plan.clones;
    const manifest = manifestOf(planned, cloneSettings(spec, plan.owner, spec.ami, spec.keyName));
    const errorsAt = (generation) => missedDriftErrors(planned, manifest, "replicas", generation);
    expect(errorsAt(planned.live.metadata.generation)).toEqual([expect.stringContaining("up --refresh")]);
    await stack.up();
    expect(errorsAt((await world.set(clone("a"))).metadata.generation)).toEqual([]);
  });

  it.skipIf(!hasShared)(
    "skips a `marketType: Spot` set but keeps its clone, and warns of a GPU set and of a reservation",
    async () => {
      const [spot, gpu, reserved] = ["market-type", "gpu", "capacity-reservation"].map(
        (name) => sharedDocuments(`cases/machineset-${name}.json`)[0],
      );
      // The Machine controller never finalizes a Machine without the cluster's label, which this one lacks.
      reserved.spec.replicas = 0;
      await world.reset(spot, gpu, reserved);
      const stack = newStack({ replicas: { perSet: 0 } });
      await stack.up({ sources: { names: [reserved.metadata.name] }, replicas: {} });
      expect(stack.output).toContain("inherits the capacity reservation cr-0123456789abcdef0");
      await stack.preview();
      expect(stack.output).toMatch(/spot-us-east-1c +skipped: it is spot/);
      expect(stack.output).toMatch(/gpu-us-east-1b is a GPU set.* would run p4d\.24xlarge/);

      await stack.up({ sources: { selector: "!shiftyard/owner" } });
      await stack.up();
      expect(stack.output).not.toContain("GPU set");
      expect(await world.clones()).toContain(`${spot.metadata.name}-rhel`);
    },
  );

  it("warns of a kubeconfig path with a space, and of the tag Name", async () => {
    await world.reset(worker("a"));
    const stack = newStack();
    const kubeconfig = stack.path("my kubeconfig");
    copyFileSync(world.cluster.kubeconfig, kubeconfig);
    await stack.preview({ cluster: { kubeconfig }, tags: { Name: "web" } });
    expect(stack.output).toContain(`path with a space, as "${kubeconfig}" has`);
    expect(stack.output).toContain("rhelWorkers.tags.Name: the Machine API ignores this tag");
  });
});
