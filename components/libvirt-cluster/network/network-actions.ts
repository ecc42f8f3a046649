import { readNetwork } from "../../libvirt/networks.ts";
import { readOtherDomains } from "../../libvirt/read-host.ts";
import { STDIN, type Virsh } from "../../libvirt/virsh.ts";
import { Element, toXml } from "../../libvirt/xml.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { sameJson } from "../../platform/json.ts";
import { oneLine, someOf } from "../../platform/text.ts";
import {
  hostElement,
  type LiveNetwork,
  needsRestart,
  type NetworkSettings,
  networkUuid,
  networkXml,
  recordsNotIn,
  settingsIn,
} from "./network-xml.ts";

export async function readClusterNetwork(virsh: Virsh, owner: string): Promise<LiveNetwork | undefined> {
  const uuid = networkUuid(owner);
  const [running, saved, info = ""] = await virsh.tryEach([
    ["net-dumpxml", uuid],
    ["net-dumpxml", "--inactive", uuid],
    ["net-info", uuid],
  ]);
  if (!running || !saved) return undefined;
  return {
    active: /^Active:\s+yes/m.test(info),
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
  const reservations = live ? (await readNetwork(virsh, uuid))?.reservations : [];
  await virsh.run(["net-define", STDIN], networkXml(owner, wanted, reservations ?? []));
  await virsh.run(["net-autostart", uuid]);
  if (live?.active) {
    // dnsmasq reads the wildcard only when it starts.
    const isIdle = async () =>
      !(await attachedDomains(virsh, wanted.name)).some(({ runningMiB }) => runningMiB);
    if (sameJson(live.running.wildcard, wanted.wildcard) || !(await isIdle()))
      return updateRecords(virsh, uuid, live.running, wanted);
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

async function updateRecords(virsh: Virsh, uuid: string, old: NetworkSettings, wanted: NetworkSettings) {
  const update = (verb: string, host: object) =>
    virsh.run(["net-update", uuid, verb, "dns-host", toXml({ host }), "--live"]);
  // libvirt refuses to delete by a name that several entries have.
  for (const { address } of recordsNotIn(old.hosts, wanted.hosts)) await update("delete", { "@ip": address });
  for (const record of recordsNotIn(wanted.hosts, old.hosts)) await update("add-last", hostElement(record));
}
