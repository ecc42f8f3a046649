import * as pulumi from "@pulumi/pulumi";
import { CLEANUP_OPTIONS } from "../../libvirt/lifecycle/cleanup.ts";
import type { DomainOutputs } from "../../libvirt/lifecycle/domain.ts";
import { DynamicResource } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { knownValue } from "../../platform/pulumi/sdk-internals.ts";
import { waitCommand } from "../../platform/pulumi/wait-command.ts";
import { publishAwaitingRestart, publishUnhealthy } from "../../platform/run-report.ts";
import { addHostKeys } from "../../platform/ssh/run-script.ts";
import type { Spec } from "../config/resolve.ts";
import type { LibvirtClusterNode } from "../outputs.ts";
import { withoutBootstrap } from "../network/records.ts";
import type { NodesCheck } from "../plan/check-nodes.ts";
import type { PlannedVm } from "../plan/decisions.ts";
import type { Plan } from "../plan/plan.ts";
import { hostnameOf } from "../vms/members.ts";
import type { ProbeInput, ProbeResult } from "./probe.ts";
import * as props from "./props.ts";
import type { RenewalOutputs } from "./renewal-provider.ts";
import { WorkFiles } from "./work-files.ts";

export type DeclaredCluster = WorkFiles["paths"] & {
  ready: pulumi.Output<boolean>;
  domain: string;
  apiUrl: string;
  consoleUrl: string;
  kubeconfigFile: string;
  nodes: LibvirtClusterNode[];
};

type Vm = DynamicResource<DomainOutputs>;

/** Declares the steps of the installation, each after the one before. */
export async function declareResources(
  scope: Scope,
  spec: Spec,
  plan: Plan,
  { unready, unheard, isRenewalDue }: NodesCheck,
  memory: pulumi.Resource,
): Promise<DeclaredCluster> {
  await scope.willDelete(props.deletions(plan, (role) => scope.childName(role)));
  await scope.willDisrupt(props.disruptions(plan));
  const damaged = plan.maintenance.damaged.map(hostnameOf);
  publishUnhealthy([...new Set([...unready, ...damaged])]);
  publishAwaitingRestart(plan.maintenance.pending.map(({ vm }) => hostnameOf(vm)));
  const domains = [plan.bootstrap, ...plan.nodes].map((vm) => props.domainProps(spec, plan, vm));
  scope.planDependsOn(props.imageProps(spec, plan), props.networkProps(plan), domains);
  const children = new Children(scope, spec, plan);
  const { domain } = plan.installation;
  const vmsOf = (role: string, after: pulumi.Resource) =>
    plan.nodes.filter(({ host }) => host.role === role).map((vm) => children.vm(vm, after));

  const renewals = await children.renewals(isRenewalDue, memory);
  const bootstrap = children.vm(plan.bootstrap, children.hypervisor(memory));
  const installation = bootstrap.output("instance");
  const stage = installation.apply((instance) => props.stageInput(spec, plan, instance));
  const staged = await children.wait("bootstrap-ready", stage, identityOf(bootstrap), [bootstrap]);
  const masters = vmsOf("master", staged.resource);
  const takenOver = await children.wait(
    "bootstrap-complete",
    props.goalInput(spec, plan, "bootstrap"),
    [installation],
    masters,
  );
  const retirement = children.retirement(installation, takenOver.resource);
  const nodes = [...masters, ...vmsOf("worker", retirement)];
  const consoleUrl = `https://console-openshift-console.apps.${domain}`;

  async function whenRunning(): Promise<pulumi.Output<boolean>> {
    const joined = await children.wait(
      "nodes-ready",
      { ...props.goalInput(spec, plan, "nodes"), ...(unheard.length > 0 && { unheard }) },
      [...nodes.flatMap(identityOf), ...renewals],
      [retirement, ...nodes],
    );
    const maintenance = children.maintenance([joined.resource]);
    const installed = await children.wait(
      "install-complete",
      props.goalInput(spec, plan, "install"),
      [installation],
      [maintenance],
    );
    return pulumi.all([joined.ranNow, installed.ranNow, maintenance.id]).apply(([, isNew]) => {
      if (isNew)
        scope.info(
          `${domain} is installed. Its console is ${consoleUrl}, and kubeadmin's password is in ${spec.installDir}/auth.`,
        );
      return true;
    });
  }
  // The last two waits leave the state while the cluster is off, so both run again when it is started.
  const ready = spec.running
    ? await whenRunning()
    : children.maintenance([retirement, ...nodes]).id.apply(() => false);
  return {
    ...children.files.paths,
    ready: pulumi.unsecret(ready),
    domain,
    apiUrl: `https://api.${domain}:6443`,
    consoleUrl,
    kubeconfigFile: plan.access.api.kubeconfigFile,
    nodes: plan.nodes.map(({ host, desired, kept }) => ({
      hostname: desired.build.hostname ?? "",
      role: host.role as LibvirtClusterNode["role"],
      name: (kept?.metadata ?? desired).build.name,
      address: host.ipAddress,
      mac: desired.build.mac,
    })),
  };
}

/** Changes when the VM is built, started or plugged in again. */
function identityOf(vm: Vm): pulumi.Output<string>[] {
  return [vm.output("instance"), vm.output("starts").apply(String)];
}

