import * as pulumi from "@pulumi/pulumi";
import { Component } from "../platform/pulumi/component.ts";
import type { TemplatePropagationArgs } from "./config/args.ts";
import type { TemplateStatus } from "./report.ts";

/** Carries Template changes to the KubeVirt VMs made from them, and keeps what their owners changed. */
export class TemplatePropagation extends Component {
  /** By `namespace/name`, how the VMs of each Template stand. */
  readonly templates: pulumi.Output<Record<string, TemplateStatus>>;
  /** How many VMs are reported and not written. */
  readonly leftAlone: pulumi.Output<number>;

  constructor(name: string, args: TemplatePropagationArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    super("shiftyard:index:TemplatePropagation", name, {}, opts);
    const result = this.fromArgs(name, args, async (plain, scope) => {
      const { Propagation } = await import("./propagation.ts");
      return new Propagation(plain, scope).run();
    });
    this.templates = result.templates;
    this.leftAlone = result.leftAlone;
    this.registerOutputs(this.outputs);
  }

  /** The outputs together, as the program exports them. */
  get outputs(): Pick<TemplatePropagation, "templates" | "leftAlone"> {
    return { templates: this.templates, leftAlone: this.leftAlone };
  }
}
