// How far the Machines of some sets have come, and the hosts that they are.
import { isIPv4 } from "node:net";
import { oneLine } from "../platform/text.ts";
import type { RhelHost } from "./outputs.ts";
import { type Machine, machinesOf, NAMESPACE } from "./machine-api.ts";
import { sum } from "./replicas.ts";
import type { Fleet } from "./survey.ts";

export interface SetProgress {
  name: string;
  wanted: number;
  hosts: RhelHost[];
  /** Whether it has exactly its count, each with an address. */
  settled: boolean;
  /** What each other Machine is waiting for. */
  waiting: string[];
  /** What no wait will mend. */
  failures: string[];
}

/** `readyReplicas` stays unset until Ansible has joined the hosts, so the Machines are counted instead. */
export function progressOf(name: string, fleet: Fleet): SetProgress {
  const set = fleet.sets.find(({ metadata }) => metadata.name === name);
  if (!set || set.metadata.deletionTimestamp) {
    return { name, wanted: 0, hosts: [], settled: false, waiting: [], failures: [goneFault(name)] };
  }
  const wanted = set.spec.replicas;
  const machines = machinesOf(set, fleet.machines).toSorted((a, b) =>
    a.metadata.name < b.metadata.name ? -1 : 1,
  );
  const hosts = machines.flatMap((machine) => hostOf(machine, name) ?? []);
  const waiting = machines.filter((machine) => !hostOf(machine, name)).map(waitOf);
  const surplus = machines.length - wanted;
  if (surplus < 0) waiting.push(`the set has not made ${-surplus} of its Machines`);
  if (surplus > 0) waiting.push(`the set has not removed ${surplus} of its Machines`);
  // A set that shrinks removes its failed Machines first.
  const failures = surplus > 0 ? [] : machines.flatMap((machine) => failureOf(machine) ?? []);
  return { name, wanted, hosts, settled: waiting.length === 0, waiting, failures };
}

/** "3 of 5". */
export function tally(sets: readonly SetProgress[]): string {
  return `${sum(sets.map(({ hosts, wanted }) => Math.min(hosts.length, wanted)))} of ${sum(sets.map(({ wanted }) => wanted))}`;
}

export function goneFault(name: string): string {
  return `MachineSet ${name} is gone from the cluster, or is being deleted. Once it is gone, \`pulumi up --refresh\` makes it again.`;
}

export function failureOf({ metadata: { name }, status }: Machine): string | undefined {
  if (status?.phase !== "Failed") return undefined;
  const cause = oneLine(status.errorMessage ?? status.errorReason ?? "it gives no reason", 600).replace(
    /\.$/,
    "",
  );
  return `Machine ${name} failed: ${cause}. Its set does not replace it: mend the cause and run \`pulumi up\`, then \`oc delete -n ${NAMESPACE} machine.machine.openshift.io ${name}\`.`;
}

function hostOf({ metadata, spec, status }: Machine, machineSet: string): RhelHost | undefined {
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
    joined: status.nodeRef !== undefined,
  };
}

function waitOf({ metadata: { name }, status }: Machine): string {
  if (!status?.phase) return `${name} has no phase yet; check the machine controller and its AWS credentials`;
  if (status.phase !== "Provisioning")
    return `${name} is ${oneLine(status.phase)}, with no InternalDNS address`;
  const causes = status.providerStatus.conditions.flatMap((condition) =>
    condition.status === "False" && condition.message ? [oneLine(condition.message)] : [],
  );
  return `${name} is Provisioning: ${causes.join("; ") || "AWS has reported no fault; check that the user-data Secret exists"}`;
}
