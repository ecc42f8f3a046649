import { oneLine, someOf } from "../platform/text.ts";
import { Finding } from "../platform/findings.ts";
import type { BuildSettings, VmDefinition, Reservation } from "./domains/vm-definition.ts";
import { type Network, reservationFor, subnetIndex } from "./networks.ts";
import type { HostCapabilities, Pool, HostInventory } from "./read-host.ts";

export interface HypervisorState extends HostInventory {
  host: HostCapabilities;
  pool: Pool | undefined;
  /** The reservation of the VM that is there now, which is removed together with it. */
  ownReservation: Reservation | undefined;
}

const FILE_POOLS = ["dir", "fs", "netfs"];

/**
 * Whether the hypervisor can define and start this VM. `section` is the config path that messages start with, and
 * `host` that of the VM's own address and MAC, where the section has several VMs.
 */
export function checkHypervisor(
  desired: VmDefinition,
  hypervisor: HypervisorState,
  section: string,
  host = section,
): Finding[] {
  const { build } = desired;
  return [
    ...checkPlatform(desired, hypervisor, section),
    ...checkPool(build, hypervisor, section),
    ...checkOtherDomains(build, hypervisor, section, host),
    ...(build.network.bridge
      ? checkBridge(build.network.bridge, hypervisor, section)
      : checkNetwork(build, hypervisor, section, host)),
  ];
}

function checkPlatform(
  { build, hardware }: VmDefinition,
  { host, version }: HypervisorState,
  section: string,
): Finding[] {
  const { architecture } = build;
  const types = host.guests[architecture];
  const findings: Finding[] = [];
  if (!["x86_64", "aarch64"].includes(architecture)) {
    findings.push(
      Finding.error(
        `${section}.architecture: the hypervisor is ${oneLine(architecture)}, whose guests cannot read Ignition from fw_cfg. Use an x86_64 or aarch64 hypervisor.`,
      ),
    );
  } else if (!types) {
    findings.push(
      Finding.error(
        `${section}.architecture: the hypervisor cannot run ${architecture}, only: ${listed(Object.keys(host.guests))}. Install QEMU for it, or use another hypervisor.`,
      ),
    );
  } else if (!types.includes(hardware.domainType)) {
    findings.push(
      Finding.error(
        `${section}.domainType: the hypervisor has no ${hardware.domainType} for ${architecture}. Turn on hardware virtualization, and check that /dev/kvm exists there.`,
      ),
    );
  }
  if (!version) {
    findings.push(
      Finding.note("The hypervisor does not report its version. Ignition needs libvirt 6.5 or later."),
    );
  } else if (build.image && isOlder(version, "6.5")) {
    findings.push(
      Finding.error(
        `${section}.libvirtUri: the hypervisor has libvirt ${oneLine(version)}, which cannot pass Ignition to a guest. Use 6.5 or later.`,
      ),
    );
  } else if (hardware.cpuMode === "maximum" && isOlder(version, "7.1")) {
    findings.push(
      Finding.error(
        `${section}.cpuMode: the hypervisor has libvirt ${oneLine(version)}, and the mode maximum needs 7.1 or later. Set cpuMode: host-model.`,
      ),
    );
  }
  return findings;
}

function isOlder(version: string, than: string): boolean {
  return version.localeCompare(than, "en", { numeric: true }) < 0;
}

function checkPool(
  { pool: name }: BuildSettings,
  { pool, poolNames }: HypervisorState,
  section: string,
): Finding[] {
  const place = `${section}.pool: ${name}`;
  if (!pool)
    return [
      Finding.error(
        `${place} is not a storage pool of the hypervisor. It has: ${listed(poolNames)}. Name one, or make one with \`virsh pool-define-as\`.`,
      ),
    ];
  if (!FILE_POOLS.includes(pool.type) || !pool.path.startsWith("/")) {
    return [
      Finding.error(
        `${place} is of type ${oneLine(pool.type)}, and Ignition's config must be a file. Use a pool of type ${FILE_POOLS.join(", ")}.`,
      ),
    ];
  }
  return pool.active ? [] : [Finding.error(`${place} is not running. Run \`virsh pool-start ${name}\`.`)];
}

