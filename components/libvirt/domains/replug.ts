// When a libvirt network stops, its running guests lose their ports, and do not get them back when it starts again.
import { ShiftyardError } from "../../platform/errors.ts";
import { domainUuid } from "../names.ts";
import { readNetwork } from "../networks.ts";
import { STDIN, type Virsh } from "../virsh.ts";
import { type Element, toXml } from "../xml.ts";
import type { VmMetadata } from "./vm-definition.ts";

/** A domain that QEMU runs, and its XML as it runs. */
export interface ActiveVm {
  metadata: VmMetadata;
  activeXml: Element;
}

/** libvirt refuses an update that changes any of these, so they are given as they are. */
const KEPT = "@type mac target model driver backend tune mtu rom boot filterref bandwidth alias address";

/** Those of the VMs whose interface has no port in its network. On a bridge of the host, libvirt cannot tell. */
export async function findUnplugged<Vm extends ActiveVm>(virsh: Virsh, vms: readonly Vm[]): Promise<Vm[]> {
  const plugs = vms.flatMap((vm) => {
    const nic = interfaceOf(vm);
    const network = nic?.text("source/@network");
    const port = nic?.text("source/@portid");
    return network && port ? [{ vm, network, port }] : [];
  });
  const networks = [...new Set(plugs.map(({ network }) => network))];
  if (networks.length === 0) return [];
  const ports = await virsh.tryEach(networks.map((network) => ["net-port-list", network, "--uuid"]));
  return plugs
    .filter(({ vm, network, port }) =>
      network === vm.metadata.build.network.name
        ? !ports[networks.indexOf(network)]?.includes(port)
        : network === detourName(vm.metadata.owner),
    )
    .map(({ vm }) => vm);
}

/**
 * libvirt connects an interface anew only when its network changes, so it goes to an empty network and back. That
 * needs nothing of the guest, which sees its link go down and come up.
 */
export async function replug(virsh: Virsh, vm: ActiveVm): Promise<void> {
  const { owner, build } = vm.metadata;
  const { name: network = "" } = build.network;
  if (!(await readNetwork(virsh, network))?.active) throw new ShiftyardError(whyNotReplugged(build));
  const detour = detourName(owner);
  const nic = interfaceOf(vm)?.pick(...KEPT.split(" "));
  const connect = (name: string, link: string) =>
    virsh.run(
      ["update-device", domainUuid(owner), STDIN, "--live"],
      toXml({ interface: { ...nic, source: { "@network": name }, link: { "@state": link } } }),
    );
  if (!(await readNetwork(virsh, detour)))
    await virsh.run(["net-create", STDIN], toXml({ network: { name: detour, bridge: { "@stp": "off" } } }));
  await connect(detour, "down");
  await connect(network, "up");
  await removeDetour(virsh, owner);
}

export function whyNotReplugged({ name, network }: VmMetadata["build"]): string {
  return `${name} is cut off, since the network ${network.name} does not run. Start it with \`virsh net-start\`; \`pulumi up\` then plugs the VM in again.`;
}

/** Removes the empty network, if there is one. */
export async function removeDetour(virsh: Virsh, owner: string): Promise<void> {
  await virsh.tryEach([["net-destroy", detourName(owner)]]);
}

function detourName(owner: string): string {
  return `shiftyard-${owner}-detour`;
}

function interfaceOf({ metadata, activeXml }: ActiveVm): Element | undefined {
  return activeXml.all("devices/interface").find((nic) => nic.text("mac/@address") === metadata.build.mac);
}
