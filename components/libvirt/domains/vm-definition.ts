// What is stored about a VM, in state and in its libvirt metadata. These shapes are a stored format.
import { diskVolume, ignitionVolume, imageVolume, serialLogPath } from "../names.ts";

export type Architecture = "x86_64" | "aarch64";

/** The settings that are fixed when a VM is built. Changing any of them means building a new VM. */
export interface BuildSettings {
  name: string;
  pool: string;
  architecture: Architecture;
  /** The image's SHA-256. Unset for a network boot. */
  image?: string | undefined;
  /** The Ignition file's SHA-256. */
  ignition?: string | undefined;
  diskGiB: number;
  extraDisksGiB?: number[] | undefined;
  /** One of the two is set. */
  network: { bridge?: string | undefined; name?: string | undefined };
  mac: string;
  hostname?: string | undefined;
  ipAddress?: string | undefined;
  prefixLength?: number | undefined;
  gateway?: string | undefined;
  dns: string[];
  timeZone?: string | undefined;
  generation: number;
}

/** What can change without a new VM. */
export interface Hardware {
  domainType: string;
  cpuMode: string;
  vcpus: number;
  memoryMiB: number;
}

/** A DHCP host entry in a libvirt network. */
export interface Reservation {
  network: string;
  mac: string;
  ip: string;
  name?: string | undefined;
}

export type Role = "bootstrap" | "master" | "worker";

/** A VM's place in a LibvirtCluster. */
export interface Membership {
  /** The owner of the cluster's image and network. */
  cluster: string;
  label: string;
  role: Role;
  /** The cluster's DNS domain, and the SHA-256 of its root CA. Together they tell installations apart. */
  domain: string;
  rootCa: string;
}

export interface MemberMetadata extends Membership {
  builtAt: string;
  /** When Shiftyard last started it again. */
  startedAt?: string | undefined;
  /** Set once its Node has been seen. */
  joined?: boolean | undefined;
  /** Set on the masters once they have taken over from the bootstrap VM. */
  bootstrapped?: boolean | undefined;
  /** The SSH host key that it showed when a wait first logged in, as `<type> <base64>`. */
  hostKey?: string | undefined;
}

/** A VM as it should be. */
export interface VmDefinition {
  owner: string;
  member?: Membership | undefined;
  build: BuildSettings;
  hardware: Hardware;
  /** On the hypervisor. */
  paths: {
    disk: string;
    image?: string | undefined;
    ignition?: string | undefined;
    serialLog: string;
    extraDisks?: string[] | undefined;
  };
}

/** A domain's libvirt metadata, from which a run can recognise the VM even if the stack's state is lost. */
export interface VmMetadata {
  owner: string;
  /** A random id for each build, also when the settings are the same. */
  instance: string;
  build: BuildSettings;
  /** Set only if Shiftyard added it, and so must remove it. */
  reservation?: Reservation | undefined;
  member?: MemberMetadata | undefined;
  /** Set from when a build creates the paused domain until it lets the guest run. */
  unstarted?: boolean | undefined;
}

export function hardwareOf(config: {
  domainType: string;
  cpuMode?: string | undefined;
  vcpus: number;
  memoryGiB: number;
}): Hardware {
  const { domainType, vcpus } = config;
  // QEMU's own default CPU lacks x86-64-v2, without which CoreOS does not boot.
  const cpuMode = config.cpuMode ?? (domainType === "kvm" ? "host-passthrough" : "maximum");
  return { domainType, cpuMode, vcpus, memoryMiB: Math.round(config.memoryGiB * 1024) };
}

/** Where an owner's files are on the hypervisor. `image` is its SHA-256, and is unset for a network boot. */
export function vmPaths(
  owner: string,
  libvirtUri: string,
  poolPath: string,
  image: string | undefined,
): VmDefinition["paths"] {
  return {
    disk: `${poolPath}/${diskVolume(owner)}`,
    image: image && `${poolPath}/${imageVolume(owner, image)}`,
    // After a network boot the guest takes its config from the PXE server, and ignores fw_cfg.
    ignition: image && `${poolPath}/${ignitionVolume(owner)}`,
    serialLog: serialLogPath(owner, libvirtUri, poolPath),
  };
}
