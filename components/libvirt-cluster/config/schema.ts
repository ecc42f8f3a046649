import { z } from "zod";
import * as vm from "../../libvirt/config-schema.ts";
import { text } from "../../platform/config/values.ts";

export const MAX_NODES = 200;
export const DRAIN_SECONDS = 600;
const MAX_EXTRA_DISKS = 8;

const ipv4 = z.ipv4("is not an IPv4 address. Write it like 192.168.126.31.");

const sizes = {
  vcpus: vm.vcpus
    .optional()
    .describe("CPUs: 4 if unset, or 2 for a worker. A change applies at the next start: see `restart`."),
  memoryGiB: vm.memoryGiB
    .optional()
    .describe("Memory: 16 if unset, or 8 for a worker. A change applies at the next start: see `restart`."),
  diskGiB: vm.diskGiB
    .optional()
    .describe("The size of the thin root disk: 100 if unset. It can grow, and never shrinks."),
};

const extraDisksGiB = z
  .array(vm.diskGiB)
  .max(MAX_EXTRA_DISKS)
  .optional()
  .describe(
    "The sizes of blank, thin disks, which the guest sees as `/dev/disk/by-id/virtio-data-1` and so on. A node can get more or larger ones.",
  );

const hostname = vm.hostname.describe("A name without dots gets the cluster's domain.");

const addressing = {
  mac: vm.mac
    .optional()
    .describe("Required on a bridge. If unset: one that is fixed for the stack and host."),
  ipAddress: ipv4.optional().describe("What DHCP gives the guest. Required, unless `network.create` is set."),
};

const host = z
  .strictObject({ hostname, ...addressing, ...sizes, extraDisksGiB })
  .meta({ title: "LibvirtClusterHostArgs" });

const nodes = z
  .strictObject({
    count: z.int().min(0).max(MAX_NODES).optional().describe("How many, named `<role>-0` and so on."),
    hosts: z
      .array(host)
      .max(MAX_NODES)
      .optional()
      .describe("Named hosts, in place of `count`. A host's own sizes win."),
    ...sizes,
    extraDisksGiB,
  })
  .refine(({ count, hosts }) => count === undefined || !hosts, "set count or hosts, not both.")
  .meta({ title: "LibvirtClusterNodesArgs" });

const bootstrap = z
  .strictObject({ hostname: hostname.optional(), ...addressing, ...sizes })
  .meta({ title: "LibvirtClusterBootstrapArgs" });

const image = z
  .strictObject(vm.imageFields)
  .refine(
    ({ stream, url, file }) => [stream, url, file].filter(Boolean).length === 1,
    "set exactly one of stream, url and file.",
  )
  .check(...vm.imageChecks)
  .meta({ title: "LibvirtClusterImageArgs" });

const network = z
  .strictObject({
    create: z
      .cidrv4("is not an IPv4 subnet. Write it like 192.168.126.0/24.")
      .optional()
      .describe("The subnet of a new NAT network, which gives DHCP and all the DNS that the cluster needs."),
    name: vm.libvirtName.optional().describe("A libvirt network of your own, with DNS of your own."),
    bridge: vm.libvirtName.optional().describe("A bridge on the hypervisor, with DHCP and DNS of your own."),
  })
  .refine(
    ({ create, name, bridge }) => [create, name, bridge].filter(Boolean).length === 1,
    "set exactly one of create, name and bridge.",
  )
  .meta({ title: "LibvirtClusterNetworkArgs" });

const readiness = z
  .strictObject({
    sshTimeoutSeconds: vm.seconds.default(600).describe("For the first SSH login to the bootstrap VM."),
    stageTimeoutSeconds: vm.seconds.default(1800).describe("From then until masters may start."),
    bootstrapTimeoutSeconds: vm.seconds.default(3600).describe("For the masters to take over from it."),
    nodesTimeoutSeconds: vm.seconds.default(1800).describe("For every Node to join and be Ready."),
    installTimeoutSeconds: vm.seconds.default(3600).describe("For the cluster's operators to finish."),
    drainTimeoutSeconds: vm.seconds
      .optional()
      .describe(`For the pods to leave a node that is removed or restarted (${DRAIN_SECONDS} if unset).`),
    shutdownTimeoutSeconds: vm.seconds.default(600).describe("For a guest to shut down."),
  })
  .meta({ title: "LibvirtClusterReadinessArgs" });

export const libvirtClusterSchema = z
  .strictObject({
    libvirtUri: vm.libvirtUri,
    name: vm.libvirtName
      .optional()
      .describe("The new network's name, and the start of each domain's (`<stack>-cluster` if unset)."),
    pool: vm.libvirtName.default("default").describe("A storage pool that keeps its volumes as files."),
    installDir: text.describe(
      "The installer's folder, with `bootstrap.ign`, `master.ign`, `worker.ign` and `auth/kubeconfig`.",
    ),
    image: image.describe("The qcow2 (plain, gzip or xz) that every new VM boots."),
    identityFile: vm.identityFile,
    network: network.optional().describe("Where the VMs plug in. Required, unless `ansibleVars` is set."),
    loadBalancer: ipv4
      .optional()
      .describe("The address that `api`, `api-int` and `*.apps` resolve to. If unset: the nodes' own."),
    dnsServer: ipv4
      .optional()
      .describe("Your own DNS, which preview asks for the cluster's names. If unset: this machine's."),
    bootstrap: bootstrap.optional().describe("The bootstrap VM, which exists only during the installation."),
    masters: nodes.optional().describe("The control plane: three nodes if unset."),
    workers: nodes.optional().describe("The workers: none if unset."),
    timeZone: vm.timeZone.optional().describe("The time zone of new guests (UTC if unset)."),
    architecture: vm.architecture
      .optional()
      .describe("The guests' architecture (the hypervisor's own if unset)."),
    domainType: vm.domainType,
    cpuMode: vm.cpuMode,
    overcommitMemory: z
      .boolean()
      .default(false)
      .describe("Allows VMs that together have more memory than the hypervisor."),
    jumpHost: vm.jumpHost
      .optional()
      .describe("An SSH server through which the guests and the API are reached."),
    readiness: readiness.prefault({}).describe("How long each wait may take."),
    ansibleVars: text
      .optional()
      .describe("A variables file of the playbooks, which fills in what is not set here."),
    running: z
      .boolean()
      .default(true)
      .describe("`false` shuts the cluster down cleanly, workers first, and keeps it off."),
    restart: z
      .enum(["never", "ifRequired"])
      .default("never")
      .describe("`ifRequired` drains and restarts nodes, one at a time, for new memory, CPUs or disks."),
    generation: z
      .int()
      .min(0)
      .default(1)
      .describe("Change it to remove every VM and install again. Joined nodes need `deleteJoined`."),
    deleteJoined: z
      .boolean()
      .default(false)
      .describe("Lets `up` and `destroy` remove nodes that have joined the cluster, with their disks."),
  })
  .describe("A whole cluster on libvirt, from the installer's files.")
  .meta({ title: "LibvirtClusterArgs" });
