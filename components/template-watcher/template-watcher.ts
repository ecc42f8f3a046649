import type * as pulumi from "@pulumi/pulumi";
import { Component } from "../platform/pulumi/component.ts";
import type { TemplateWatcherArgs } from "./config/args.ts";

/** Runs `shiftyard watch` in the cluster, with only the rights that it needs. */
export class TemplateWatcher extends Component {
  readonly namespace: pulumi.Output<string>;
  /** The name of its Deployment, ServiceAccount and Lease. */
  readonly name: pulumi.Output<string>;

  constructor(name: string, args: TemplateWatcherArgs, opts?: pulumi.ComponentResourceOptions) {
    super("shiftyard:index:TemplateWatcher", name, {}, opts);
    const result = this.fromClusterArgs(name, args, async (plain, scope) => {
      // Loaded on demand, since @pulumi/kubernetes would slow down stacks that do not need it.
      const steps = await import("./steps.ts");
      const spec = steps.resolveConfig(plain);
      const current = await steps.readCurrentState(spec);
      scope.info(`Cluster: ${current.identity.server}`);
      const memory = await steps.loadMemory(scope, spec, current);
      const plan = steps.makePlan(spec, current);
      scope.report(steps.checkPlan(spec, current));
      return steps.declareResources(scope, spec, plan, memory);
    });
    this.namespace = result.namespace;
    this.name = result.name;
    this.registerOutputs(this.outputs);
  }

  /** The outputs together, as the program exports them. */
  get outputs(): Pick<TemplateWatcher, "namespace" | "name"> {
    return { namespace: this.namespace, name: this.name };
  }
}