function checkOtherDomains(
  { name, mac }: BuildSettings,
  { otherDomains }: HypervisorState,
  section: string,
  host: string,
): Finding[] {
  if (!otherDomains)
    return [
      Finding.note("The hypervisor does not list its domains, so the name and the MAC were not checked."),
    ];
  const findings: Finding[] = [];
  if (otherDomains.some((domain) => domain.name === name)) {
    findings.push(
      Finding.error(
        `${section}.name: the hypervisor has a domain named ${name} that is not this stack's. Choose another name, or remove that domain.`,
      ),
    );
  }
  const holder = otherDomains.find((domain) => domain.macs.includes(mac));
  if (holder)
    findings.push(
      Finding.error(
        `${host}.mac: ${mac} is in use by the domain ${oneLine(holder.name)}. Choose another, or remove that domain.`,
      ),
    );
  return findings;
}

function checkBridge(
  bridge: string,
  { interfaces, otherDomains = [] }: HypervisorState,
  section: string,
): Finding[] {
  if (!interfaces)
    return [
      Finding.note(`The hypervisor does not list its interfaces, so the bridge ${bridge} was not checked.`),
    ];
  // Some of libvirt's back ends list only the interfaces that they have a config file for.
  if ([...interfaces, ...otherDomains.flatMap((domain) => domain.bridges)].includes(bridge)) return [];
  return [
    Finding.error(
      `${section}.network.bridge: ${bridge} is not an interface of the hypervisor. It has: ${listed(interfaces)}. Name a bridge.`,
    ),
  ];
}

function checkNetwork(
  build: BuildSettings,
  { network, networkNames, ownReservation }: HypervisorState,
  section: string,
  host: string,
): Finding[] {
  const { name } = build.network;
  const place = `${section}.network.name: ${name}`;
  if (!network)
    return [
      Finding.error(
        `${place} is not a network of the hypervisor. It has: ${listed(networkNames)}. Name one, or set network.bridge.`,
      ),
    ];
  return [
    ...(network.active ? [] : [Finding.error(`${place} is not running. Run \`virsh net-start ${name}\`.`)]),
    ...checkAddress(build, network, ownReservation, host, host === section),
  ];
}

function checkAddress(
  build: BuildSettings,
  network: Network,
  own: Reservation | undefined,
  section: string,
  canBeStatic: boolean,
): Finding[] {
  const { ipAddress: ip, mac, prefixLength } = build;
  if (!ip) return [];
  const place = `${section}.ipAddress: ${ip}`;
  const where = `the network ${build.network.name}`;
  const subnet = network.subnets[subnetIndex(network, ip)];
  if (subnet?.address === ip)
    return [Finding.error(`${place} is the hypervisor's own address on ${where}. Choose another.`)];
  const wanted = reservationFor(build, network);
  if (!wanted) {
    // Without DHCP of its own, the network may well be bridged to a LAN that has it.
    const served = network.subnets
      .filter(({ hasDhcp }) => hasDhcp)
      .map((s) => `${s.address}/${s.prefixLength}`);
    if (prefixLength || served.length === 0) return [];
    return [
      Finding.error(
        `${place} cannot be reserved on ${where}, whose DHCP serves ${listed(served)}. Choose an IPv4 address there${canBeStatic ? ", or set netmask to make it static" : ""}.`,
      ),
    ];
  }
  const isOwn = (entry: Partial<Reservation>) =>
    entry.mac === own?.mac && entry.ip === own?.ip && own?.network === wanted.network;
  const others = network.reservations.filter(
    (entry) => !isOwn(entry) && !(entry.mac === mac && entry.ip === ip),
  );
  const clash = others.find(
    (entry) => entry.mac === mac || entry.ip === ip || (entry.name && entry.name === wanted.name),
  );
  if (clash) {
    const entry = oneLine([clash.mac, clash.ip, clash.name].filter(Boolean).join(" "));
    return [
      Finding.error(
        `${place} clashes with the DHCP entry "${entry}" of ${where}. Choose other values, or remove it with \`virsh net-update\`.`,
      ),
    ];
  }
  // dnsmasq keeps to a lease until it ends, whatever is reserved meanwhile.
  const lease = network.leases.find((entry) => entry.ip === ip && entry.mac !== mac);
  return lease && !prefixLength
    ? [
        Finding.error(
          `${place} is still leased to ${lease.mac} on ${where}. Choose another, or if that machine is gone, ${canBeStatic ? "set netmask to make the address static" : "wait for the lease to end"}.`,
        ),
      ]
    : [];
}

function listed(names: readonly string[]): string {
  return oneLine(someOf(names, 10)) || "none";
}
