// What is stored about a VM, in state and in its libvirt metadata. These shapes are a stored format.
import { sameJson } from "../platform/json.ts";
import { defaultMac, diskVolume, ignitionVolume, imageVolume, serialLogPath } from "./names.ts";
import type { Spec } from "./config/resolve.ts";

export type Architecture = NonNullable<Spec["architecture"]>;

/** All that a VM takes in at first boot, or is known by. Any change here means a new VM. */
export interface Build {
  name: string;
  pool: string;
  architecture: Architecture;
  /** The image's SHA-256. Unset for a network boot. */
  image?: string | undefined;
  /** The Ignition file's SHA-256. */
  ignition?: string | undefined;
  diskGiB: number;
  network: Spec["network"];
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

/** A VM as it should be. */
export interface Machine {
  owner: string;
  build: Build;
  hardware: Hardware;
  /** On the hypervisor. */
  paths: { disk: string; image?: string | undefined; ignition?: string | undefined; serialLog: string };
}

/** A domain's libvirt metadata, which lets any run tell what it is without state. */
export interface Stamp {
  owner: string;
  /** New with every build, even of the same input. */
  instance: string;
  build: Build;
  /** Set only if Shiftyard added it, and so must remove it. */
  reservation?: Reservation | undefined;
}

/** What a `Machine` needs that config does not say. */
export interface Resolved extends Pick<Build, "name" | "architecture" | "image" | "ignition"> {
  owner: string;
  poolPath: string;
}

export function describeMachine(spec: Spec, { owner, poolPath, ...resolved }: Resolved): Machine {
  const { pool, diskGiB, network, hostname, ipAddress, prefixLength, gateway, dns, timeZone, generation } =
    spec;
  const identity = {
    network,
    mac: spec.mac ?? defaultMac(owner),
    hostname,
    ipAddress,
    prefixLength,
    gateway,
    dns,
  };
  const { domainType, vcpus } = spec;
  // QEMU's own default CPU lacks x86-64-v2, without which CoreOS does not boot.
  const cpuMode = spec.cpuMode ?? (domainType === "kvm" ? "host-passthrough" : "maximum");
  const { image } = resolved;
  return {
    owner,
    build: { ...resolved, pool, diskGiB, ...identity, timeZone, generation },
    hardware: { domainType, cpuMode, vcpus, memoryMiB: Math.round(spec.memoryGiB * 1024) },
    paths: {
      disk: `${poolPath}/${diskVolume(owner)}`,
      image: image && `${poolPath}/${imageVolume(owner, image)}`,
      // After a network boot the guest takes its config from the PXE server, and ignores fw_cfg.
      ignition: image && `${poolPath}/${ignitionVolume(owner)}`,
      serialLog: serialLogPath(owner, spec.libvirtUri, poolPath),
    },
  };
}

/** The config keys in which two builds differ. */
export function changedKeys(old: Build, wanted: Build): string[] {
  const configKeys: Record<string, string> = { ignition: "ignitionFile", prefixLength: "netmask" };
  const keys = Object.keys({ ...old, ...wanted }) as (keyof Build)[];
  return keys.filter((key) => !sameJson(old[key], wanted[key])).map((key) => configKeys[key] ?? key);
}
