import { enableCompileCache } from "node:module";
import { join } from "node:path";

/**
 * Keeps compiled code from one run to the next, in the user's own folder. Node would choose the shared temporary
 * folder, where another user could leave code for a process that holds a cluster's login.
 */
export function useCompileCache(): void {
  const { XDG_CACHE_HOME, HOME } = process.env;
  const cache = XDG_CACHE_HOME || (HOME && join(HOME, ".cache"));
  if (cache) enableCompileCache(join(cache, "shiftyard/node-compile-cache"));
}
