import {
  type BuildSettings,
  hardwareOf,
  type VmDefinition,
  vmPaths,
} from "../../libvirt/domains/vm-definition.ts";
import { defaultMac } from "../../libvirt/names.ts";
import { sameJson } from "../../platform/json.ts";
import type { Spec } from "../config/resolve.ts";

/** What a `VmDefinition` needs that config does not say. */
export interface ResolvedSettings extends Pick<
  BuildSettings,
  "name" | "architecture" | "image" | "ignition"
> {
  owner: string;
  poolPath: string;
}

export function defineVm(spec: Spec, { owner, poolPath, ...resolved }: ResolvedSettings): VmDefinition {
  const { pool, diskGiB, network, hostname, ipAddress, prefixLength, gateway, dns, timeZone, generation } =
    spec;
  const addressing = {
    network,
    mac: spec.mac ?? defaultMac(owner),
    hostname,
    ipAddress,
    prefixLength,
    gateway,
    dns,
  };
  return {
    owner,
    build: { ...resolved, pool, diskGiB, ...addressing, timeZone, generation },
    hardware: hardwareOf(spec),
    paths: vmPaths(owner, spec.libvirtUri, poolPath, resolved.image),
  };
}

/** The config keys in which two builds differ. */
export function changedKeys(old: BuildSettings, wanted: BuildSettings): string[] {
  const configKeys: Record<string, string> = { ignition: "ignitionFile", prefixLength: "netmask" };
  const keys = Object.keys({ ...old, ...wanted }) as (keyof BuildSettings)[];
  return keys.filter((key) => !sameJson(old[key], wanted[key])).map((key) => configKeys[key] ?? key);
}
