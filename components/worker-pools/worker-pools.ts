import type * as pulumi from "@pulumi/pulumi";
import { Component } from "../platform/pulumi/component.ts";
import type { Scope } from "../platform/pulumi/scope.ts";
import type { WorkerPoolsArgs } from "./config/args.ts";
import type { WorkerPoolStatus, WorkerPoolsOutputs } from "./outputs.ts";

/** The args that only shape new Machines. */
const MACHINE_SETTINGS = /^pools\.[^.]+\.(extraSecurityGroups|tags|nodeLabels|taints|rootDisk)$/;

/** Clones AWS MachineSets as pools of CoreOS workers, one set for each zone, and waits until their Nodes are Ready. */
export class WorkerPools extends Component implements WorkerPoolsOutputs {
  readonly pools: pulumi.Output<Record<string, WorkerPoolStatus>>;
  /** All of the above, to export from a stack. */
  readonly outputs: WorkerPoolsOutputs;

  constructor(name: string, args: WorkerPoolsArgs, opts?: pulumi.ComponentResourceOptions) {
    super("shiftyard:index:WorkerPools", name, {}, opts);
    const build = async (plain: unknown, scope: Scope) => {
      const steps = await import("./steps.ts");
      const spec = steps.resolveConfig(plain);
      const api = new steps.KubeApi(spec.cluster);
      const memory = await steps.loadMemory(scope, spec, api);
      const current = await steps.readCurrentState(spec, api, memory.kept);
      const plan = steps.makePlan(spec, current);
      scope.info(steps.describePlan(plan, api.server));
      scope.report(steps.checkPlan(spec, current, plan));
      scope.report(await steps.checkBudgets(api, plan.updates));
      const outputs = await steps.declareResources(scope, spec, current, plan, memory);
      await steps.publishChangedNodes(api, plan.clones);
      return outputs;
    };
    const result = this.fromClusterArgs(name, args, build, {
      dispensable: MACHINE_SETTINGS,
      redeclare: async (scope) => (await import("./steps.ts")).redeclareResources(scope),
    });
    this.outputs = { pools: (this.pools = result.pools) };
    this.registerOutputs();
  }
}
