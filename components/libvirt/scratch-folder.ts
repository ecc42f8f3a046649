import { copyFileSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { resolvePath } from "../platform/files.ts";

/** A private folder that lasts as long as `work`. */
export async function withScratchFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "shiftyard-scratch-"));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Preview writes nothing, so ssh adds new host keys to a copy of the file. */
export function withKnownHostsCopy<T>(
  knownHostsFile: string,
  work: (copy: string) => Promise<T>,
): Promise<T> {
  return withScratchFolder((folder) => {
    const pinned = resolvePath(knownHostsFile);
    const copy = join(folder, "known_hosts");
    if (existsSync(pinned)) copyFileSync(pinned, copy);
    return work(copy);
  });
}
