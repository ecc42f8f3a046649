// libvirt hands out files only as volumes, so the log's folder is made a pool for the length of one call.
import { existsSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import type { Virsh } from "../virsh.ts";
import { withScratchFolder } from "../scratch-folder.ts";

/** Undefined if the hypervisor does not give it. */
export function readSerialLog(virsh: Virsh, path: string): Promise<string | undefined> {
  return withScratchFolder(async (folder) => {
    const copy = join(folder, "serial.log");
    await onLog(virsh, path, ["vol-download", path, copy]);
    return existsSync(copy) ? readFileSync(copy, "utf8") : undefined;
  });
}

export function deleteSerialLog(virsh: Virsh, path: string): Promise<void> {
  return onLog(virsh, path, ["vol-delete", path]);
}

async function onLog(virsh: Virsh, path: string, command: string[]): Promise<void> {
  const { dir, name: pool } = posix.parse(path);
  // Destroying a transient pool only makes libvirt forget it. It is also done first, in case a killed run left one.
  const forget = ["pool-destroy", pool];
  await virsh.tryEach([forget, ["pool-create-as", pool, "dir", "--target", dir], command, forget]);
}
