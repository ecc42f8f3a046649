import type { Kind } from "./objects.ts";
import { ifStatus } from "./transport.ts";

/** What `read` finds in the first of a kind's API versions. A 404 counts as nothing found. */
export async function inServedVersion<T>(
  versions: readonly Kind[],
  read: (version: Kind) => Promise<T | undefined>,
): Promise<T | undefined> {
  for (const version of versions) {
    const found = await read(version).catch(ifStatus([404], undefined));
    if (found !== undefined) return found;
  }
  return undefined;
}
