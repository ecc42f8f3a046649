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
    const installed = this.fromArgs(name, args, async (plain, scope) => {
      // It loads @pulumi/kubernetes, for which other stacks should not pay.
      const { install } = await import("./install.ts");
      return install(plain, scope);
    });
    this.namespace = installed.namespace;
    this.name = installed.name;
    this.registerOutputs(this.outputs);
  }

  /** The outputs together, as the program exports them. */
  get outputs(): Pick<TemplateWatcher, "namespace" | "name"> {
    return { namespace: this.namespace, name: this.name };
  }
}
