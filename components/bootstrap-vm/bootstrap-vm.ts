import { isIPv6 } from "node:net";
import * as pulumi from "@pulumi/pulumi";
import { Component } from "../platform/pulumi/component.ts";
import type { SshConnection } from "../platform/ssh/connection.ts";
import type { BootstrapVmArgs } from "./config/args.ts";
import { API_PORT, MACHINE_CONFIG_PORT } from "./readiness/stages.ts";

/** What a load balancer should send to the VM, as `host:port`. Both lists are empty once it is retired. */
export interface BootstrapBackends {
  /** For port 6443. */
  api: string[];
  /** For port 22623. */
  machineConfig: string[];
}

export interface BootstrapVmOutputs {
  /** Resolves, to true, when masters may start. It stays true after retirement, so they see no change. */
  readonly ready: pulumi.Output<boolean>;
  /** True if there is no VM: it was retired, or removed after the installation had completed. */
  readonly retired: pulumi.Output<boolean>;
  /** The libvirt domain's name. */
  readonly name: pulumi.Output<string>;
  /** Where the guest is reached: `ipAddress`, or else `hostname`. */
  readonly address: pulumi.Output<string>;
  readonly hostname: pulumi.Output<string | undefined>;
  readonly mac: pulumi.Output<string>;
  readonly backends: pulumi.Output<BootstrapBackends>;
  /** A secret, for a `remote.Command` of your own. Undefined once the VM is retired. */
  readonly connection: pulumi.Output<SshConnection | undefined>;
  /** For `ssh -F FILE bootstrap`. Undefined once the VM is retired. */
  readonly sshConfigFile: pulumi.Output<string | undefined>;
}

/** Boots the OpenShift installer's bootstrap VM on libvirt, and waits until masters can start. */
export class BootstrapVm extends Component implements BootstrapVmOutputs {
  readonly ready: BootstrapVmOutputs["ready"];
  readonly retired: BootstrapVmOutputs["retired"];
  readonly name: BootstrapVmOutputs["name"];
  readonly address: BootstrapVmOutputs["address"];
  readonly hostname: BootstrapVmOutputs["hostname"];
  readonly mac: BootstrapVmOutputs["mac"];
  readonly backends: BootstrapVmOutputs["backends"];
  readonly connection: BootstrapVmOutputs["connection"];
  readonly sshConfigFile: BootstrapVmOutputs["sshConfigFile"];
  /** All of the above, to export from a stack. */
  readonly outputs: BootstrapVmOutputs;

  constructor(name: string, args: BootstrapVmArgs, opts?: pulumi.ComponentResourceOptions) {
    super("shiftyard:index:BootstrapVm", name, {}, opts);

    const vm = this.fromArgs(name, args, async (plain, scope) => {
      // The library's index loads every component, and other stacks should not pay for this one.
      const steps = await import("./steps.ts");
      const spec = steps.resolveConfig(plain);
      // Before the memory, which must not store a URI that leads nowhere.
      const host = await steps.connect(spec);
      const memory = await steps.loadMemory(scope, spec);
      const current = await steps.readCurrentState(spec, memory.kept, {
        host,
        knownHostsFile: scope.workFile("known_hosts"),
        onStatus: scope.status,
      });
      const progress = await steps.loadProgress(scope, steps.observeProgress(spec, current));
      const plan = steps.makePlan(spec, current, progress.kept);
      scope.report(await steps.checkPlan(spec, current, plan));
      const declared = await steps.declareResources(scope, spec, plan, [memory.resource, progress.resource]);
      // Wrapped in a function so that Pulumi does not unwrap it; otherwise name and mac would become secret and unknown.
      return { build: plan.desired.build, address: spec.address, declared: () => declared };
    });

    this.ready = vm.apply(({ declared }) => declared()?.ready ?? pulumi.output(true));
    this.retired = vm.apply(({ declared }) => !declared());
    this.name = vm.build.name;
    this.address = vm.address;
    this.hostname = vm.apply(({ build }) => build.hostname);
    this.mac = vm.build.mac;
    this.backends = vm.apply(({ declared, address }) => backendsOf(declared() ? [address] : []));
    this.connection = vm.apply(({ declared }) => pulumi.output(declared()?.connection));
    this.sshConfigFile = vm.apply(({ declared }) => declared()?.sshConfigFile);

    const { ready, retired, address, hostname, mac, backends, connection, sshConfigFile } = this;
    this.outputs = {
      ready,
      retired,
      name: this.name,
      address,
      hostname,
      mac,
      backends,
      connection,
      sshConfigFile,
    };
    this.registerOutputs({ ready });
  }
}

function backendsOf(addresses: string[]): BootstrapBackends {
  const on = (port: number) => addresses.map((host) => `${isIPv6(host) ? `[${host}]` : host}:${port}`);
  return { api: on(API_PORT), machineConfig: on(MACHINE_CONFIG_PORT) };
}
