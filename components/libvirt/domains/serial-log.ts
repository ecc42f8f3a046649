import { existsSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { inFolderPool } from "../folder-pool.ts";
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
  const { dir: folder, name: pool } = posix.parse(path);
  await inFolderPool(virsh, { pool, folder }, [command]);
}
