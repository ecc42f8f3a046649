// What the preflight needs to know about a hypervisor. Nothing here changes it.
import { ShiftyardError } from "../platform/errors.ts";
import { requireAbsent } from "./absence.ts";
import type { Virsh } from "./virsh.ts";
import type { BuildSettings } from "./domains/vm-definition.ts";
import { domainUuid } from "./names.ts";
import { type Network, readNetwork } from "./networks.ts";
import { linesOf } from "./volumes.ts";
import { Element } from "./xml.ts";

export interface HostCapabilities {
  architecture: string;
  /** The domain types that it can run, by guest architecture. */
  guests: Record<string, string[]>;
  /** 0 if it does not say. */
  memoryMiB: number;
}

export interface Pool {
  type: string;
  path: string;
  active: boolean;
  freeBytes: number | undefined;
}

export interface OtherDomain {
  name: string;
  macs: string[];
  bridges: string[];
  networks: string[];
  /** Its memory, if it runs. */
  runningMiB?: number | undefined;
}

/** Whatever is undefined here, apart from `network`, is something that the hypervisor would not report. */
export interface HostInventory {
  version: string | undefined;
  poolNames: string[];
  networkNames: string[];
  network: Network | undefined;
  interfaces: string[] | undefined;
  otherDomains: OtherDomain[] | undefined;
}

export async function readHost(virsh: Virsh): Promise<HostCapabilities> {
  const capabilities = Element.parse(await virsh.run(["capabilities"]));
  const guests = capabilities
    .all("guest/arch")
    .map(
      (arch) =>
        [
          arch.text("@name") ?? "",
          arch.all("domain").flatMap((domain) => domain.text("@type") ?? []),
        ] as const,
    );
  const cells = capabilities.all("host/topology/cells/cell");
  return {
    architecture: capabilities.text("host/cpu/arch") ?? "",
    guests: Object.fromEntries(guests),
    memoryMiB: cells.reduce((sum, cell) => sum + Number(cell.text("memory") ?? 0) / 1024, 0),
  };
}

/** Undefined only if the pool is known to be absent. */
export async function readPool(virsh: Virsh, name: string): Promise<Pool | undefined> {
  // libvirt's figures and its list of volumes date from the last time that it looked.
  const [, xml, info] = await virsh.tryEach(
    ["pool-refresh", "pool-dumpxml", "pool-info"].map((command) => [command, name]),
  );
  if (!xml || !info) {
    await requireAbsent(virsh, "pool", name);
    return undefined;
  }
  const pool = Element.parse(xml);
  return {
    type: pool.text("@type") ?? "",
    path: pool.text("target/path") ?? "",
    active: /^State:\s+running/m.test(info),
    freeBytes: Number(pool.text("capacity")) > 0 ? Number(pool.text("available")) : undefined,
  };
}

export async function readHostInventory(
  virsh: Virsh,
  owner: string,
  attachment: BuildSettings["network"],
): Promise<HostInventory> {
  const [[version, pools, networks, interfaces, uuids], network] = await Promise.all([
    virsh.tryEach([
      ["version", "--daemon"],
      ["pool-list", "--all", "--name"],
      ["net-list", "--all", "--name"],
      ["iface-list", "--all"],
      ["list", "--all", "--uuid"],
    ]),
    attachment.name ? readNetwork(virsh, attachment.name) : undefined,
  ]);
  return {
    version: /daemon: (\S+)/.exec(version ?? "")?.[1],
    poolNames: linesOf(pools),
    networkNames: linesOf(networks),
    network,
    interfaces: interfaces?.trim() ? linesOf(interfaces).map((line) => line.replace(/\s.*/, "")) : undefined,
    otherDomains:
      uuids === undefined ? undefined : await readOtherDomains(virsh, uuids.replace(domainUuid(owner), "")),
  };
}

/** `uuids` has one on each line. */
export async function readOtherDomains(virsh: Virsh, uuids: string): Promise<OtherDomain[]> {
  const definitions = await virsh.tryEach(linesOf(uuids).map((uuid) => ["dumpxml", uuid]));
  return definitions.flatMap((xml) => (xml ? otherDomain(Element.parse(xml)) : []));
}

/** A stopped pool hides its volumes, which a removal would leave behind with the cluster's keys in them. */
export async function requireRunningPool(virsh: Virsh, name: string): Promise<void> {
  if ((await readPool(virsh, name))?.active === false)
    throw new ShiftyardError(`The pool ${name} is not running. Run \`virsh pool-start ${name}\` first.`);
}

function otherDomain(domain: Element): OtherDomain {
  const ofInterfaces = (path: string) =>
    domain.all("devices/interface").flatMap((nic) => nic.text(path) ?? []);
  return {
    name: domain.text("name") ?? "",
    macs: ofInterfaces("mac/@address"),
    bridges: ofInterfaces("source/@bridge"),
    networks: ofInterfaces("source/@network"),
    runningMiB: domain.text("@id") ? Number(domain.text("currentMemory")) / 1024 : undefined,
  };
}
