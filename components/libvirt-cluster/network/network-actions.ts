import { requireAbsent } from "../../libvirt/absence.ts";
import { readNetwork } from "../../libvirt/networks.ts";
import { readOtherDomains } from "../../libvirt/read-host.ts";
import { STDIN, type Virsh } from "../../libvirt/virsh.ts";
import { Element, toXml } from "../../libvirt/xml.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { oneLine, someOf } from "../../platform/text.ts";
import {
  hasWildcard,
  hostElement,
  type LiveNetwork,
  needsRestart,
  type NetworkSettings,
  networkUuid,
  networkXml,
  recordsNotIn,
  settingsIn,
} from "./network-xml.ts";

/** Undefined only if the network is known to be absent. */
export async function readClusterNetwork(virsh: Virsh, owner: string): Promise<LiveNetwork | undefined> {
  const uuid = networkUuid(owner);
  const [running, saved, info, ports] = await virsh.tryEach([
    ["net-dumpxml", uuid],
    ["net-dumpxml", "--inactive", uuid],
    ["net-info", uuid],
    ["net-port-list", uuid, "--uuid"],
  ]);
  if (!running || !saved || !info) {
    await requireAbsent(virsh, "network", uuid);
    return undefined;
  }
  const active = /^Active:\s+yes/m.test(info);
  return {
    active,
    idle: active && ports?.trim() === "",
    autostart: /^Autostart:\s+yes/m.test(info),
    running: settingsIn(Element.parse(running)),
    saved: settingsIn(Element.parse(saved)),
  };
}

/** Creates the network, or brings it up to date. It is never restarted under a running guest. */
export async function ensureNetwork(virsh: Virsh, owner: string, wanted: NetworkSettings): Promise<void> {
  const uuid = networkUuid(owner);
  let live = await readClusterNetwork(virsh, owner);
  if (live && needsRestart(live, wanted)) {
    const kept = await removeNetwork(virsh, owner);
    if (kept)
      throw new ShiftyardError(`${kept} It cannot be given another name, subnet or domain meanwhile.`);
    live = undefined;
  }
  const kept = live ? { ...(await readNetwork(virsh, uuid)), options: live.saved.options } : {};
  await virsh.run(["net-define", STDIN], networkXml(owner, wanted, kept));
  await virsh.run(["net-autostart", uuid]);
  if (live?.active) {
    if (hasWildcard(live.running) || !live.idle) return updateRecords(virsh, uuid, live.running, wanted);
    await virsh.run(["net-destroy", uuid]);
  }
  await virsh.run(["net-start", uuid]);
}

/** Removes the network, unless a domain is plugged into it. Then it gives a message that says so. */
export async function removeNetwork(virsh: Virsh, owner: string): Promise<string | undefined> {
  const live = await readClusterNetwork(virsh, owner);
  if (!live) return undefined;
  const users = (await attachedDomains(virsh, live.running.name)).map(({ name }) => name);
  if (users.length > 0)
    return `The network ${live.running.name} is kept on the hypervisor: it is used by ${oneLine(someOf(users))}.`;
  if (live.active) await virsh.run(["net-destroy", networkUuid(owner)]);
  await virsh.run(["net-undefine", networkUuid(owner)]);
  return undefined;
}

async function attachedDomains(virsh: Virsh, network: string) {
  const domains = await readOtherDomains(virsh, await virsh.run(["list", "--all", "--uuid"]));
  return domains.filter(({ networks }) => networks.includes(network));
}

/** One address at a time, and the removals last, so that a name with several addresses always resolves. */
async function updateRecords(virsh: Virsh, uuid: string, old: NetworkSettings, wanted: NetworkSettings) {
  const update = (verb: string, host: object) => [
    "net-update",
    uuid,
    verb,
    "dns-host",
    toXml({ host }),
    "--live",
  ];
  // libvirt refuses to delete by a name that several entries have.
  const remove = (address: string) => update("delete", { "@ip": address });
  const has = ({ hosts }: NetworkSettings, address: string) => hosts.some((host) => host.address === address);
  for (const record of recordsNotIn(wanted.hosts, old.hosts)) {
    const add = update("add-last", hostElement(record));
    // libvirt 9 cannot change an entry. Replaced in one call, it is gone for the shortest time.
    const [, added] = has(old, record.address) ? await virsh.tryEach([remove(record.address), add]) : [];
    if (added === undefined) await virsh.run(add);
  }
  for (const { address } of old.hosts) if (!has(wanted, address)) await virsh.run(remove(address));
}
