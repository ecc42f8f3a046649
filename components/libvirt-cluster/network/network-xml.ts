// The libvirt network that `network.create` asks for, and how a live one differs from it.
import { domainUuid } from "../../libvirt/names.ts";
import type { Network } from "../../libvirt/networks.ts";
import { type Element, toXml } from "../../libvirt/xml.ts";
import { sameJson } from "../../platform/json.ts";
import type { HostRecord } from "./records.ts";
import { subnetLayout } from "./subnet.ts";

export interface NetworkSettings {
  name: string;
  /** The hypervisor's own address and the prefix length: `192.168.126.1/24`. */
  subnet: string;
  domain: string;
  hosts: HostRecord[];
}

export interface LiveSettings extends NetworkSettings {
  /** dnsmasq's options, which it reads only when the network starts. */
  options: string[];
}

export interface LiveNetwork {
  active: boolean;
  autostart: boolean;
  /** Whether it runs with no guest plugged in, so that a restart would cut none off. */
  idle: boolean;
  /** What dnsmasq serves now. */
  running: LiveSettings;
  /** What its next start would use. */
  saved: LiveSettings;
}

/** A stored format, like the names of volumes. */
export function networkUuid(owner: string): string {
  return domainUuid(`${owner}.network`);
}

/**
 * libvirt's DNS entries cannot be wildcards, and dnsmasq's options cannot change on a running network. So the
 * wildcard is a constant alias of a name that has entries. It then also gives every address, as `address=` does only
 * from dnsmasq 2.86. An alias may be a wildcard only in a zone for which dnsmasq is authoritative.
 */
function wildcardOptions(domain: string): string[] {
  const apps = `apps.${domain}`;
  return [
    `local=/${apps}/`,
    // The dnsmasq of RHEL 8 does not start without an interface here, and on a real one it would answer nothing else.
    `auth-server=${apps},shiftyard-none`,
    `auth-zone=${apps}`,
    "auth-ttl=5",
    `cname=*.${apps},${apps}`,
  ];
}

/** The addresses that an earlier release fixed for `*.apps`, which hold until the network next starts. */
export function fixedWildcard({ domain, options }: LiveSettings): string[] {
  const prefix = fixedOption(domain);
  return options.flatMap((option) => (option.startsWith(prefix) ? option.slice(prefix.length) : []));
}

function fixedOption(domain: string): string {
  return `address=/apps.${domain}/`;
}

export function hasWildcard(settings: LiveSettings): boolean {
  return wildcardOptions(settings.domain).every((option) => settings.options.includes(option));
}

/** Each VM adds and removes its own reservation, so those that exist are kept. So are the user's own options. */
export function networkXml(
  owner: string,
  { name, subnet, domain, hosts }: NetworkSettings,
  { reservations = [], options = [] }: Partial<Pick<Network, "reservations"> & Pick<LiveSettings, "options">>,
): string {
  const kept = options.filter((option) => !option.startsWith(fixedOption(domain)));
  const allOptions = [...new Set([...wildcardOptions(domain), ...kept])];
  const { gateway, prefixLength, dynamic } = subnetLayout(subnet);
  const network = {
    "@xmlns:dnsmasq": "http://libvirt.org/schemas/network/dnsmasq/1.0",
    name,
    uuid: networkUuid(owner),
    forward: { "@mode": "nat" },
    bridge: { "@stp": "off", "@delay": 0 },
    domain: { "@name": domain, "@localOnly": "yes" },
    dns: { host: hosts.map(hostElement) },
    ip: {
      "@address": gateway,
      "@prefix": prefixLength,
      dhcp: {
        range: { "@start": dynamic.start, "@end": dynamic.end },
        host: reservations.map(({ mac, ip, name }) => ({ "@mac": mac, "@ip": ip, "@name": name })),
      },
    },
    "dnsmasq:options": { "dnsmasq:option": allOptions.map((option) => ({ "@value": option })) },
  };
  return toXml({ network });
}

export function hostElement({ address, names }: HostRecord): object {
  return { "@ip": address, hostname: names };
}

export function settingsIn(network: Element): LiveSettings {
  return {
    name: network.text("name") ?? "",
    subnet: `${network.text("ip/@address")}/${network.text("ip/@prefix")}`,
    domain: network.text("domain/@name") ?? "",
    hosts: network.all("dns/host").map((host) => ({
      address: host.text("@ip") ?? "",
      names: host.all("hostname").map((name) => name.content),
    })),
    options: network.all("options/option").flatMap((option) => option.text("@value") ?? []),
  };
}

/** Whether only a restart, which cuts off every guest, can make the network fit for the cluster. */
export function needsRestart({ running }: LiveNetwork, wanted: NetworkSettings): boolean {
  return (["name", "subnet", "domain"] as const).some((key) => running[key] !== wanted[key]);
}

/** The records of `records` that `others` lacks. */
export function recordsNotIn(records: readonly HostRecord[], others: readonly HostRecord[]): HostRecord[] {
  return records.filter((record) => !others.some((other) => sameJson(record, other)));
}

/** What `up` has to do to the network, in words. */
export function networkChanges(live: LiveNetwork | undefined, wanted: NetworkSettings): string[] {
  if (!live) return ["create it"];
  if (needsRestart(live, wanted)) return ["create it anew"];
  const hasOtherHosts = ({ hosts }: NetworkSettings) =>
    hosts.length !== wanted.hosts.length || recordsNotIn(hosts, wanted.hosts).length > 0;
  return [
    ...(live.active ? [] : ["start it"]),
    ...(live.autostart ? [] : ["start it with the hypervisor"]),
    ...([live.running, live.saved].some(hasOtherHosts) ? ["update its DNS records"] : []),
    ...(hasWildcard(live.saved) ? [] : ["save a *.apps that follows the nodes"]),
    ...(live.idle && !hasWildcard(live.running) ? ["restart it while no guest uses it"] : []),
  ];
}
