import { oneLine, someOf } from "../platform/text.ts";
import { Finding } from "../platform/findings.ts";
import { gib } from "../platform/text.ts";
import type { ImageFacts } from "./image-stream.ts";
import type { Build, Machine, Reservation } from "./machine.ts";
import { type Network, reservationFor, subnetIndex } from "./network.ts";
import { PLACE } from "./config/resolve.ts";
import type { Host, Pool, Surroundings } from "./survey.ts";

export interface Hypervisor extends Surroundings {
  host: Host;
  pool: Pool | undefined;
  /** The reservation of the VM that is there now, which goes when it goes. */
  ownReservation: Reservation | undefined;
}

const GIB = 2 ** 30;
const FILE_POOLS = ["dir", "fs", "netfs"];
const MINIMUM = { vcpus: 4, memoryGiB: 16, diskGiB: 100 };

/** Whether the hypervisor can define and start this machine. */
export function checkHypervisor(machine: Machine, hypervisor: Hypervisor): Finding[] {
  const { build } = machine;
  return [
    ...checkPlatform(machine, hypervisor),
    ...checkPool(build, hypervisor),
    ...checkNeighbours(build, hypervisor),
    ...(build.network.bridge
      ? checkBridge(build.network.bridge, hypervisor)
      : checkNetwork(build, hypervisor)),
  ];
}

/** `image.packedBytes` is what has yet to be uploaded. */
export function checkSizes(
  { build, hardware }: Machine,
  image: ImageFacts | undefined,
  pool: Pool | undefined,
): Finding[] {
  const findings: Finding[] = [];
  if (image && build.diskGiB * GIB < image.virtualBytes) {
    findings.push(
      Finding.error(
        `${PLACE}.diskGiB: ${build.diskGiB} is smaller than the image (${gib(image.virtualBytes)}). Use ${Math.ceil(image.virtualBytes / GIB)} or more; the installer asks for ${MINIMUM.diskGiB}.`,
      ),
    );
  }
  const sizes = { vcpus: hardware.vcpus, memoryGiB: hardware.memoryMiB / 1024, diskGiB: build.diskGiB };
  const small = (Object.keys(MINIMUM) as (keyof typeof MINIMUM)[]).filter((key) => sizes[key] < MINIMUM[key]);
  if (small.length > 0) {
    const list = small.map((key) => `${key} ${sizes[key]} < ${MINIMUM[key]}`).join(", ");
    findings.push(Finding.warning(`${PLACE}: below OpenShift's documented minimum: ${list}.`));
  }
  if (!pool?.active) return findings;
  const needed = image?.packedBytes ?? 0;
  if (pool.freeBytes === undefined) {
    findings.push(
      Finding.note(`The pool ${build.pool} does not report its free space, so that was not checked.`),
    );
  } else if (pool.freeBytes <= needed) {
    findings.push(
      Finding.error(
        `${PLACE}.pool: ${build.pool} has ${gib(pool.freeBytes)} free, and the VM needs more than ${gib(needed)}. Make room, or use another pool.`,
      ),
    );
  } else if (pool.freeBytes < needed + build.diskGiB * GIB) {
    findings.push(
      Finding.warning(
        `${PLACE}.pool: ${build.pool} has ${gib(pool.freeBytes)} free, and the thin disk may grow to ${build.diskGiB} GiB.`,
      ),
    );
  }
  return findings;
}

