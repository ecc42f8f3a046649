import type * as pulumi from "@pulumi/pulumi";
import { Component } from "../platform/pulumi/component.ts";
import type { TemplatePropagationArgs } from "./config/args.ts";
import type { TemplateStatus } from "./plan/types.ts";

/** Carries Template changes to the KubeVirt VMs made from them, and keeps what their owners changed. */
export class TemplatePropagation extends Component {
  /** By `namespace/name`, how the VMs of each Template stand. */
  readonly templates: pulumi.Output<Record<string, TemplateStatus>>;
  /** How many VMs are reported and not written. */
  readonly leftAlone: pulumi.Output<number>;

  constructor(name: string, args: TemplatePropagationArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    super("shiftyard:index:TemplatePropagation", name, {}, opts);
    let stored: pulumi.Output<string> | undefined;
    const result = this.fromClusterArgs(name, args, async (plain, scope) => {
      const steps = await import("./steps.ts");
      const spec = steps.resolveConfig(name, plain);
      const cluster = await steps.connect(spec);
      scope.info(`Cluster: ${cluster.api.server}`);
      // The ledgers come first, since the engine takes no other resource while it starts the memory's provider.
      const [catalog, rollouts] = await Promise.all([
        steps.readCatalog(cluster.api, spec),
        steps.loadRollouts(scope),
      ]);
      // Not awaited, so that the VMs are scanned while that provider starts.
      const memory = steps.loadMemory(scope, spec, cluster, catalog);
      const current = await steps.readCurrentState(spec, cluster, catalog, memory, rollouts);
      scope.report(steps.checkTemplates(spec, current));
      const plan = await steps.makePlan(spec, current);
      const report = steps.reportOf(plan, scope.owner.stack);
      steps.publishReport(name, report);
      scope.report([...steps.planNotes(report), ...steps.checkPlan(spec, plan)]);
      const outputs = await steps.declareResources(scope, spec, plan, (await memory).resource, rollouts);
      await steps.publishChangedVms(current, spec.vmScope, plan.record);
      stored = steps.storedArgs(plain, spec);
      return outputs;
    });
    this.templates = result.templates;
    this.leftAlone = result.leftAlone;
    // A secret inside the result would make every output secret.
    this.registerOutputs({ ...this.outputs, args: result.apply(() => stored) });
  }

  /** The outputs together, as the program exports them. */
  get outputs(): Pick<TemplatePropagation, "templates" | "leftAlone"> {
    return { templates: this.templates, leftAlone: this.leftAlone };
  }
}
