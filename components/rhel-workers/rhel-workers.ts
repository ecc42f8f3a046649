import * as pulumi from "@pulumi/pulumi";
import { Component } from "../platform/pulumi/component.ts";
import type { Scope } from "../platform/pulumi/scope.ts";
import type { SshConnection } from "../platform/ssh/connection.ts";
import type { RhelWorkersArgs } from "./config/args.ts";
import type { RhelHost, RhelWorkersOutputs } from "./outputs.ts";

/** The args that only shape new Machines. */
const MACHINE_SETTINGS = /^(extraSecurityGroups|tags|nodeLabels|taints|rootDisk|userDataSecret)$/;

/** Clones AWS MachineSets onto a RHEL AMI, waits for their hosts, and hands them over to Ansible. */
export class RhelWorkers extends Component implements RhelWorkersOutputs {
  readonly ami: pulumi.Output<string>;
  readonly machineSets: pulumi.Output<string[]>;
  readonly hosts: pulumi.Output<RhelHost[]>;
  readonly outdatedHosts: pulumi.Output<string[]>;
  readonly connections: pulumi.Output<Record<string, SshConnection>>;
  readonly inventoryFile: pulumi.Output<string>;
  readonly sshConfigFile: pulumi.Output<string>;
  /** All of the above, to export from a stack. */
  readonly outputs: RhelWorkersOutputs;

  constructor(name: string, args: RhelWorkersArgs, opts?: pulumi.ComponentResourceOptions) {
    super("shiftyard:index:RhelWorkers", name, {}, opts);
    const build = async (plain: unknown, scope: Scope) => {
      const steps = await import("./steps.ts");
      const spec = steps.resolveConfig(plain);
      const api = new steps.KubeApi(spec.cluster);
      const memory = await steps.loadMemory(scope, spec, api);
      const workFile = (file: string) => scope.workFile(file);
      const current = await steps.readCurrentState(spec, api, memory.kept, workFile);
      const plan = steps.makePlan(spec, current);
      scope.info(steps.describePlan(plan, api.server));
      scope.report(await steps.checkPlan(spec, current, plan));
      const outputs = await steps.declareResources(scope, spec, current, plan, memory);
      await steps.publishChangedNodes(api, plan.clones);
      return outputs;
    };
    const result = this.fromClusterArgs(name, args, build, {
      dispensable: MACHINE_SETTINGS,
      redeclare: async (scope) => (await import("./steps.ts")).redeclareResources(scope, args),
    });
    this.outputs = {
      ami: (this.ami = result.ami),
      machineSets: (this.machineSets = result.machineSets),
      hosts: (this.hosts = result.hosts),
      outdatedHosts: (this.outdatedHosts = result.outdatedHosts),
      connections: (this.connections = pulumi.secret(result.connections)),
      inventoryFile: (this.inventoryFile = result.inventoryFile),
      sshConfigFile: (this.sshConfigFile = result.sshConfigFile),
    };
    this.registerOutputs();
  }
}
