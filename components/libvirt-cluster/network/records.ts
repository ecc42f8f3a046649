// Which names and ports lead where. The libvirt network, the zone files and haproxy.cfg all follow from this.
import type { Role } from "../../libvirt/domains/vm-definition.ts";
import type { RouterNodes } from "./routers.ts";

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
  /** Unset if nothing says, so that any node may have one. */
  routers?: RouterNodes | undefined;
}

/** The routes without which the console, authentication and ingress operators do not become available. */
const INSTALLATION_ROUTES = [
  "console-openshift-console",
  "oauth-openshift",
  "canary-openshift-ingress-canary",
];

/** The names of one address. The first is its PTR record. */
export interface HostRecord {
  address: string;
  names: string[];
}

export function apiMachines({ machines }: Topology): Machine[] {
  return machines.filter(({ role }) => role !== "worker");
}

export function nodeMachines({ machines }: Topology): Machine[] {
  return machines.filter(({ role }) => role !== "bootstrap");
}

/** Where the routers may run. */
export function routerMachines(topology: Topology): Machine[] {
  const nodes = nodeMachines(topology);
  const chosen = nodes.filter(({ role }) => `${role}s` === topology.routers);
  return chosen.length > 0 ? chosen : nodes;
}

/** The records of a network that Shiftyard creates. Its `*.apps` is an alias of `apps`, which is among them. */
export function hostRecords(topology: Topology): HostRecord[] {
  const apps = `apps.${topology.domain}`;
  const routes = [apps, ...INSTALLATION_ROUTES.map((route) => `${route}.${apps}`)];
  const ingress = wildcardAddresses(topology);
  return machineRecords(topology).map(({ address, names }) => ({
    address,
    names: ingress.includes(address) ? [...names, ...routes] : names,
  }));
}

/** The names of the machines and of the API. */
export function machineRecords({ domain, machines, loadBalancer }: Topology): HostRecord[] {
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
    : routerMachines(topology).map(({ address }) => address);
}

export function withoutBootstrap(topology: Topology): Topology {
  return { ...topology, machines: nodeMachines(topology) };
}
