// RhelWorkers without the engine: its Pulumi-free steps, providers and probes, in the order of resources/declare.ts.
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { manifestOf } from "../../components/machine-api/manifest.ts";
import { MACHINE_SETS } from "../../components/machine-api/objects.ts";
import { failOn, describeError } from "../../components/platform/errors.ts";
import { failOnErrors } from "../../components/platform/findings.ts";
import { KubeApi } from "../../components/platform/kube/api.ts";
import { identify } from "../../components/platform/kube/cluster-identity.ts";
import { pathOf } from "../../components/platform/kube/objects.ts";
import { KubeTransport } from "../../components/platform/kube/transport.ts";
import { joinProbeInput, writeFiles } from "../../components/rhel-workers/ansible/files.ts";
import { runJoinCommand } from "../../components/rhel-workers/ansible/join-probe.ts";
import { resolveConfig } from "../../components/rhel-workers/config/resolve.ts";
import { sshProbeInput } from "../../components/rhel-workers/hosts/ssh-input.ts";
import { logInToHosts } from "../../components/rhel-workers/hosts/ssh-probe.ts";
import { waitForHosts } from "../../components/rhel-workers/hosts/wait.ts";
import { cloneSettings } from "../../components/rhel-workers/plan/clone-settings.ts";
import { readCurrentState } from "../../components/rhel-workers/plan/current-state.ts";
import { describeHosts, describePlan } from "../../components/rhel-workers/plan/plan-text.ts";
import { makePlan } from "../../components/rhel-workers/plan/plan.ts";
import { checkPlan, isJoinPending } from "../../components/rhel-workers/plan/preflight.ts";
import guard from "../../components/rhel-workers/resources/guard.ts";
import memory from "../../components/rhel-workers/resources/memory.ts";
import { KEY_PAIR, RHEL_AMI } from "../../sandbox/machine-api/aws-cluster.ts";
import { named } from "./machine-api.ts";
import { groupsIn, STACK } from "./rhel-objects.ts";

/** One stack. Each method takes changes to a config that works, which hold for that run alone. */
export class StackDriver {
  /** What the latest run has printed so far. */
  lines = [];
  #base;
  #state = { memory: {}, guard: undefined };

  constructor(world, config = {}) {
    this.dir = world.site.folder("stack");
    copyFileSync(world.keyFile, this.path("key"));
    const cluster = { kubeconfig: world.cluster.kubeconfig };
    this.#base = {
      cluster,
      ami: { id: RHEL_AMI },
      keyName: KEY_PAIR,
      identityFile: this.path("key"),
      ...config,
    };
  }

  path = (name) => join(this.dir, name);
  groups = () => groupsIn(readFileSync(this.path("inventory.yaml"), "utf8"));
  #print = (line) => void this.lines.push(line);

  get output() {
    return this.lines.join("\n");
  }

  async preview(changes = {}) {
    this.lines = [];
    const spec = resolveConfig({ ...this.#base, ...changes });
    const api = new KubeApi(spec.cluster);
    const offered = { cluster: await identify(api), stack: STACK, keepPublicKey: false };
    const remembered = await checked(memory, this.#state.memory, { offered });
    const { stack: owner, cluster: identity } = remembered.kept;
    const current = await readCurrentState(spec, { api, owner, workFile: this.path });
    const plan = makePlan(spec, current);
    const findings = await checkPlan(spec, current, plan);
    this.lines.push(describePlan(plan, api.server), ...findings.map(({ message }) => message));
    failOnErrors(findings);
    const guardInputs = await checked(guard, this.#state.guard ?? {}, {
      cluster: spec.cluster,
      identity,
      stack: owner,
      sets: Object.fromEntries(plan.clones.map(({ name }) => [name, name])),
      retired: plan.retired.map(({ metadata }) => metadata.name),
      deleteJoined: spec.deleteJoined,
    });
    return { spec, current, plan, remembered, guardInputs };
  }

  /** Gives the hosts. */
  async up(changes = {}) {
    const { spec, current, plan, remembered, guardInputs } = await this.preview(changes);
    const { api, files } = current;
    this.#state.memory = remembered;
    const settings = cloneSettings(spec, plan.owner, spec.ami, spec.keyName);
    for (const clone of plan.clones) await serverSideApply(spec.cluster, manifestOf(clone, settings));
    const old = this.#state.guard;
    this.#state.guard = (
      await (old ? guard.update("guard", old, guardInputs) : guard.create(guardInputs))
    ).outs;

    const handOver = async () => {
      const found = await waitForHosts(spec, current, plan.clones, this.#print);
      writeFiles(spec, files, found, false);
      return found;
    };
    let found = await handOver();
    if (spec.waitForSsh) await logInToHosts(sshProbeInput(spec, found, files.knownHostsFile), this.#print);
    if (spec.joinCommand && isJoinPending(current, plan)) {
      await runJoinCommand(joinProbeInput(spec.joinCommand, spec, files, found), this.#print);
      found = await handOver();
    }
    this.#print(describeHosts(found.hosts, spec.ami, files.inventoryFile));
    // The engine deletes what it has in state and the program no longer declares.
    for (const name of Object.keys(old?.sets ?? {})) {
      if (!(name in guardInputs.sets)) await api.delete(MACHINE_SETS, named(name));
    }
    return found.hosts;
  }

  async refresh() {
    await guard.read("guard", this.#state.guard);
  }

  async destroy() {
    const { cluster, sets } = this.#state.guard;
    await guard.delete("guard", this.#state.guard);
    for (const name of Object.keys(sets)) await new KubeApi(cluster).delete(MACHINE_SETS, named(name));
  }
}

/** The message of a run that must fail, which never holds a stack trace. */
export async function refusal(run) {
  const message = await run.then(
    () => expect.unreachable("The run should have failed."),
    (error) => (error instanceof Error ? describeError(error) : error.message),
  );
  expect(message).not.toMatch(/^\s+at .*:\d+/m);
  return message;
}

async function checked(provider, old, given) {
  const { inputs, failures = [] } = await provider.check(old, given);
  failOn(failures.map(({ reason }) => reason));
  return inputs;
}

/** As the Kubernetes plugin does it, under the field manager that the manifest asks for. */
function serverSideApply(cluster, manifest) {
  const { annotations } = manifest.metadata;
  return new KubeTransport(cluster).send({
    method: "PATCH",
    path: pathOf(MACHINE_SETS, manifest.metadata),
    action: "apply a MachineSet",
    query: {
      fieldManager: annotations["pulumi.com/patchFieldManager"],
      force: annotations["pulumi.com/patchForce"],
    },
    headers: { "Content-Type": "application/apply-patch+yaml" },
    body: manifest,
  });
}
