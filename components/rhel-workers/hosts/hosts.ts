// The hosts that a stack's Machines are, and the way to them.
import { isIPv4 } from "node:net";
import type { Machine } from "../../machine-api/objects.ts";
import type { MachineGoal, SetProgress } from "../../machine-api/progress.ts";
import type { SshHop, SshTarget } from "../../platform/ssh/config.ts";
import type { Spec } from "../config/resolve.ts";
import type { RhelHost } from "../outputs.ts";
import type { Bastion } from "./bastion.ts";

/** A RHEL Machine becomes a Node only when Ansible joins it, so an address is all there is to wait for. */
export const HAS_ADDRESS: MachineGoal = {
  isMet: (machine) => hostOf(machine, "") !== undefined,
  metText: "have an address",
  unmetText: () => "with no InternalDNS address",
};

export interface ReachableHosts {
  hosts: RhelHost[];
  bastion?: SshHop | undefined;
}

export function reachableHosts(sets: readonly SetProgress[], bastion: Bastion): ReachableHosts {
  return {
    hosts: sets.flatMap(({ name, ready }) => ready.flatMap((machine) => hostOf(machine, name) ?? [])),
    bastion: bastion.state === "ready" ? bastion.hop : undefined,
  };
}

/** The names of the hosts that run another AMI than this one. */
export function outdatedHosts(hosts: readonly RhelHost[], amiId: string): string[] {
  return hosts.filter(({ ami }) => ami !== amiId).map(({ name }) => name);
}

export function sshTarget(
  { user, identityFile }: Spec,
  { address, machine }: RhelHost,
  jump: SshHop | undefined,
  knownHostsFile: string,
): SshTarget {
  // The host key is filed under the Machine's name, which is never reused, whereas EC2 reuses addresses.
  return { host: address, port: 22, user, identityFile, keyAlias: machine, jump, knownHostsFile };
}

function hostOf({ metadata, spec, status, node }: Machine, machineSet: string): RhelHost | undefined {
  if (status?.phase !== "Provisioned" && status?.phase !== "Running") return undefined;
  const addresses = (wanted: string) =>
    status.addresses.flatMap(({ type, address }) => (type === wanted && address ? [address] : []));
  // The EC2 name comes first, and any of a custom DHCP domain after it. IPv6 comes before IPv4.
  const [dns] = addresses("InternalDNS");
  const ips = addresses("InternalIP");
  if (!dns) return undefined;
  return {
    name: status.nodeRef?.name ?? dns,
    address: ips.find((ip) => isIPv4(ip)) ?? ips[0] ?? dns,
    machine: metadata.name,
    machineSet,
    ami: spec?.providerSpec.value.ami.id ?? "",
    joined: node !== undefined,
  };
}
