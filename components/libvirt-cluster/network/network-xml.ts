// The libvirt network that `network.create` asks for, and how a live one differs from it.
import { domainUuid } from "../../libvirt/names.ts";
import type { Network } from "../../libvirt/networks.ts";
import { type Element, toXml } from "../../libvirt/xml.ts";
import { sameJson } from "../../platform/json.ts";
import type { HostRecord } from "./records.ts";
import { subnetLayout } from "./subnet.ts";

export interface NetworkSettings {
  name: string;
  /** The hypervisor's own address and the prefix length: `192.0.2.1/24`. */
  subnet: string;
  domain: string;
  hosts: HostRecord[];
  wildcard: string[];
}

export interface LiveNetwork {
  active: boolean;
  autostart: boolean;
  /** What dnsmasq serves now. */
  running: NetworkSettings;
  /** What its next start would use. */
  saved: NetworkSettings;
}

/** A stored format, like the names of volumes. */
export function networkUuid(owner: string): string {
  return domainUuid(`${owner}.network`);
}

/** Each VM adds and removes its own reservation, so those that exist are passed in to be kept. */
export function networkXml(
  owner: string,
  { name, subnet, domain, hosts, wildcard }: NetworkSettings,
  reservations: Network["reservations"],
): string {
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
    // libvirt's own DNS entries cannot be wildcards.
    "dnsmasq:options": {
      "dnsmasq:option": wildcard.map((address) => ({ "@value": `address=/apps.${domain}/${address}` })),
    },
  };
  return toXml({ network });
}

export function hostElement({ address, names }: HostRecord): object {
  return { "@ip": address, hostname: names };
}

export function settingsIn(network: Element): NetworkSettings {
  return {
    name: network.text("name") ?? "",
    subnet: `${network.text("ip/@address")}/${network.text("ip/@prefix")}`,
    domain: network.text("domain/@name") ?? "",
    hosts: network.all("dns/host").map((host) => ({
      address: host.text("@ip") ?? "",
      names: host.all("hostname").map((name) => name.content),
    })),
    wildcard: network
      .all("options/option")
      .flatMap((option) => /^address=\/apps\..*\/(.*)/.exec(option.text("@value") ?? "")?.[1] ?? []),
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
    ...(sameJson(live.saved.wildcard, wanted.wildcard) ? [] : ["save the new addresses of *.apps"]),
  ];
}
