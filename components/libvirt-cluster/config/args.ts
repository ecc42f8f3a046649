// Generated from the schema beside this file. Edit that, and run `npm run generate`.
import type { Input } from "@pulumi/pulumi";
import type { BootstrapJumpHostArgs } from "../../bootstrap-vm/index.ts";

/** A whole cluster on libvirt, from the installer's files. */
export interface LibvirtClusterArgs {
  /** The hypervisor, such as `qemu:///system` or `qemu+ssh://root@host/system`. */
  readonly libvirtUri: Input<string>;
  /** The new network's name, and the start of each domain's (`<stack>-cluster` if unset). */
  readonly name?: Input<string>;
  /** A storage pool that keeps its volumes as files. Default: `default`. */
  readonly pool?: Input<string>;
  /** The installer's folder, with `bootstrap.ign`, `master.ign`, `worker.ign` and `auth/kubeconfig`. */
  readonly installDir: Input<string>;
  /** The qcow2 (plain, gzip or xz) that every new VM boots. */
  readonly image: Input<LibvirtClusterImageArgs>;
  /** The private SSH key of the user `core`. If unset: the agent and ssh's default keys. */
  readonly identityFile?: Input<string>;
  /** Where the VMs plug in. Required, unless `ansibleVars` is set. */
  readonly network?: Input<LibvirtClusterNetworkArgs>;
  /** The address that `api`, `api-int` and `*.apps` resolve to. If unset: the nodes' own. */
  readonly loadBalancer?: Input<string>;
  /** Your own DNS, which preview asks for the cluster's names. If unset: this machine's. */
  readonly dnsServer?: Input<string>;
  /** The bootstrap VM, which exists only during the installation. */
  readonly bootstrap?: Input<LibvirtClusterBootstrapArgs>;
  /** The control plane: three nodes if unset. */
  readonly masters?: Input<LibvirtClusterNodesArgs>;
  /** The workers: none if unset. */
  readonly workers?: Input<LibvirtClusterNodesArgs>;
  /** The time zone of new guests (UTC if unset). */
  readonly timeZone?: Input<string>;
  /** The guests' architecture (the hypervisor's own if unset). */
  readonly architecture?: Input<"x86_64" | "aarch64">;
  /** `qemu` emulates the CPU, which is too slow for a real installation. Default: `kvm`. */
  readonly domainType?: Input<"kvm" | "qemu">;
  /** libvirt's CPU mode (`host-passthrough` if unset, or `maximum` under emulation). */
  readonly cpuMode?: Input<"host-passthrough" | "host-model" | "maximum">;
  /** Allows VMs that together have more memory than the hypervisor. Default: `false`. */
  readonly overcommitMemory?: Input<boolean>;
  /** An SSH server through which the guests and the API are reached. */
  readonly jumpHost?: Input<BootstrapJumpHostArgs>;
  /** How long each wait may take. */
  readonly readiness?: Input<LibvirtClusterReadinessArgs>;
  /** A variables file of the playbooks, which fills in what is not set here. */
  readonly ansibleVars?: Input<string>;
  /** `false` shuts the cluster down cleanly, workers first, and keeps it off. Default: `true`. */
  readonly running?: Input<boolean>;
  /**
   * `ifRequired` drains and restarts nodes, one at a time, for new memory, CPUs or disks. Default:
   * `never`.
   */
  readonly restart?: Input<"never" | "ifRequired">;
  /** Change it to remove every VM and install again. Joined nodes need `deleteJoined`. Default: `1`. */
  readonly generation?: Input<number>;
  /**
   * Lets `up` and `destroy` remove nodes that have joined the cluster, with their disks. Default:
   * `false`.
   */
  readonly deleteJoined?: Input<boolean>;
}

/** The qcow2 (plain, gzip or xz) that every new VM boots. */
export interface LibvirtClusterImageArgs {
  /** A file with the output of `openshift-install coreos print-stream-json`. */
  readonly stream?: Input<string>;
  /** The address of an image. Needs `sha256`. */
  readonly url?: Input<string>;
  /** An image on the machine that runs Pulumi. */
  readonly file?: Input<string>;
  /** The checksum of `url` or `file`, before unpacking. Spares each run from reading `file`. */
  readonly sha256?: Input<string>;
}

