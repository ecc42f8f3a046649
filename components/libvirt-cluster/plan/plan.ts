// Settles what this run does. Pure: current-state.ts does the reading, and preflight.ts the checking.
import type { ImageSource } from "../../libvirt/image/read.ts";
import { failOnErrors, type Finding } from "../../platform/findings.ts";
import { ShiftyardError } from "../../platform/errors.ts";
import { someOf } from "../../platform/text.ts";
import { PLACE, type Spec } from "../config/resolve.ts";
import { networkChanges, type NetworkSettings } from "../network/network-xml.ts";
import { hostRecords, type Topology } from "../network/records.ts";
import { subnetLayout } from "../network/subnet.ts";
import { isNode, joinState, type Member } from "../vms/members.ts";
import type { ClusterAccess } from "../vms/guard.ts";
import { nodeNamesIn } from "../api/read-cluster.ts";
import type { CurrentState } from "./current-state.ts";
import {
  checkLeftDisks,
  checkRemovals,
  decideBootstrap,
  decideNode,
  leftDisk,
  nodesToDrain,
  type PlannedVm,
} from "./decisions.ts";
import { clusterName, defineMember, type Installation } from "./desired-vms.ts";
import { routerNodesOf } from "./install-files.ts";
import { type Maintenance, planMaintenance } from "./maintenance.ts";

export interface Plan {
  access: ClusterAccess;
  installation: Installation;
  bootstrap: PlannedVm;
  /** The masters, then the workers. */
  nodes: PlannedVm[];
  /** The VMs that go before any is built: those that left the config, and those that are built anew. */
  remove: Member[];
  /** Those of them that are drained first. */
  drain: Member[];
  maintenance: Maintenance;
  /** The nodes that are built over the disks of an undefined domain. */
  overwrite: PlannedVm[];
  image: { sha256: string; upload: ImageSource | undefined };
  topology: Topology;
  /** Unset on a network of the user's own. */
  network: { settings: NetworkSettings; changes: string[] } | undefined;
  findings: Finding[];
}

export function makePlan(spec: Spec, current: CurrentState): Plan {
  refuseStrangers(current);
  const { members, image, identity, cluster } = current;
  const nodeNames = cluster.view && nodeNamesIn(cluster.view);
  const sameGeneration = members.filter(({ metadata }) => metadata.build.generation === spec.generation);
  const installation = installationOf(
    current,
    sameGeneration.find((vm) => joinState(vm, nodeNames) !== "no"),
  );
  const inputs = spec.hosts.map((host) => ({
    host,
    desired: defineMember(spec, current, host, installation),
    live: members.find(({ member }) => member.label === host.label),
    shouldRun: spec.running,
  }));
  const nodes = inputs.slice(1).map((input) => decideNode(input, current));
  const bootstrap = decideBootstrap(inputs[0] as (typeof inputs)[0], nodes, current);
  const vms = [bootstrap, ...nodes];
  const remove = members.filter((vm) => !vms.some(({ kept }) => kept === vm));
  const topology = {
    domain: installation.domain,
    loadBalancer: spec.loadBalancer,
    routers: routerNodesOf(installation, current.files, identity.routers),
    machines: vms
      .filter(({ action }) => action !== "none")
      .map(({ host, desired }) => ({
        role: host.role,
        hostname: desired.build.hostname ?? "",
        address: host.ipAddress,
      })),
  };
  return {
    access: {
      libvirtUri: spec.libvirtUri,
      cluster: identity.owner,
      api: current.api,
      deleteJoined: spec.deleteJoined,
      drainTimeoutSeconds: spec.readiness.drainTimeoutSeconds,
    },
    installation,
    bootstrap,
    nodes,
    remove,
    drain: nodesToDrain(spec.generation, remove, cluster),
    maintenance: planMaintenance(spec, current, { bootstrap, nodes }),
    overwrite: nodes.filter((node) => leftDisk(node, current)),
    image: {
      sha256: image.sha256 ?? "",
      upload: image.uploadedBytes === undefined ? image.source : undefined,
    },
    topology,
    network: planNetwork(spec, current, topology),
    findings: [
      ...vms.flatMap(({ findings }) => findings),
      ...checkRemovals(spec, remove, vms, current),
      ...checkLeftDisks(spec, nodes, current),
    ],
  };
}

export function vmsOf({ bootstrap, nodes }: Plan): PlannedVm[] {
  return [bootstrap, ...nodes];
}

/** A stack of the same name in another backend has the same owner, so only the installer's files tell its VMs apart. */
function refuseStrangers({ members, identity: { rootCas } }: CurrentState): void {
  const strangers = members.filter(({ member }) => rootCas?.includes(member.rootCa) === false);
  if (!strangers[0]) return;
  const names = someOf(strangers.map(({ metadata }) => metadata.build.name));
  throw new ShiftyardError(
    `${PLACE}: the hypervisor has VMs of ${strangers[0].member.domain} that a stack of the same name has built, but not from this state or these installer's files: ${names}. To take them over, run \`pulumi up\` with the files that built them. For a second cluster, give this stack another name.`,
  );
}

/** Once a node may have joined, the VMs say which cluster this is, whatever the files are now. */
function installationOf({ files, members }: CurrentState, joined: Member | undefined): Installation {
  const origin = files.master.content ?? files.worker.content;
  if (origin && !joined) return { domain: origin.domain, rootCa: origin.authorities[0] ?? "" };
  const member = (joined ?? members.find(isNode) ?? members[0])?.member;
  if (!member) failOnErrors(Object.values(files).flatMap(({ errors }: { errors: Finding[] }) => errors));
  return { domain: member?.domain ?? "", rootCa: member?.rootCa ?? "" };
}

function planNetwork(spec: Spec, current: CurrentState, topology: Topology): Plan["network"] {
  if (!spec.network.create) return undefined;
  const { gateway, prefixLength } = subnetLayout(spec.network.create);
  const settings = {
    name: clusterName(spec, current),
    subnet: `${gateway}/${prefixLength}`,
    domain: topology.domain,
    hosts: hostRecords(topology),
  };
  return { settings, changes: networkChanges(current.network, settings) };
}
