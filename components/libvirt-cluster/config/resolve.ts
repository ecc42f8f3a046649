import { z } from "zod";
import { MINIMUM_SIZES } from "../../libvirt/check-sizes.ts";
import { checkCpuMode } from "../../libvirt/config-schema.ts";
import type { Role } from "../../libvirt/domains/vm-definition.ts";
import { AnsibleVars } from "../../platform/config/ansible-vars.ts";
import { parseConfig } from "../../platform/config/parse-config.ts";
import { failOn } from "../../platform/errors.ts";
import { addressAt, subnetLayout } from "../network/subnet.ts";
import { configFromPlaybook } from "./playbook-vars.ts";
import { libvirtClusterSchema } from "./schema.ts";

/** Starts every message about a key. */
export const PLACE = "libvirtCluster";

/** Where each role's addresses start in a network that Shiftyard creates. Running nodes have these. */
const FIRST_ADDRESS = { bootstrap: 9, master: 10, worker: 20 };
const SERVICE_NAMES = ["api", "api-int", "apps"];

type Config = z.output<typeof libvirtClusterSchema>;
type Nodes = NonNullable<Config["masters"]>;

export interface Host {
  /** Its config path, for messages. */
  place: string;
  role: Role;
  /** The first label of its host name, which identifies it in the stack. */
  label: string;
  /** As configured: it may lack the cluster's domain. */
  hostname: string;
  mac: string | undefined;
  ipAddress: string;
  vcpus: number;
  memoryGiB: number;
  diskGiB: number;
  extraDisksGiB: number[];
}

/** The args, with defaults and the playbooks' variables filled in, and counts turned into hosts. */
export interface Spec extends Omit<Config, "bootstrap" | "masters" | "workers" | "network"> {
  network: NonNullable<Config["network"]>;
  /** The bootstrap VM, the masters and the workers, in that order. */
  hosts: Host[];
}

export function resolveConfig(args: unknown): Spec {
  const config = withPlaybook(parseConfig(libvirtClusterSchema, args, PLACE));
  const { bootstrap, masters = {}, workers = {}, network = {}, ...rest } = config;
  const lone = { hosts: [{ ...bootstrap, hostname: bootstrap?.hostname ?? "bootstrap" }] };
  const hosts = [
    ...hostsOf("bootstrap", lone, 1, network.create).map((host) => ({
      ...host,
      place: `${PLACE}.bootstrap`,
    })),
    ...hostsOf("master", masters, 3, network.create),
    ...hostsOf("worker", workers, 0, network.create),
  ];
  const spec = { ...rest, network, hosts };
  const errors = config.network
    ? [...checkAddresses(spec), ...checkDuplicates(hosts)]
    : [`${PLACE}.network: is required. Set network.create to a free subnet, such as 192.168.126.0/24.`];
  failOn([...new Set([...errors, ...checkTopology(hosts), ...checkCpuMode(spec, PLACE)])]);
  return spec;
}

function withPlaybook(config: Config): Config {
  if (!config.ansibleVars) return config;
  const read = configFromPlaybook(AnsibleVars.read(config.ansibleVars, `${PLACE}.ansibleVars`), config);
  // Checked by themselves, so that a message says where a bad value came from.
  const { network, timeZone, dnsServer, loadBalancer, bootstrap, masters, workers } =
    libvirtClusterSchema.shape;
  const origin = z.object({
    ansibleVars: z.object({ network, timeZone, dnsServer, loadBalancer, bootstrap, masters, workers }),
  });
  const filled = parseConfig(origin, { ansibleVars: read }, PLACE).ansibleVars;
  return {
    ...config,
    ...filled,
    bootstrap: { ...config.bootstrap, ...filled.bootstrap },
    masters: { ...config.masters, ...filled.masters },
    workers: { ...config.workers, ...filled.workers },
  };
}

function hostsOf(role: Role, nodes: Nodes, defaultCount: number, subnet: string | undefined): Host[] {
  const counted = Array.from({ length: nodes.count ?? defaultCount }, (_, n) => ({
    hostname: `${role}-${n}`,
  }));
  const hosts: NonNullable<Nodes["hosts"]> = nodes.hosts ?? counted;
  return hosts.map((host, index) => {
    const size = (key: "vcpus" | "memoryGiB" | "diskGiB") =>
      host[key] ?? nodes[key] ?? MINIMUM_SIZES[role][key];
    const hostname = host.hostname.toLowerCase();
    return {
      place: `${PLACE}.${role}s${nodes.hosts ? `.hosts[${index}]` : ""}`,
      role,
      label: hostname.replace(/\..*/, ""),
      hostname,
      mac: host.mac?.toLowerCase(),
      ipAddress: host.ipAddress ?? (subnet ? addressAt(subnet, FIRST_ADDRESS[role] + index) : ""),
      vcpus: size("vcpus"),
      memoryGiB: size("memoryGiB"),
      diskGiB: size("diskGiB"),
      extraDisksGiB: host.extraDisksGiB ?? nodes.extraDisksGiB ?? [],
    };
  });
}

function checkTopology(hosts: readonly Host[]): string[] {
  const [masters, workers] = ["master", "worker"].map(
    (role) => hosts.filter((host) => host.role === role).length,
  );
  if (masters === 1 && workers === 0) {
    return [
      `${PLACE}.masters: one master and no workers is a single-node installation, which Shiftyard does not do. Use three masters.`,
    ];
  }
  return [1, 3, 4, 5].includes(masters ?? 0)
    ? []
    : [`${PLACE}.masters: ${masters} masters are not a control plane that OpenShift installs. Use three.`];
}

function checkAddresses({ network, hosts, loadBalancer }: Spec): string[] {
  const layout = network.create ? subnetLayout(network.create) : undefined;
  if (layout && (layout.prefixLength < 16 || layout.prefixLength > 28)) {
    return [
      `${PLACE}.network.create: ${network.create} is too ${layout.prefixLength < 16 ? "large" : "small"}. Use a prefix from /16 to /28.`,
    ];
  }
  return hosts.flatMap(({ place, role, label, ipAddress, mac }) => {
    const missing = [!ipAddress && "ipAddress", network.bridge && !mac && "mac"]
      .filter(Boolean)
      .join(" and ");
    if (missing) {
      const where =
        role === "bootstrap" || place.endsWith("]") ? "Set it here" : "List hosts in place of count";
      return `${place}: on a network of your own, each VM needs its ${missing}. ${where}, or use network.create.`;
    }
    if (layout && !layout.isGuestAddress(ipAddress)) {
      return `${place}: ${label} would have the address ${ipAddress}, which is not one for guests in ${network.create}. Use a larger subnet, or another ipAddress.`;
    }
    return ipAddress === loadBalancer
      ? `${PLACE}.loadBalancer: ${ipAddress} is the address of ${label}. Choose another.`
      : [];
  });
}

function checkDuplicates(hosts: readonly Host[]): string[] {
  const keys = { label: "host name", mac: "mac", ipAddress: "ipAddress" } as const;
  return hosts.flatMap((host) => [
    ...(SERVICE_NAMES.includes(host.label)
      ? [`${host.place}: ${host.label} is a name of the cluster itself. Choose another host name.`]
      : []),
    ...(["label", "mac", "ipAddress"] as const).flatMap((key) => {
      const first = hosts.find((other) => other[key] === host[key]);
      return host[key] && first !== host
        ? `${host.place}: the ${keys[key]} ${host[key]} is also that of ${first?.label} (${first?.place}). Give each VM its own.`
        : [];
    }),
  ]);
}
