import { Resolver } from "node:dns/promises";
import { API_PORT, MACHINE_CONFIG_PORT } from "../../bootstrap-vm/contract.ts";
import type { HostInventory } from "../../libvirt/read-host.ts";
import { type Network, readNetwork } from "../../libvirt/networks.ts";
import { inSubnet } from "../../libvirt/subnets.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { codeOf } from "../../platform/errors.ts";
import { Finding } from "../../platform/findings.ts";
import { sameJson } from "../../platform/json.ts";
import { oneLine, someOf } from "../../platform/text.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import { fixedWildcard, needsRestart, type NetworkSettings } from "../network/network-xml.ts";
import { apiMachines, routerMachines, type Topology, wildcardAddresses } from "../network/records.ts";
import { subnetLayout } from "../network/subnet.ts";
import type { CurrentState } from "./current-state.ts";
import type { Plan } from "./plan.ts";

/** Whether the network can be created, or brought up to date. */
export async function checkNewNetwork(
  { libvirtUri, network: { create } }: Spec,
  { network: live }: CurrentState,
  wanted: NetworkSettings,
  { networkNames, otherDomains = [] }: HostInventory,
): Promise<Finding[]> {
  const others = networkNames.filter((name) => name !== live?.running.name);
  const findings = others.includes(wanted.name)
    ? [
        Finding.error(
          `${PLACE}.name: the hypervisor has a network named ${wanted.name} that is not this stack's. Choose another name, or use it with network.name.`,
        ),
      ]
    : [];
  const { gateway, prefixLength } = subnetLayout(wanted.subnet);
  for (const name of others) {
    const other = await readNetwork(new Virsh(libvirtUri), name);
    const clash =
      other?.active &&
      other.subnets.find((subnet) =>
        inSubnet(gateway, subnet.address, Math.min(prefixLength, subnet.prefixLength)),
      );
    if (clash)
      findings.push(
        Finding.error(
          `${PLACE}.network.create: ${create} overlaps ${clash.address}/${clash.prefixLength} of the network ${oneLine(name)}. Choose another subnet.`,
        ),
      );
  }
  const users = otherDomains
    .filter(({ networks }) => live && networks.includes(live.running.name))
    .map(({ name }) => name);
  if (live && needsRestart(live, wanted) && users.length > 0)
    findings.push(
      Finding.error(
        `${PLACE}.network: ${live.running.name} has to be created anew, but it is used by ${oneLine(someOf(users))}. Move them to another network first.`,
      ),
    );
  return findings;
}

/** Says where `*.apps` can lead to a node that has no router. */
export function checkWildcard({ network: live, files }: CurrentState, plan: Plan): Finding[] {
  const { topology, network, bootstrap } = plan;
  const wildcard = `*.apps.${topology.domain}`;
  const wanted = wildcardAddresses(topology);
  const staysUp = network && live?.active && !live.idle && !needsRestart(live, network.settings);
  const fixed = staysUp ? fixedWildcard(live.running) : [];
  if (fixed.length > 0 && !sameJson(fixed.toSorted(), wanted.toSorted())) {
    return [
      Finding.warning(
        `${wildcard} still leads to ${someOf(fixed)}, as an earlier Shiftyard started the network. The console and OAuth lead to ${someOf(wanted, 6)}, and the other routes will once the network has restarted. For that, run \`pulumi up\` with ${PLACE}.running: false, and then without.`,
      ),
    ];
  }
  const replicas = files.bootstrap.content?.routers?.replicas;
  if (bootstrap.action !== "build" || !replicas || wanted.length <= replicas) return [];
  return [
    Finding.note(
      `${wildcard} leads to ${wanted.length} nodes, and the routers run on ${replicas} of them. OpenShift, browsers and curl try each address. For a client that tries only one, run a load balancer with the haproxy.cfg that \`up\` writes, and set loadBalancer.`,
    ),
  ];
}

/** firewalld lets the guests of a libvirt network reach little on their hypervisor but DHCP, DNS and SSH. */
export function checkFirewall({ loadBalancer, libvirtUri }: Spec, network: Network | undefined): Finding[] {
  const subnets = network?.subnets ?? [];
  const own = [URL.parse(libvirtUri)?.hostname, ...subnets.map(({ address }) => address)];
  if (!loadBalancer || subnets.length === 0 || !own.includes(loadBalancer)) return [];
  const ports = [API_PORT, MACHINE_CONFIG_PORT, 80, 443].map((port) => `--add-port=${port}/tcp`).join(" ");
  return [
    Finding.note(
      `${PLACE}.loadBalancer: ${loadBalancer} is the hypervisor. If it runs firewalld, the guests cannot reach the load balancer until you run there:\n  firewall-cmd --permanent --zone=libvirt ${ports}\n  firewall-cmd --reload`,
    ),
  ];
}

/** Warnings only: the guests may see other DNS than this machine does. */
export async function checkOwnDns(
  { dnsServer }: Spec,
  topology: Topology,
  workFolder: string,
): Promise<Finding[]> {
  const resolver = new Resolver({ timeout: 2000, tries: 2 });
  if (dnsServer) resolver.setServers([dnsServer]);
  const { domain, loadBalancer } = topology;
  const records = [
    { name: `api.${domain}`, machines: apiMachines(topology) },
    { name: `api-int.${domain}`, machines: apiMachines(topology) },
    { name: `console-openshift-console.apps.${domain}`, machines: routerMachines(topology) },
  ];
  const problems = await Promise.all(
    records.map(async ({ name, machines }) => {
      const found = await resolver.resolve4(name).catch((error: unknown) => codeOf(error) ?? "no answer");
      if (typeof found === "string") return `${name} does not resolve (${found})`;
      const known = [loadBalancer, ...machines.map(({ address }) => address)];
      const strange = found.filter((address) => !known.includes(address));
      return strange.length > 0
        ? `${name} leads to ${someOf(strange)}, which is neither loadBalancer nor a VM that serves it`
        : [];
    }),
  );
  const said = problems.flat().join("; ");
  return said
    ? [
        Finding.warning(
          `${PLACE}.network: in ${dnsServer ? `the DNS at ${dnsServer}` : "this machine's DNS"}, ${said}. Nodes cannot start without these names. \`up\` first writes the records to ${workFolder}/, and nodes try until they resolve.`,
        ),
      ]
    : [];
}
