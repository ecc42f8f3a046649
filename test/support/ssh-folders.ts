import { globSync, lstatSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";

/**
 * The names, sizes and times in the `.ssh` folders that a project's commands could write to. OpenSSH ignores
 * $HOME and takes the account's home folder, so a sandbox's own home is not enough to look at.
 */
export function sshFolders(project) {
  const paths = [userInfo().homedir, project.env.HOME].flatMap((home) =>
    globSync([".ssh", ".ssh/**"], { cwd: home }).map((path) => join(home, path)),
  );
  return paths.sort().map((path) => {
    const { size, mtimeMs } = lstatSync(path);
    return { path, size, mtimeMs };
  });
}
