import type * as pulumi from "@pulumi/pulumi";
import { Component } from "../platform/pulumi/component.ts";
import type { LibvirtClusterArgs } from "./config/args.ts";
import type { LibvirtClusterOutputs } from "./outputs.ts";

/** Installs an OpenShift or OKD cluster on one libvirt hypervisor, from the installer's Ignition files. */
export class LibvirtCluster extends Component implements LibvirtClusterOutputs {
  readonly ready: LibvirtClusterOutputs["ready"];
  readonly domain: LibvirtClusterOutputs["domain"];
  readonly apiUrl: LibvirtClusterOutputs["apiUrl"];
  readonly consoleUrl: LibvirtClusterOutputs["consoleUrl"];
  readonly kubeconfigFile: LibvirtClusterOutputs["kubeconfigFile"];
  readonly nodes: LibvirtClusterOutputs["nodes"];
  readonly haproxyConfigFile: LibvirtClusterOutputs["haproxyConfigFile"];
  readonly zoneFile: LibvirtClusterOutputs["zoneFile"];
  readonly reverseZoneFile: LibvirtClusterOutputs["reverseZoneFile"];
  readonly sshConfigFile: LibvirtClusterOutputs["sshConfigFile"];
  /** All of the above, to export from a stack. */
  readonly outputs: LibvirtClusterOutputs;

  constructor(name: string, args: LibvirtClusterArgs, opts?: pulumi.ComponentResourceOptions) {
    super("shiftyard:index:LibvirtCluster", name, {}, opts);

    const cluster = this.fromArgs(name, args, async (plain, scope) => {
      const steps = await import("./steps.ts");
      const spec = steps.resolveConfig(plain);
      // Before the memory, which must not store a URI that leads nowhere.
      const host = await steps.connect(spec);
      const memory = await steps.loadMemory(scope, spec);
      const knownHostsFile = scope.workFile("known_hosts");
      const current = await steps.readCurrentState(spec, memory.kept, { host, knownHostsFile });
      const plan = steps.makePlan(spec, current);
      scope.report(await steps.checkPlan(spec, current, plan));
      const nodes = steps.checkNodes(current, plan);
      const { ready, ...known } = await steps.declareResources(scope, spec, plan, nodes, memory.resource);
      // Wrapped in a function so that Pulumi does not unwrap it; otherwise preview would know no output.
      return { ...known, ready: () => ready };
    });

    this.outputs = {
      ready: (this.ready = cluster.apply(({ ready }) => ready())),
      domain: (this.domain = cluster.domain),
      apiUrl: (this.apiUrl = cluster.apiUrl),
      consoleUrl: (this.consoleUrl = cluster.consoleUrl),
      kubeconfigFile: (this.kubeconfigFile = this.ready.apply(() => cluster.kubeconfigFile)),
      nodes: (this.nodes = cluster.nodes),
      haproxyConfigFile: (this.haproxyConfigFile = cluster.haproxyConfigFile),
      zoneFile: (this.zoneFile = cluster.zoneFile),
      reverseZoneFile: (this.reverseZoneFile = cluster.reverseZoneFile),
      sshConfigFile: (this.sshConfigFile = cluster.sshConfigFile),
    };
    this.registerOutputs({ ready: this.ready });
  }
}
