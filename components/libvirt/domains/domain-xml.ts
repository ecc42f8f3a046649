import { posix } from "node:path";
import { refuseNewerFormat } from "../../platform/format-version.ts";
import type { VmDefinition, VmMetadata } from "./vm-definition.ts";
import { listedChain } from "../disks/chains.ts";
import { diskVolume, domainUuid } from "../names.ts";
import { Element, toXml } from "../xml.ts";

const METADATA_FORMAT = 1;

// fw_cfg, through which Ignition reads its config, is found through ACPI; on aarch64 that needs UEFI.
const PLATFORMS = {
  x86_64: { machine: "q35", firmware: undefined, features: { acpi: "", apic: "" } },
  aarch64: { machine: "virt", firmware: "efi", features: { acpi: "" } },
};

/** `live` is the domain as it is now. Its boot disk stays, since a snapshot or a copy has the guest's newest data. */
export function domainXml(
  { owner, build, hardware, paths }: VmDefinition,
  metadata: VmMetadata,
  live?: Element,
): string {
  const [bootDisk, ...extraDisks] = [paths.disk, ...(paths.extraDisks ?? [])].map((file, index) =>
    diskElement(file, index),
  );
  const liveDisk =
    live && bootDiskOf(live, owner)?.pick("@type", "driver", "source", "backingStore", "target");
  const { machine, firmware, features } = PLATFORMS[build.architecture];
  const { bridge, name: network } = build.network;
  const domain = {
    "@type": hardware.domainType,
    name: build.name,
    uuid: domainUuid(owner),
    description: metadata.member
      ? `An OpenShift ${metadata.member.role} VM of ${metadata.member.domain}. Shiftyard manages it.`
      : "An OpenShift bootstrap VM. Shiftyard manages it, and undoes edits.",
    metadata: metadataElement(metadata, "shiftyard"),
    memory: { "@unit": "MiB", "#text": hardware.memoryMiB },
    vcpu: hardware.vcpus,
    // libvirt tells SELinux and AppArmor about this file, as it would not for a raw QEMU argument.
    sysinfo: paths.ignition && {
      "@type": "fwcfg",
      entry: { "@name": "opt/com.coreos/config", "@file": paths.ignition },
    },
    os: {
      "@firmware": firmware,
      type: { "@arch": build.architecture, "@machine": machine, "#text": "hvm" },
      // Otherwise libvirt may pick a firmware with Microsoft's keys, which stops an image that they do not sign.
      firmware: firmware && { feature: { "@enabled": "no", "@name": "enrolled-keys" } },
      boot: (build.image ? ["hd"] : ["hd", "network"]).map((device) => ({ "@dev": device })),
    },
    features,
    cpu: { "@mode": hardware.cpuMode },
    clock: { "@offset": "utc" },
    devices: {
      disk: [{ ...bootDisk, ...liveDisk }, ...extraDisks],
      interface: {
        "@type": bridge ? "bridge" : "network",
        mac: { "@address": build.mac },
        source: { "@bridge": bridge, "@network": network },
        model: { "@type": "virtio" },
      },
      serial: { "@type": "pty", log: { "@file": paths.serialLog, "@append": "on" } },
      rng: { "@model": "virtio", backend: { "@model": "random", "#text": "/dev/urandom" } },
    },
  };
  return toXml({ domain });
}

/** The disk that leads to the owner's volume, or else the one in its place. */
export function bootDiskOf(domain: Element, owner: string): Element | undefined {
  const disks = domain.all("devices/disk");
  return (
    disks.find((disk) =>
      listedChain(disk).files.some((file) => posix.basename(file) === diskVolume(owner)),
    ) ?? disks.find((disk) => disk.text("target/@dev") === "vda")
  );
}

/** The name of a domain's disk: `vda` for the first. */
export function diskTarget(index: number): string {
  return `vd${String.fromCharCode("a".charCodeAt(0) + index)}`;
}

export function diskElement(file: string, index: number, target = diskTarget(index)): object {
  return {
    // AppArmor's helper cannot resolve a disk of type "volume".
    "@type": "file",
    "@device": "disk",
    driver: { "@name": "qemu", "@type": "qcow2" },
    source: { "@file": file },
    target: { "@dev": target, "@bus": "virtio" },
    serial: index > 0 ? `data-${index}` : undefined,
  };
}

function metadataName({ member }: VmMetadata): string {
  return member ? "libvirt-cluster" : "bootstrap-vm";
}

function metadataElement(metadata: VmMetadata, prefix?: string): object {
  const name = metadataName(metadata);
  const content = { "@format": METADATA_FORMAT, "#text": JSON.stringify(metadata) };
  return prefix
    ? { [`${prefix}:${name}`]: { [`@xmlns:${prefix}`]: `urn:shiftyard:${name}`, ...content } }
    : { [name]: content };
}

/** The virsh command that replaces a domain's metadata, and nothing else of it. */
export function setMetadataCommand(metadata: VmMetadata, scope: "--config" | "--live"): string[] {
  const target = [domainUuid(metadata.owner), `urn:shiftyard:${metadataName(metadata)}`];
  return ["metadata", ...target, scope, "--key", "shiftyard", "--set", toXml(metadataElement(metadata))];
}

/** Undefined for a domain that Shiftyard did not make. */
export function readMetadata(domain: Element): VmMetadata | undefined {
  const [element] = [...domain.all("metadata/bootstrap-vm"), ...domain.all("metadata/libvirt-cluster")];
  const format = element?.text("@format");
  if (format === undefined) return undefined;
  refuseNewerFormat(`The metadata of the domain ${domain.text("name")}`, format, METADATA_FORMAT);
  try {
    const metadata = JSON.parse(element?.content ?? "") as VmMetadata;
    return metadata.owner && metadata.instance && metadata.build.name ? metadata : undefined;
  } catch {
    return undefined;
  }
}

/** How a domain's XML differs from the wanted XML. What libvirt fills in by itself does not count. */
export function definitionDrift(actual: Element, wanted: Element): string[] {
  const actualSettings = comparedSettings(actual);
  const wantedSettings = comparedSettings(wanted);
  return Object.entries(wantedSettings)
    .filter(([part, value]) => actualSettings[part] !== value)
    .map(([part, value]) => `${part}: ${actualSettings[part] || "none"} -> ${value || "none"}`);
}

function comparedSettings(domain: Element): Record<string, string | undefined> {
  const each = (path: string, ...fields: string[]) =>
    domain
      .all(path)
      .map((element) => fields.flatMap((field) => element.text(field) ?? []).join(" "))
      .join(", ");
  const kibPerUnit = domain.text("memory/@unit") === "KiB" ? 1 : 1024;
  // The current and the maximum memory are the same unless someone edited one of them.
  const sizes = new Set(["currentMemory", "memory"].flatMap((path) => domain.text(path) ?? []));
  return {
    name: domain.text("name"),
    "domain type": domain.text("@type"),
    memory: `${[...sizes].map((size) => (Number(size) * kibPerUnit) / 1024).join(" of ")} MiB`,
    vcpus: domain.text("vcpu/@current") ?? domain.text("vcpu"),
    "CPU mode": domain.text("cpu/@mode"),
    ACPI: domain.all("features/acpi").length > 0 ? "on" : "off",
    "boot order": each("os/boot", "@dev"),
    disks: each("devices/disk", "target/@dev", "source/@file", "source/@dev", "source/@volume"),
    interfaces: each("devices/interface", "mac/@address", "source/@bridge", "source/@network"),
    "Ignition config": each("sysinfo/entry", "@file"),
    "serial log": each("devices/serial", "log/@file"),
  };
}
