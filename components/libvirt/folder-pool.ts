// libvirt shows files only as volumes, so a folder outside every pool is made one for the length of one call.
import type { Virsh } from "./virsh.ts";

/** Runs commands as `Virsh.tryEach` does. Undefined if the folder cannot be a pool, as when it is one already. */
export async function inFolderPool(
  virsh: Virsh,
  { pool, folder }: { pool: string; folder: string },
  commands: readonly string[][],
): Promise<(string | undefined)[] | undefined> {
  // Destroying a transient pool only makes libvirt forget it. It is also done first, in case a killed run left one.
  const forget = ["pool-destroy", pool];
  const create = ["pool-create-as", pool, "dir", "--target", folder];
  const [, created, ...outputs] = await virsh.tryEach([forget, create, ...commands, forget]);
  return created === undefined ? undefined : outputs.slice(0, -1);
}
