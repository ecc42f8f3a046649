// WorkerPools without the engine: its Pulumi-free steps and providers, in the order of resources/declare.ts.
import { checkDrains } from "../../../components/machine-api/guard/drains.ts";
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
import { CloneDriver } from "./clone-driver.ts";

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
    return { spec, api, plan, memory, children: await this.checkChildren(spec, plan, memory) };
  }

  /** Gives the output `pools`. */
  async up(pools, config = {}) {
    const run = await this.preview(pools, config);
    const { spec, api, plan } = run;
    const manifests = plan.clones.flatMap((set) => [
      poolManifest(set, plan.owner),
      ...(set.limits ? [autoscalerManifest(set.name, set.limits, plan.owner)] : []),
    ]);
    return this.apply(run, manifests, async () => {
      const statuses = await waitForNodes(api, spec, plan, this.print);
      this.print(describePools(statuses));
      this.report(await checkDrains(api, plan, "workerPools"));
      return statuses;
    });
  }
}
