// RhelWorkers without the engine: its Pulumi-free steps, providers and probes, in the order of resources/declare.ts.
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { checkDrains } from "../../../components/machine-api/guard/drains.ts";
import { manifestOf } from "../../../components/machine-api/clones/manifest.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { joinProbeInput, writeFiles } from "../../../components/rhel-workers/ansible/files.ts";
import { runJoinCommand } from "../../../components/rhel-workers/ansible/join-probe.ts";
import { resolveConfig } from "../../../components/rhel-workers/config/resolve.ts";
import { followReplacements } from "../../../components/rhel-workers/hosts/replacements.ts";
import { sshProbeInput } from "../../../components/rhel-workers/hosts/ssh-input.ts";
import { logInToHosts } from "../../../components/rhel-workers/hosts/ssh-probe.ts";
import { waitForHosts } from "../../../components/rhel-workers/hosts/wait.ts";
import { cloneSettings } from "../../../components/rhel-workers/plan/clone-settings.ts";
import { readCurrentState } from "../../../components/rhel-workers/plan/current-state.ts";
import { describeHosts, describePlan } from "../../../components/rhel-workers/plan/plan-text.ts";
import { makePlan } from "../../../components/rhel-workers/plan/plan.ts";
import { checkPlan, isJoinPending } from "../../../components/rhel-workers/plan/preflight.ts";
import memoryProvider from "../../../components/rhel-workers/resources/memory.ts";
import { KEY_PAIR, RHEL_AMI } from "../../../sandbox/machine-api/aws-cluster.ts";
import { CloneDriver } from "./clone-driver.ts";
import { groupsIn, STACK } from "./rhel-objects.ts";

/** One stack. Each method takes changes to a config that works, which hold for that run alone. */
export class StackDriver extends CloneDriver {
  #base;

  constructor(world, config = {}) {
    super("rhelWorkers", STACK, memoryProvider);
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

  async preview(changes = {}) {
    const spec = resolveConfig({ ...this.#base, ...changes });
    const api = new KubeApi(spec.cluster);
    const memory = await this.loadMemory(api, spec);
    const current = await readCurrentState(spec, api, memory.kept, this.path);
    const plan = makePlan(spec, current);
    this.print(describePlan(plan, api.server));
    this.report(await checkPlan(spec, current, plan));
    return { spec, current, plan, memory, children: await this.checkChildren(spec, plan, memory) };
  }

  /** Gives the hosts. */
  async up(changes = {}) {
    const run = await this.preview(changes);
    const { spec, current, plan } = run;
    const { api, files } = current;
    const settings = cloneSettings(spec, plan.owner, spec.ami, spec.keyName);
    const handOver = async () => {
      const found = await waitForHosts(spec, current, plan.clones, this.print);
      writeFiles(spec, files, found, false);
      return found;
    };
    return this.apply(
      run,
      plan.clones.map((clone) => manifestOf(clone, settings)),
      async () => {
        let found = await handOver();
        if (spec.waitForSsh) {
          const { knownHostsFile } = files;
          await logInToHosts(sshProbeInput(spec, found, knownHostsFile), this.print);
          ({ found } = await followReplacements(spec, found, {
            knownHostsFile,
            readAgain: handOver,
            report: this.print,
          }));
        }
        if (spec.joinCommand && isJoinPending(current, plan)) {
          await runJoinCommand(joinProbeInput(spec.joinCommand, spec, files, found), this.print);
          found = await handOver();
        }
        this.print(describeHosts(found.hosts, spec.ami, files.inventoryFile));
        this.report(await checkDrains(api, plan, "rhelWorkers"));
        return found.hosts;
      },
    );
  }
}

/** Gives a stack on these sets, and its hosts, which have become Nodes. */
export async function joinedStack(world, ...sets) {
  await world.reset(...sets);
  const stack = new StackDriver(world, { waitForSsh: false });
  const hosts = await stack.up();
  await world.ec2.joinAll();
  return { stack, hosts };
}
