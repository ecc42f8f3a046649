import { Resolver } from "node:dns/promises";
import type { HostInventory } from "../../libvirt/read-host.ts";
import { readNetwork } from "../../libvirt/networks.ts";
import { inSubnet } from "../../libvirt/subnets.ts";
import { Virsh } from "../../libvirt/virsh.ts";
import { codeOf } from "../../platform/errors.ts";
import { Finding } from "../../platform/findings.ts";
import { sameJson } from "../../platform/json.ts";
import { oneLine, someOf } from "../../platform/text.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import { needsRestart, type NetworkSettings } from "../network/network-xml.ts";
import { apiMachines, ingressMachines, type Topology } from "../network/records.ts";
import { subnetLayout } from "../network/subnet.ts";
import type { CurrentState } from "./current-state.ts";
import { type Plan, vmsOf } from "./plan.ts";

const ROUTERS = 2;
const USE_BALANCER = "Run a load balancer with the haproxy.cfg that `up` writes, and set loadBalancer.";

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

/** The routers run on two nodes of the scheduler's choice. */
export function checkWildcard({ network: live }: CurrentState, plan: Plan): Finding[] {
  const { topology, network } = plan;
  const wildcard = `*.apps.${topology.domain}`;
  const staysUp = live?.active && vmsOf(plan).some(({ kept }) => kept?.state === "running");
  if (network && staysUp && !sameJson(live.running.wildcard, network.settings.wildcard)) {
    return [
      Finding.warning(
        `${wildcard} leads to ${live.running.wildcard.join(", ")}, and so may miss the routers. libvirt cannot change it on a running network: it leads to ${someOf(network.settings.wildcard)} once the hypervisor has restarted.`,
      ),
    ];
  }
  const hosts = ingressMachines(topology).length;
  return !topology.loadBalancer && hosts > ROUTERS && vmsOf(plan).some(({ action }) => action === "build")
    ? [
        Finding.warning(
          `${wildcard} leads to ${hosts} nodes, and the routers run on ${ROUTERS} of them, so a client that tries one address may miss them. ${USE_BALANCER}`,
        ),
      ]
    : [];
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
    { name: `console-openshift-console.apps.${domain}`, machines: ingressMachines(topology) },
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
