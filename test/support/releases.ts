// Earlier releases of Shiftyard, from this clone's history.
import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { execa, execaSync } from "execa";
import { CHECKOUT } from "../../toolchain/cache.ts";

export const hasCommit = (commit) =>
  !execaSync("git", ["cat-file", "-e", commit], { cwd: CHECKOUT, reject: false }).failed;

/** It runs on today's packages, so `p-map`, which only the earlier releases use, is among the devDependencies. */
export async function unpackRelease(site, commit) {
  const folder = site.folder("release");
  await execa("git", ["archive", commit], { cwd: CHECKOUT }).pipe("tar", ["-x", "-C", folder]);
  symlinkSync(join(CHECKOUT, "node_modules"), join(folder, "node_modules"));
  return folder;
}

/** Makes a project run the Shiftyard in `folder`. */
export function install(project, folder) {
  const link = join(project.dir, "node_modules/shiftyard");
  rmSync(link);
  symlinkSync(folder, link);
}
