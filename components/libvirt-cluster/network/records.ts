// Which names and ports lead where. The libvirt network, the zone files and haproxy.cfg all follow from this.
import type { Role } from "../../libvirt/domains/vm-definition.ts";

export interface Machine {
  role: Role;
  hostname: string;
  address: string;
}

export interface Topology {
  domain: string;
  /** The bootstrap VM is among them only while it exists. */
  machines: Machine[];
  loadBalancer?: string | undefined;
}

/** The names of one address. The first is its PTR record. */
export interface HostRecord {
  address: string;
  names: string[];
}

export function apiMachines({ machines }: Topology): Machine[] {
  return machines.filter(({ role }) => role !== "worker");
}

/** Where the routers may run. */
export function ingressMachines({ machines }: Topology): Machine[] {
  const workers = machines.filter(({ role }) => role === "worker");
  return workers.length > 0 ? workers : machines.filter(({ role }) => role === "master");
}

export function hostRecords({ domain, machines, loadBalancer }: Topology): HostRecord[] {
  const api = [`api.${domain}`, `api-int.${domain}`];
  return [
    ...(loadBalancer ? [{ address: loadBalancer, names: api }] : []),
    ...machines.map(({ role, hostname, address }) => ({
      address,
      names: [hostname, ...(loadBalancer || role === "worker" ? [] : api)],
    })),
  ];
}

/** What `*.apps` resolves to. */
export function wildcardAddresses(topology: Topology): string[] {
  return topology.loadBalancer
    ? [topology.loadBalancer]
    : ingressMachines(topology).map(({ address }) => address);
}

export function withoutBootstrap(topology: Topology): Topology {
  return { ...topology, machines: topology.machines.filter(({ role }) => role !== "bootstrap") };
}
