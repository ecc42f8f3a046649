import * as pulumi from "@pulumi/pulumi";
import { DynamicResource } from "../platform/pulumi/dynamic-resource.ts";
import { waitCommand } from "../platform/pulumi/wait-command.ts";
import type { Scope } from "../platform/pulumi/scope.ts";
import { type SshConnection, sshConnection } from "../platform/ssh/connection.ts";
import { writeHostKeys } from "../platform/ssh/run-script.ts";
import { guestTarget } from "./guest.ts";
import { domainUuid } from "./names.ts";
import type { Plan } from "./plan.ts";
import type { BaseImage, BaseImageProps } from "./runtime/base-image.ts";
import type { Claim } from "./runtime/claim.ts";
import type { DomainOutputs, DomainProps } from "./runtime/domain.ts";
import type { ReadyInput, ReadyResult } from "./runtime/ready.ts";
import type { Spec } from "./config/resolve.ts";
import { STAGES_BEFORE_CONFIG_SERVER } from "./stages.ts";

export interface Guest {
  ready: pulumi.Output<boolean>;
  connection: pulumi.Output<SshConnection>;
}

/** Registers the VM's resources, each after the one before. */
export async function registerVm(scope: Scope, spec: Spec, plan: Plan): Promise<Guest> {
  const claimed = claim(scope, spec, plan);
  const vm = domain(scope, spec, plan, [claimed, ...baseImage(scope, spec, plan, claimed)]);
  const { connection, passed } = await readinessGate(scope, spec, plan, vm);
  const done = await commands(scope, spec, vm, connection);
  const ready = pulumi.all([passed, ...done]).apply(() => {
    const { stage } = spec.readiness;
    const next = STAGES_BEFORE_CONFIG_SERVER.includes(stage) ? "" : " Masters may now start.";
    if (!plan.complete && !pulumi.runtime.isDryRun())
      scope.info(`${plan.machine.build.name} has passed ${stage}.${next}`);
    return true;
  });
  return { ready: pulumi.unsecret(ready), connection };
}

function claim(
  scope: Scope,
  { libvirtUri }: Spec,
  { machine: { owner, paths }, memories }: Plan,
): pulumi.Resource {
  const props = { libvirtUri, owner, image: paths.image, serialLog: paths.serialLog } satisfies Claim;
  const type = { name: "HypervisorClaim", module: "bootstrap-vm/runtime/claim", outputs: [] };
  return new DynamicResource<Claim>(scope, "claim", type, props, { dependsOn: memories });
}

function baseImage(
  scope: Scope,
  { libvirtUri }: Spec,
  { machine: { owner, build }, upload }: Plan,
  after: pulumi.Resource,
): pulumi.Resource[] {
  if (!build.image) return [];
  const props = {
    libvirtUri,
    owner,
    pool: build.pool,
    sha256: build.image,
    upload,
  } satisfies BaseImageProps;
  // A URL's query may hold a token.
  const sealed = upload?.url?.includes("?") ? { ...props, upload: pulumi.secret(upload) } : props;
  const type = { name: "BaseImage", module: "bootstrap-vm/runtime/base-image", outputs: [] };
  return [new DynamicResource<BaseImage>(scope, "image", type, sealed, { dependsOn: after })];
}

function domain(
  scope: Scope,
  spec: Spec,
  { machine, kept, complete }: Plan,
  dependsOn: pulumi.Resource[],
): DynamicResource<DomainOutputs> {
  const shouldRun = !(kept && complete);
  const props = {
    ...machine,
    libvirtUri: spec.libvirtUri,
    ignitionFile: spec.ignitionFile,
    shouldRun,
    instance: kept?.vm.stamp.instance,
    mend: kept?.drift.length ? kept.drift : undefined,
    start: (kept && shouldRun && kept.vm.state !== "running") || undefined,
  } satisfies DomainProps;
  const outputs = ["instance", "restarts", "reservation", "drift"] as const;
  const type = { name: "Domain", module: "bootstrap-vm/runtime/domain", outputs };
  return new DynamicResource<DomainOutputs>(scope, "domain", type, props, { dependsOn });
}

async function readinessGate(
  scope: Scope,
  spec: Spec,
  { machine: { owner, build, paths } }: Plan,
  vm: DynamicResource<DomainOutputs>,
): Promise<{ connection: pulumi.Output<SshConnection>; passed: pulumi.Output<unknown> }> {
  const { commands, ...readiness } = spec.readiness;
  const knownHostsFile = scope.workFile("known_hosts");
  const target = vm
    .output("instance")
    .apply((instance) => guestTarget(spec, { instance, build }, knownHostsFile));
  const machine = {
    name: build.name,
    libvirtUri: spec.libvirtUri,
    uuid: domainUuid(owner),
    serialLog: paths.serialLog,
  };
  const { result } = await waitCommand<ReadyInput, ReadyResult>(scope, "ready", {
    probe: "bootstrap-vm/runtime/ready",
    input: target.apply((target) => ({ ...readiness, ...machine, target })),
    triggers: [vm.output("instance"), vm.output("restarts").apply(String), readiness.stage],
  });
  const connection = pulumi.all([target, result]).apply(([target, { hostKeys }]) => {
    if (!pulumi.runtime.isDryRun()) writeHostKeys(knownHostsFile, hostKeys);
    return sshConnection(target, hostKeys);
  });
  return { connection, passed: result };
}

async function commands(
  scope: Scope,
  { readiness }: Spec,
  vm: DynamicResource<DomainOutputs>,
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
      // Another machine's key or a new timeout is no reason to run it again.
      ignoreChanges: ["connection", "create"],
      additionalSecretOutputs: ["stdin", "triggers", "stdout", "stderr"],
    });
    made.push(new remote.Command(scope.childName(`command-${made.length + 1}`), args, options));
  }
  return made.map((command) => command.stdout);
}
