import * as pulumi from "@pulumi/pulumi";
import { DynamicResource } from "../../platform/pulumi/dynamic-resource.ts";
import { waitCommand } from "../../platform/pulumi/wait-command.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { privateKeyOf, type SshConnection, sshConnection } from "../../platform/ssh/connection.ts";
import { writeAtomically } from "../../platform/files.ts";
import { sshConfigBlock } from "../../platform/ssh/config.ts";
import { writeHostKeys } from "../../platform/ssh/run-script.ts";
import type { Plan } from "../plan/plan.ts";
import type { BaseImage } from "../../libvirt/image/provider.ts";
import { CLEANUP_OPTIONS } from "../../libvirt/lifecycle/cleanup.ts";
import type { BootstrapDomain } from "./domain-provider.ts";
import type { ReadyInput, ReadyResult } from "../readiness/probe.ts";
import { unresolvedWarning } from "../readiness/internal-api.ts";
import type { Spec } from "../config/resolve.ts";
import { STAGES_BEFORE_CONFIG_SERVER } from "../readiness/stages.ts";
import { cleanupProps, deletions, domainProps, imageProps, readyInput, removalProps } from "./props.ts";

export interface DeclaredVm {
  ready: pulumi.Output<boolean>;
  connection: pulumi.Output<SshConnection>;
  sshConfigFile: string;
}

/** Declares the VM's resources, each after the one before. Undefined if there is to be no VM. */
export async function declareResources(
  scope: Scope,
  spec: Spec,
  plan: Plan,
  memories: pulumi.Resource[],
): Promise<DeclaredVm | undefined> {
  // The commands' inputs and the outputs hold the private keys.
  const keys = [privateKeyOf(spec), privateKeyOf(spec.jumpHost)];
  scope.planDependsOn(imageProps(spec, plan), domainProps(plan), spec.readiness.commands, keys);
  await scope.willDelete(deletions(plan, scope.childName("domain")));
  removal(scope, plan, memories);
  if (plan.action === "none") return undefined;
  const cleanup = hypervisorCleanup(scope, plan, memories);
  const vm = domain(scope, plan, [cleanup, ...baseImage(scope, spec, plan, cleanup)]);
  const sshConfigFile = scope.workFile("ssh_config");
  const { connection, passed } = await waitUntilReady(scope, spec, plan, vm, sshConfigFile);
  const done = await commands(scope, spec, vm, connection);
  const ready = pulumi.all([passed, pulumi.all(done)]).apply(([result]) => {
    if (!plan.complete && !pulumi.runtime.isDryRun()) announce(scope, spec, plan, result);
    return true;
  });
  return { ready: pulumi.unsecret(ready), connection, sshConfigFile };
}

function announce(scope: Scope, { readiness: { stage } }: Spec, plan: Plan, result: ReadyResult): void {
  const internalApi = plan.kept?.internalApi ?? result.internalApi;
  const isUnresolved = internalApi?.resolves === false;
  const next = isUnresolved || STAGES_BEFORE_CONFIG_SERVER.includes(stage) ? "" : " Masters may now start.";
  scope.info(`${plan.desired.build.name} has passed ${stage}.${next}`);
  if (isUnresolved) scope.warn(unresolvedWarning(internalApi));
}

function removal(scope: Scope, plan: Plan, dependsOn: pulumi.Resource[]): pulumi.Resource | undefined {
  const props = removalProps(plan);
  const type = { name: "DomainRemoval", module: "bootstrap-vm/runtime/removal", outputs: [] };
  return props && new DynamicResource(scope, "removal", type, props, { dependsOn });
}

function hypervisorCleanup(scope: Scope, plan: Plan, dependsOn: pulumi.Resource[]): pulumi.Resource {
  // Stacks have stored the type and the child under these names.
  const type = { name: "HypervisorClaim", module: "bootstrap-vm/runtime/claim", outputs: [] };
  return new DynamicResource(scope, "claim", type, cleanupProps(plan), { ...CLEANUP_OPTIONS, dependsOn });
}

function baseImage(scope: Scope, spec: Spec, plan: Plan, dependsOn: pulumi.Resource): pulumi.Resource[] {
  const props = imageProps(spec, plan);
  if (!props) return [];
  // A URL's query may hold a token.
  const upload = props.upload?.url?.includes("?") ? pulumi.secret(props.upload) : props.upload;
  const type = { name: "BaseImage", module: "bootstrap-vm/runtime/base-image", outputs: [] };
  return [new DynamicResource<BaseImage>(scope, "image", type, { ...props, upload }, { dependsOn })];
}

function domain(scope: Scope, plan: Plan, dependsOn: pulumi.Resource[]): DynamicResource<BootstrapDomain> {
  const outputs = ["instance", "starts", "reservation", "drift"] as const;
  const type = { name: "Domain", module: "bootstrap-vm/runtime/domain", outputs };
  return new DynamicResource<BootstrapDomain>(scope, "domain", type, domainProps(plan), {
    dependsOn,
    deleteBeforeReplace: true,
  });
}

async function waitUntilReady(
  scope: Scope,
  spec: Spec,
  plan: Plan,
  vm: DynamicResource<BootstrapDomain>,
  sshConfigFile: string,
): Promise<{ connection: pulumi.Output<SshConnection>; passed: pulumi.Output<ReadyResult> }> {
  const knownHostsFile = scope.workFile("known_hosts");
  const input = vm.output("instance").apply((instance) => {
    const ready = readyInput(spec, plan, instance, knownHostsFile);
    // Before the wait, since a guest that stalls is the one that people log in to.
    if (!pulumi.runtime.isDryRun()) {
      const names = [...new Set(["bootstrap", ready.target.host])];
      writeAtomically(sshConfigFile, sshConfigBlock(names, ready.target), scope.secret ? 0o600 : 0o644);
    }
    return ready;
  });
  const { result } = await waitCommand<ReadyInput, ReadyResult>(scope, "ready", {
    probe: "bootstrap-vm/runtime/ready",
    input,
    triggers: [vm.output("instance"), vm.output("starts").apply(String), spec.readiness.stage],
  });
  const connection = pulumi.all([input, result]).apply(([{ target }, { hostKeys }]) => {
    if (!pulumi.runtime.isDryRun()) writeHostKeys(knownHostsFile, hostKeys);
    return sshConnection(target, hostKeys);
  });
  return { connection, passed: result };
}

async function commands(
  scope: Scope,
  { readiness }: Spec,
  vm: DynamicResource<BootstrapDomain>,
  connection: pulumi.Output<SshConnection>,
): Promise<pulumi.Output<unknown>[]> {
  const { remote } = await import("@pulumi/command");
  const made: InstanceType<typeof remote.Command>[] = [];
  for (const script of readiness.commands) {
    const args = {
      connection,
      // A failure prints the command line, and the script may hold a secret.
      create: `timeout ${Math.ceil(readiness.stageTimeoutSeconds)} sh -c "$(cat)"`,
      stdin: pulumi.secret(script),
      triggers: [vm.output("instance"), pulumi.secret(script)],
      logging: remote.Logging.None,
      addPreviousOutputInEnv: false,
    };
    const options = scope.options({
      dependsOn: made.slice(-1),
      // Running Pulumi with another SSH key, or a new timeout, must not run the command again.
      ignoreChanges: ["connection", "create"],
      additionalSecretOutputs: ["stdin", "triggers", "stdout", "stderr"],
    });
    made.push(new remote.Command(scope.childName(`command-${made.length + 1}`), args, options));
  }
  return made.map((command) => command.stdout);
}
