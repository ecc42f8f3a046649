// From Machines to hosts that Ansible can use: write the files, log in to each host, and run `joinCommand`.
// Throughout, `found` is undefined where a preview does not know the hosts yet.
import * as pulumi from "@pulumi/pulumi";
import { orUnknown } from "../../platform/pulumi/component.ts";
import { DynamicResource } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import { knownValue } from "../../platform/pulumi/sdk-internals.ts";
import { waitCommand, type WaitCommand } from "../../platform/pulumi/wait-command.ts";
import { sshConnection, type SshConnection } from "../../platform/ssh/connection.ts";
import { type HostKeys, readHostKeys, writeHostKeys } from "../../platform/ssh/run-script.ts";
import { type HandOverFiles, joinProbeInput, writeFiles } from "../ansible/files.ts";
import type { JoinProbeInput } from "../ansible/join-probe.ts";
import type { Spec } from "../config/resolve.ts";
import { type ReachableHosts, sshTarget } from "../hosts/hosts.ts";
import { followReplacements } from "../hosts/replacements.ts";
import { sshProbeInput, sshTriggers } from "../hosts/ssh-input.ts";
import type { SshProbeInput } from "../hosts/ssh-probe.ts";
import type { RhelHost } from "../outputs.ts";
import { JOIN_ROUND } from "./join-round.ts";

export const SSH_PROBE = "rhel-workers/ssh-probe";
export const JOIN_PROBE = "rhel-workers/join-probe";

const STILL_UNJOINED =
  "rhelWorkers.joinCommand succeeded, but some hosts still lack a Node. The next `up` runs it again.";

interface HandOverOptions {
  files: HandOverFiles;
  found: ReachableHosts | undefined;
  joinPending: boolean;
  after: pulumi.Resource;
  /** The hosts as they are after a join. */
  readAgain(): Promise<ReachableHosts | undefined>;
}

interface HandOverResult {
  hosts: RhelHost[] | undefined;
  /** Depends on the SSH and join Commands, so whatever uses it comes after them. */
  ready: pulumi.Output<{ hosts: RhelHost[]; connections: Record<string, SshConnection> }>;
}

export async function handOver(scope: Scope, spec: Spec, options: HandOverOptions): Promise<HandOverResult> {
  const { files, joinPending, after } = options;
  let { found } = options;
  // Files are not resources, so a new CI runner gets them without showing a change.
  const write = () => {
    if (found && !scope.isPreview) writeFiles(spec, files, found, scope.secret);
  };

  write();
  const ssh = await declareSshCommand(scope, spec, options);
  let newKeys: HostKeys = {};
  if (ssh && found && !scope.isPreview) {
    const follow = {
      knownHostsFile: files.knownHostsFile,
      readAgain: () => options.readAgain(),
      report: scope.status,
    };
    ({ found, keys: newKeys } = await followReplacements(spec, found, follow));
    write();
  }
  const join = await declareJoinCommand(scope, spec, { ...options, found, after: ssh?.resource ?? after });
  if (join && joinPending) {
    found = await options.readAgain();
    write();
    if (found?.hosts.some(({ joined }) => !joined)) scope.warn(STILL_UNJOINED);
  }

  const ready = pulumi
    .all([orUnknown(found), ssh?.result ?? {}, join?.resource.urn, after.urn])
    .apply(([{ hosts, bastion }, keys]) => {
      const connect = (host: RhelHost) =>
        sshConnection(sshTarget(spec, host, bastion, files.knownHostsFile), { ...keys, ...newKeys });
      return pulumi.output({
        hosts,
        connections: Object.fromEntries(hosts.map((host) => [host.name, connect(host)])),
      });
    });
  // The secret connections would make every output secret. The component marks that one output again.
  return { hosts: found?.hosts, ready: pulumi.unsecret(ready) };
}

/** Logs in to the hosts, unless they are those of the last run. Undefined if it is turned off. */
async function declareSshCommand(
  scope: Scope,
  spec: Spec,
  { files: { knownHostsFile }, found, after }: HandOverOptions,
): Promise<WaitCommand<HostKeys> | undefined> {
  if (!spec.waitForSsh) return undefined;
  const input = found && sshProbeInput(spec, found, knownHostsFile);
  const withCluster = pulumi.output(
    orUnknown(input && { ...input, cluster: scope.storedCluster(spec.cluster) }),
  );
  const args = {
    probe: SSH_PROBE,
    input: withCluster as pulumi.Output<SshProbeInput>,
    triggers: orUnknown(found && sshTriggers(found)),
  };
  const ssh = await waitCommand<SshProbeInput, HostKeys>(scope, "ssh", args, { dependsOn: [after] });
  const keys = await knownValue(ssh.result);
  // The probe may have run on another machine, so the file is rebuilt from the keys in state.
  if (input && keys && !scope.isPreview) {
    const targets = input.hosts.map(({ target }) => target);
    writeHostKeys(knownHostsFile, { ...readHostKeys(knownHostsFile, targets), ...keys });
  }
  return ssh;
}

/** Runs `joinCommand` if hosts lack a Node, and waits for it. Undefined if there is none. */
async function declareJoinCommand(
  scope: Scope,
  spec: Spec,
  { files, found, joinPending, after }: HandOverOptions,
): Promise<WaitCommand<void> | undefined> {
  if (!spec.joinCommand) return undefined;
  const round = new DynamicResource(scope, "join-round", JOIN_ROUND, { offered: joinPending, kept: 0 });
  const input = found && joinProbeInput(spec.joinCommand, spec, files, found);
  const args = {
    probe: JOIN_PROBE,
    input: pulumi.secret(orUnknown(input)) as pulumi.Output<JoinProbeInput>,
    triggers: [round.output("kept").apply(String)],
  };
  // The user's command may print secrets.
  const opts = { dependsOn: [after], additionalSecretOutputs: ["stdin", "stderr"] };
  const join = await waitCommand<JoinProbeInput, void>(scope, "join", args, opts);
  await knownValue(join.result);
  return join;
}
