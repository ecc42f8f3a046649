import { requireAbsent } from "./absence.ts";
import type { Virsh } from "./virsh.ts";
import type { BuildSettings, Reservation } from "./domains/vm-definition.ts";
import { inSubnet, prefixLengthOf } from "./subnets.ts";
import { Element, toXml } from "./xml.ts";

export interface Subnet {
  address: string;
  prefixLength: number;
  hasDhcp: boolean;
}

/** A libvirt network. */
export interface Network {
  active: boolean;
  persistent: boolean;
  /** One for each `<ip>` element, in order. */
  subnets: Subnet[];
  reservations: Partial<Omit<Reservation, "network">>[];
  leases: { mac: string; ip: string }[];
}

/** Undefined only if the network is known to be absent. */
export async function readNetwork(virsh: Virsh, name: string): Promise<Network | undefined> {
  const commands = ["net-dumpxml", "net-info", "net-dhcp-leases"];
  const [xml, info, leases = ""] = await virsh.tryEach(commands.map((command) => [command, name]));
  if (!xml || !info) {
    await requireAbsent(virsh, "network", name);
    return undefined;
  }
  const network = Element.parse(xml);
  return {
    active: /^Active:\s+yes/m.test(info),
    persistent: /^Persistent:\s+yes/m.test(info),
    subnets: network.all("ip").map((ip) => {
      const address = ip.text("@address") ?? "";
      const prefixLength = prefixLengthOf(ip.text("@prefix") ?? ip.text("@netmask") ?? "", address) ?? 24;
      return { address, prefixLength, hasDhcp: ip.all("dhcp").length > 0 };
    }),
    reservations: network.all("ip/dhcp/host").map((host) => ({
      mac: host.text("@mac")?.toLowerCase(),
      ip: host.text("@ip"),
      name: host.text("@name"),
    })),
    leases: [...leases.matchAll(/(\S+)\s+ipv4\s+([\d.]+)/g)].map(([, mac = "", ip = ""]) => ({ mac, ip })),
  };
}

/** The reservation that a VM needs. A static address gets one too, so that DHCP does not lease it to another. */
export function reservationFor(build: BuildSettings, network: Network): Reservation | undefined {
  const { mac, ipAddress: ip, hostname } = build;
  // DHCPv6 knows its clients by an id that the guest makes up, not by MAC.
  if (!build.network.name || !ip || ip.includes(":") || !network.subnets[subnetIndex(network, ip)]?.hasDhcp)
    return undefined;
  // libvirt takes only names that start with a letter.
  return { network: build.network.name, mac, ip, name: hostname?.match(/^[a-z].*/i)?.[0] };
}

export function isReserved(network: Network, { mac, ip }: Reservation): boolean {
  return network.reservations.some((entry) => entry.mac === mac && entry.ip === ip);
}

export function subnetIndex({ subnets }: Network, ip: string): number {
  return subnets.findIndex(({ address, prefixLength }) => inSubnet(ip, address, prefixLength));
}

/** Adds or deletes a reservation, unless that is done already. */
export async function setReserved(virsh: Virsh, reservation: Reservation, reserved: boolean): Promise<void> {
  const { network: networkName, mac, ip, name } = reservation;
  const network = await readNetwork(virsh, networkName);
  if (!network || isReserved(network, reservation) === reserved) return;
  const host = { "@mac": mac, "@ip": ip, "@name": reserved ? name : undefined };
  await virsh.run([
    ...["net-update", networkName, reserved ? "add-last" : "delete", "ip-dhcp-host", toXml({ host })],
    ...["--parent-index", String(subnetIndex(network, ip))],
    ...(network.active ? ["--live"] : []),
    ...(network.persistent ? ["--config"] : []),
  ]);
}