function checkPlatform({ build, hardware }: Machine, { host, version }: Hypervisor): Finding[] {
  const { architecture } = build;
  const types = host.guests[architecture];
  const findings: Finding[] = [];
  if (!["x86_64", "aarch64"].includes(architecture)) {
    findings.push(
      Finding.error(
        `${PLACE}.architecture: the hypervisor is ${oneLine(architecture)}, whose guests cannot read Ignition from fw_cfg. Use an x86_64 or aarch64 hypervisor.`,
      ),
    );
  } else if (!types) {
    findings.push(
      Finding.error(
        `${PLACE}.architecture: the hypervisor cannot run ${architecture}, only: ${listed(Object.keys(host.guests))}. Install QEMU for it, or use another hypervisor.`,
      ),
    );
  } else if (!types.includes(hardware.domainType)) {
    findings.push(
      Finding.error(
        `${PLACE}.domainType: the hypervisor has no ${hardware.domainType} for ${architecture}. Turn on hardware virtualization, and check that /dev/kvm exists there.`,
      ),
    );
  }
  if (!version) {
    findings.push(
      Finding.note("The hypervisor does not report its version. Ignition needs libvirt 6.5 or later."),
    );
  } else if (build.image && version.localeCompare("6.5", "en", { numeric: true }) < 0) {
    findings.push(
      Finding.error(
        `${PLACE}.libvirtUri: the hypervisor has libvirt ${oneLine(version)}, which cannot pass Ignition to a guest. Use 6.5 or later.`,
      ),
    );
  }
  return findings;
}

function checkPool({ pool: name }: Build, { pool, poolNames }: Hypervisor): Finding[] {
  const place = `${PLACE}.pool: ${name}`;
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

function checkNeighbours({ name, mac }: Build, { otherDomains }: Hypervisor): Finding[] {
  if (!otherDomains)
    return [
      Finding.note("The hypervisor does not list its domains, so the name and the MAC were not checked."),
    ];
  const findings: Finding[] = [];
  if (otherDomains.some((domain) => domain.name === name)) {
    findings.push(
      Finding.error(
        `${PLACE}.name: the hypervisor has a domain named ${name} that is not this stack's. Choose another name, or remove that domain.`,
      ),
    );
  }
  const holder = otherDomains.find((domain) => domain.macs.includes(mac));
  if (holder)
    findings.push(
      Finding.error(
        `${PLACE}.mac: ${mac} is in use by the domain ${oneLine(holder.name)}. Choose another, or remove that domain.`,
      ),
    );
  return findings;
}

function checkBridge(bridge: string, { interfaces, otherDomains = [] }: Hypervisor): Finding[] {
  if (!interfaces)
    return [
      Finding.note(`The hypervisor does not list its interfaces, so the bridge ${bridge} was not checked.`),
    ];
  // Some of libvirt's back ends list only the interfaces that they have a config file for.
  if ([...interfaces, ...otherDomains.flatMap((domain) => domain.bridges)].includes(bridge)) return [];
  return [
    Finding.error(
      `${PLACE}.network.bridge: ${bridge} is not an interface of the hypervisor. It has: ${listed(interfaces)}. Name a bridge.`,
    ),
  ];
}

function checkNetwork(build: Build, { network, networkNames, ownReservation }: Hypervisor): Finding[] {
  const { name } = build.network;
  const place = `${PLACE}.network.name: ${name}`;
  if (!network)
    return [
      Finding.error(
        `${place} is not a network of the hypervisor. It has: ${listed(networkNames)}. Name one, or set network.bridge.`,
      ),
    ];
  return [
    ...(network.active ? [] : [Finding.error(`${place} is not running. Run \`virsh net-start ${name}\`.`)]),
    ...checkAddress(build, network, ownReservation),
  ];
}

function checkAddress(build: Build, network: Network, own: Reservation | undefined): Finding[] {
  const { ipAddress: ip, mac, prefixLength } = build;
  if (!ip) return [];
  const place = `${PLACE}.ipAddress: ${ip}`;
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
        `${place} cannot be reserved on ${where}, whose DHCP serves ${listed(served)}. Choose an IPv4 address there, or set netmask to make it static.`,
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
          `${place} is still leased to ${lease.mac} on ${where}. Choose another, or if that machine is gone, set netmask to make the address static.`,
        ),
      ]
    : [];
}

function listed(names: readonly string[]): string {
  return oneLine(someOf(names, 10)) || "none";
}
