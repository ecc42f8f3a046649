import {
  hardwareOf,
  type Membership,
  type VmDefinition,
  vmPaths,
} from "../../libvirt/domains/vm-definition.ts";
import { defaultMac, extraDiskVolume, imageVolume } from "../../libvirt/names.ts";
import type { Host, Spec } from "../config/resolve.ts";
import { memberOwner } from "../vms/members.ts";
import type { CurrentState } from "./current-state.ts";

/** Which cluster the VMs belong to. */
export type Installation = Pick<Membership, "domain" | "rootCa">;

export function clusterName({ name }: Spec, { identity }: CurrentState): string {
  return name ?? identity.defaultName;
}

/** The VM as it would be built today. */
export function defineMember(
  spec: Spec,
  current: CurrentState,
  host: Host,
  installation: Installation,
): VmDefinition {
  const { identity, architecture, files, image } = current;
  const { label, role, extraDisksGiB } = host;
  const name = clusterName(spec, current);
  const owner = memberOwner(identity.owner, label);
  const poolPath = current.pool?.path ?? "";
  const { bridge, name: network = name } = spec.network;
  return {
    owner,
    member: { cluster: identity.owner, label, role, ...installation },
    build: {
      name: `${name}-${label}`,
      pool: spec.pool,
      architecture,
      image: image.sha256,
      ignition: files[role].content?.ignition.sha256,
      diskGiB: host.diskGiB,
      extraDisksGiB,
      network: bridge ? { bridge } : { name: network },
      mac: host.mac ?? defaultMac(owner),
      // Given in Ignition, since a master's address also has the API's names, and its PTR record may be one of them.
      hostname: host.hostname.includes(".") ? host.hostname : `${host.hostname}.${installation.domain}`,
      ipAddress: host.ipAddress,
      dns: [],
      timeZone: spec.timeZone,
      generation: spec.generation,
    },
    hardware: hardwareOf({ ...spec, ...host }),
    paths: {
      ...vmPaths(owner, spec.libvirtUri, poolPath, image.sha256),
      image: image.sha256 && `${poolPath}/${imageVolume(identity.owner, image.sha256)}`,
      extraDisks: extraDisksGiB.map((_, index) => `${poolPath}/${extraDiskVolume(owner, index)}`),
    },
  };
}