class Children {
  readonly files: WorkFiles;
  readonly #scope: Scope;
  readonly #spec: Spec;
  readonly #plan: Plan;
  readonly #isUp = !pulumi.runtime.isDryRun();
  readonly #started = Date.now();
  readonly #warned = new Set<string>();

  constructor(scope: Scope, spec: Spec, plan: Plan) {
    this.#scope = scope;
    this.#spec = spec;
    this.#plan = plan;
    this.files = new WorkFiles(scope, spec);
    if (this.#isUp) this.files.writeTopology(plan.topology);
  }

  /** All that comes before the first VM. Nothing is removed until the new image is on the hypervisor. */
  hypervisor(memory: pulumi.Resource): pulumi.Resource {
    const plan = this.#plan;
    const cleanup = this.#dynamic(
      "cleanup",
      "HypervisorCleanup",
      props.cleanupProps(plan),
      memory,
      CLEANUP_OPTIONS,
    );
    const { upload, ...image } = props.imageProps(this.#spec, plan);
    // A URL's query may hold a token.
    const source = upload?.url?.includes("?") ? pulumi.secret(upload) : upload;
    const uploaded = this.#dynamic("image", "BaseImage", { ...image, upload: source }, cleanup);
    const removal = this.#dynamic("removal", "DomainRemoval", props.removalProps(plan), uploaded);
    const network = props.networkProps(plan);
    return network ? this.#dynamic("network", "Network", network, removal) : removal;
  }

  vm(vm: PlannedVm, dependsOn: pulumi.Resource): Vm {
    const type = {
      name: "Domain",
      module: "libvirt-cluster/domain",
      outputs: ["instance", "starts"] as const,
    };
    const inputs = props.domainProps(this.#spec, this.#plan, vm);
    const resource = new DynamicResource<DomainOutputs>(this.#scope, props.vmRole(vm.host), type, inputs, {
      dependsOn,
      deleteBeforeReplace: true,
    });
    if (this.#isUp && vm.action !== "none")
      resource.output("instance").apply((instance) => this.files.addSshHost(vm, instance));
    return resource;
  }

  retirement(instance: pulumi.Output<string>, after: pulumi.Resource): pulumi.Resource {
    const { bootstrap, topology } = this.#plan;
    const resource = this.#dynamic(
      "retirement",
      "BootstrapRetirement",
      { ...props.retirementProps(this.#plan), instance },
      after,
    );
    if (this.#isUp && bootstrap.action !== "none") {
      resource.id.apply(() => {
        this.files.writeTopology(withoutBootstrap(topology));
        const advice =
          topology.loadBalancer || !this.#plan.network
            ? " Take it out of your load balancer and DNS; their files are written anew."
            : "";
        this.#scope.info(`${bootstrap.desired.build.name} is removed.${advice}`);
      });
    }
    return resource;
  }

  maintenance(dependsOn: pulumi.Resource[]): pulumi.CustomResource {
    const inputs = props.maintenanceProps(this.#spec, this.#plan);
    return this.#dynamic("maintenance", "NodeMaintenance", inputs, dependsOn);
  }

  /** A trigger that changes in each run with certificates to see to. There is none before the first such run. */
  async renewals(isDue: boolean, dependsOn: pulumi.Resource): Promise<pulumi.Output<string>[]> {
    const type = {
      name: "CertificateRenewal",
      module: "libvirt-cluster/renewal",
      outputs: ["revision"] as const,
    };
    const resource = new DynamicResource<RenewalOutputs>(
      this.#scope,
      "renewal",
      type,
      { isDue },
      { dependsOn },
    );
    const revision = await knownValue(resource.output("revision"));
    return revision ? [pulumi.output(`renewal-${revision}`)] : [];
  }

  async wait(
    role: string,
    input: pulumi.Input<ProbeInput>,
    triggers: pulumi.Output<string>[],
    dependsOn: pulumi.Resource[],
  ): Promise<{ resource: pulumi.Resource; ranNow: pulumi.Output<boolean> }> {
    const args = { probe: "libvirt-cluster/probe", input, triggers };
    const { resource, result } = await waitCommand<ProbeInput, ProbeResult>(this.#scope, role, args, {
      dependsOn,
    });
    const ranNow = result.apply(({ finishedAt, warnings, hostKeys }) => {
      if (this.#isUp && hostKeys) addHostKeys(this.#plan.access.api.knownHostsFile, hostKeys);
      if (!this.#isUp || finishedAt < this.#started) return false;
      for (const warning of warnings.filter((text) => !this.#warned.has(text))) {
        this.#warned.add(warning);
        this.#scope.warn(warning);
      }
      return true;
    });
    return { resource, ranNow };
  }

  /** A child whose role is also its module's name. */
  #dynamic(
    role: string,
    name: string,
    inputs: object,
    dependsOn: pulumi.Resource | pulumi.Resource[],
    opts: pulumi.CustomResourceOptions = {},
  ): pulumi.CustomResource {
    const type = { name, module: `libvirt-cluster/${role}`, outputs: [] };
    return new DynamicResource(this.#scope, role, type, inputs, { ...opts, dependsOn });
  }
}
