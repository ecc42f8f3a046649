// What the SSH probe is given, and when it must run again.
import type { Spec } from "../config/resolve.ts";
import { type ReachableHosts, sshTarget } from "./hosts.ts";
import type { SshProbeInput } from "./ssh-probe.ts";

export function sshProbeInput(
  spec: Spec,
  { hosts, bastion }: ReachableHosts,
  knownHostsFile: string,
): SshProbeInput {
  return {
    hosts: hosts.map((host) => ({
      name: host.name,
      joined: host.joined,
      target: sshTarget(spec, host, bastion, knownHostsFile),
    })),
    cluster: spec.cluster,
    knownHostsFile,
    concurrency: spec.sshConcurrency,
    timeoutMinutes: spec.timeouts.sshMinutes,
  };
}

/** Changes when the bastion or any Machine is another one. */
export function sshTriggers({ hosts, bastion }: ReachableHosts): string[] {
  const jump = bastion ? [bastion.keyAlias ?? `${bastion.host}:${bastion.port}`] : [];
  return [...jump, ...hosts.map(({ machine }) => machine)];
}