/** Where the VMs plug in. Required, unless `ansibleVars` is set. */
export interface LibvirtClusterNetworkArgs {
  /** The subnet of a new NAT network, which gives DHCP and all the DNS that the cluster needs. */
  readonly create?: Input<string>;
  /** A libvirt network of your own, with DNS of your own. */
  readonly name?: Input<string>;
  /** A bridge on the hypervisor, with DHCP and DNS of your own. */
  readonly bridge?: Input<string>;
}

/** The bootstrap VM, which exists only during the installation. */
export interface LibvirtClusterBootstrapArgs {
  /** A name without dots gets the cluster's domain. */
  readonly hostname?: Input<string>;
  /** Required on a bridge. If unset: one that is fixed for the stack and host. */
  readonly mac?: Input<string>;
  /** What DHCP gives the guest. Required, unless `network.create` is set. */
  readonly ipAddress?: Input<string>;
  /** CPUs: 4 if unset, or 2 for a worker. A change applies at the next start: see `restart`. */
  readonly vcpus?: Input<number>;
  /** Memory: 16 if unset, or 8 for a worker. A change applies at the next start: see `restart`. */
  readonly memoryGiB?: Input<number>;
  /** The size of the thin root disk: 100 if unset. It can grow, and never shrinks. */
  readonly diskGiB?: Input<number>;
}

/** The control plane: three nodes if unset. */
export interface LibvirtClusterNodesArgs {
  /** How many, named `<role>-0` and so on. */
  readonly count?: Input<number>;
  /** Named hosts, in place of `count`. A host's own sizes win. */
  readonly hosts?: Input<readonly Input<LibvirtClusterHostArgs>[]>;
  /** CPUs: 4 if unset, or 2 for a worker. A change applies at the next start: see `restart`. */
  readonly vcpus?: Input<number>;
  /** Memory: 16 if unset, or 8 for a worker. A change applies at the next start: see `restart`. */
  readonly memoryGiB?: Input<number>;
  /** The size of the thin root disk: 100 if unset. It can grow, and never shrinks. */
  readonly diskGiB?: Input<number>;
  /**
   * The sizes of blank, thin disks, which the guest sees as `/dev/disk/by-id/virtio-data-1` and so on. A
   * node can get more or larger ones.
   */
  readonly extraDisksGiB?: Input<readonly Input<number>[]>;
}

export interface LibvirtClusterHostArgs {
  /** A name without dots gets the cluster's domain. */
  readonly hostname: Input<string>;
  /** Required on a bridge. If unset: one that is fixed for the stack and host. */
  readonly mac?: Input<string>;
  /** What DHCP gives the guest. Required, unless `network.create` is set. */
  readonly ipAddress?: Input<string>;
  /** CPUs: 4 if unset, or 2 for a worker. A change applies at the next start: see `restart`. */
  readonly vcpus?: Input<number>;
  /** Memory: 16 if unset, or 8 for a worker. A change applies at the next start: see `restart`. */
  readonly memoryGiB?: Input<number>;
  /** The size of the thin root disk: 100 if unset. It can grow, and never shrinks. */
  readonly diskGiB?: Input<number>;
  /**
   * The sizes of blank, thin disks, which the guest sees as `/dev/disk/by-id/virtio-data-1` and so on. A
   * node can get more or larger ones.
   */
  readonly extraDisksGiB?: Input<readonly Input<number>[]>;
}

/** How long each wait may take. */
export interface LibvirtClusterReadinessArgs {
  /** For the first SSH login to the bootstrap VM. Default: `600`. */
  readonly sshTimeoutSeconds?: Input<number>;
  /** From then until masters may start. Default: `1800`. */
  readonly stageTimeoutSeconds?: Input<number>;
  /** For the masters to take over from it. Default: `3600`. */
  readonly bootstrapTimeoutSeconds?: Input<number>;
  /** For every Node to join and be Ready. Default: `1800`. */
  readonly nodesTimeoutSeconds?: Input<number>;
  /** For the cluster's operators to finish. Default: `3600`. */
  readonly installTimeoutSeconds?: Input<number>;
  /** For the pods to leave a node that is removed or restarted (600 if unset). */
  readonly drainTimeoutSeconds?: Input<number>;
  /** For a guest to shut down. Default: `600`. */
  readonly shutdownTimeoutSeconds?: Input<number>;
}
