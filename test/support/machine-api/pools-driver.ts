// WorkerPools without the engine: its Pulumi-free steps and providers, in the order of resources/declare.ts.
import { checkDrains } from "../../../components/machine-api/guard/drains.ts";
import { settleFieldOwners } from "../../../components/machine-api/clones/field-owners.ts";
import { declaredClones } from "../../../components/machine-api/guard/inherited.ts";
import { defineRollout } from "../../../components/machine-api/resources/rollout.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { resolveConfig } from "../../../components/worker-pools/config/resolve.ts";
import { autoscalerManifest } from "../../../components/machine-api/clones/autoscaler.ts";
import { readCurrentState } from "../../../components/worker-pools/plan/current-state.ts";
import { poolManifest } from "../../../components/worker-pools/plan/manifest.ts";
import { waitForNodes } from "../../../components/worker-pools/plan/nodes.ts";
import { describePlan, describePools } from "../../../components/worker-pools/plan/plan-text.ts";
import { makePlan } from "../../../components/worker-pools/plan/plan.ts";
import { checkPlan } from "../../../components/worker-pools/plan/preflight.ts";
import memoryProvider from "../../../components/worker-pools/resources/memory.ts";
import { healthCheckManifests } from "../../../components/worker-pools/update/health-check.ts";
import { ordersOf } from "../../../components/worker-pools/update/plan-update.ts";
import { publishPools } from "../../../components/worker-pools/update/standing.ts";
import { checkBudgets } from "../../../components/worker-pools/update/update-text.ts";
import { CloneDriver, serverSideApply } from "./clone-driver.ts";

/** The four pools of stacks/Pulumi.pools.yaml. */
export const FOUR_POOLS = {
  gpu: {
    instanceType: "g6.xlarge",
    zones: ["us-east-1a"],
    autoscale: { min: 0, max: 4 },
    taints: [{ key: "nvidia.com/gpu", effect: "NoSchedule" }],
  },
  infra: { role: "infra", replicas: { total: 3 } },
  batch: { spot: true, replicas: { perSet: 2 } },
  arm: { architecture: "arm64", instanceType: "m7g.xlarge" },
};

/** One stack. Each run takes its pools, and the rest of its config. */
export class PoolsDriver extends CloneDriver {
  /** Called after each step of a rollout, with its line and a function that stops the run there. */
  onStep = () => undefined;
  #cluster;

  constructor(world) {
    super("workerPools", "shiftyard/test/pools", memoryProvider);
    this.#cluster = { kubeconfig: world.cluster.kubeconfig };
  }

  async preview(pools, config = {}) {
    const spec = resolveConfig({ cluster: this.#cluster, pools, ...config });
    const api = new KubeApi(spec.cluster);
    const memory = await this.loadMemory(api, spec);
    const current = await readCurrentState(spec, api, memory.kept);
    const plan = makePlan(spec, current);
    this.print(describePlan(plan, api.server));
    this.report(checkPlan(spec, current, plan));
    this.report(await checkBudgets(api, plan.updates));
    return { spec, api, current, plan, memory, children: await this.checkChildren(spec, plan, memory) };
  }

  /** Gives the output `pools`. */
  async up(pools, config = {}) {
    const run = await this.preview(pools, config);
    const { spec, api, current, plan } = run;
    await settleFieldOwners(api, declaredClones(plan.clones, current));
    const manifests = plan.clones.flatMap((set) => [
      poolManifest(set, plan.owner),
      ...(set.limits ? [autoscalerManifest(set.name, set.limits, plan.owner)] : []),
    ]);
    return this.apply(run, manifests, async () => {
      for (const [, manifest] of healthCheckManifests(spec, current, plan))
        await serverSideApply(spec.cluster, manifest);
      await this.#roll(run);
      const statuses = await waitForNodes(spec, current, plan, this.print);
      publishPools(spec, current, plan, statuses);
      this.print(describePools(statuses, spec));
      this.report(await checkDrains(api, plan, "workerPools"));
      return statuses;
    });
  }

  async #roll({ spec, plan, memory: { kept } }) {
    const stop = new AbortController();
    const report = (line) => {
      this.print(line);
      this.onStep(line, () => stop.abort());
    };
    const owner = { cluster: spec.cluster, identity: kept.cluster, stack: kept.stack };
    const provider = defineRollout(report, stop.signal);
    const { inputs } = await provider.check({}, { ...owner, pools: ordersOf(plan.updates) });
    await provider.create(inputs);
  }
}
