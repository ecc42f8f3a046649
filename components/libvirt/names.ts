// Every name on the hypervisor follows from the owner, a digest of the stack and the component. So whatever
// a killed run left behind can be found again, with or without state. These names are a stored format.
import { createHash } from "node:crypto";

/** The names under which a stack is known on its hypervisor. They are stored, so they survive a stack rename. */
export interface StackIdentity {
  owner: string;
  defaultName: string;
  libvirtUri: string;
}

function volumePrefix(owner: string): string {
  return `shiftyard-${owner}-`;
}

export function imageVolume(owner: string, sha256: string): string {
  return `${volumePrefix(owner)}image-${sha256.slice(0, 16)}.qcow2`;
}

export function isImageVolume(owner: string, name: string): boolean {
  return /^image-[0-9a-f]{16}\.qcow2$/.test(afterPrefix(owner, name));
}

export function isDiskVolume(owner: string, name: string): boolean {
  return /^(disk|data-\d+)\.qcow2$/.test(afterPrefix(owner, name));
}

/** Compares the whole name, since someone's clone or backup of a volume starts with the same prefix. */
export function isOwnVolume(owner: string, name: string): boolean {
  return (
    name === ignitionVolume(owner) ||
    isImageVolume(owner, name) ||
    isDiskVolume(owner, name) ||
    // virtlogd numbers the logs that it rotates.
    /^serial\.log(\.\d+)?$/.test(afterPrefix(owner, name))
  );
}

export function diskVolume(owner: string): string {
  return `${volumePrefix(owner)}disk.qcow2`;
}

export function extraDiskVolume(owner: string, index: number): string {
  return `${volumePrefix(owner)}data-${index + 1}.qcow2`;
}

export function ignitionVolume(owner: string): string {
  return `${volumePrefix(owner)}config.ign`;
}

/** Under SELinux, a system daemon may write logs only in its own folder. A user's daemon may not write there. */
export function systemSerialLog(owner: string, uri: string): string | undefined {
  return /\/session(\?|$)/.test(uri) ? undefined : `/var/log/libvirt/qemu/${volumePrefix(owner)}serial.log`;
}

export function serialLogPath(owner: string, uri: string, poolPath: string): string {
  return systemSerialLog(owner, uri) ?? `${poolPath}/${volumePrefix(owner)}serial.log`;
}

export function domainUuid(owner: string): string {
  return hash(owner).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

export function defaultMac(owner: string): string {
  return hash(owner).replace(/^.{32}(..)(..)(..).*/, "52:54:00:$1:$2:$3");
}

function afterPrefix(owner: string, name: string): string {
  const prefix = volumePrefix(owner);
  return name.startsWith(prefix) ? name.slice(prefix.length) : "";
}

function hash(owner: string): string {
  return createHash("sha256").update(owner).digest("hex");
}
