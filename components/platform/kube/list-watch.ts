import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../backoff.ts";
import type { KubeApi, ListOptions } from "./api.ts";
import type { Kind, KubeObject } from "./objects.ts";
import { hasStatus } from "./transport.ts";

export type ListWatchEvent =
  /** Everything that exists: first, and again whenever events may have been missed. */
  | { type: "LISTED"; objects: KubeObject[] }
  | { type: "ADDED" | "MODIFIED" | "DELETED"; object: KubeObject }
  /** The watch broke and is about to be tried again. The reader decides which errors end it. */
  | { type: "FAILED"; error: unknown };

/**
 * Lists and then watches, through dropped connections, 410 Gone and restarts, until the signal aborts.
 * Given several API versions of a kind, it uses whichever is served.
 */
export async function* listWatch(
  api: KubeApi,
  kinds: Kind | Kind[],
  options: ListOptions & { signal: AbortSignal },
): AsyncGenerator<ListWatchEvent> {
  const { signal } = options;
  let version: string | undefined;
  let untried = [kinds].flat();
  for (let failures = 0; !signal.aborted; failures++) {
    const [kind, ...others] = untried as [Kind, ...Kind[]];
    const started = Date.now();
    try {
      if (version === undefined) {
        const objects: KubeObject[] = [];
        let listedAt: string | undefined;
        for await (const page of api.pages(kind, options)) {
          objects.push(...page.items);
          listedAt ??= page.resourceVersion;
        }
        version = listedAt ?? "";
        yield { type: "LISTED", objects };
      }
      for await (const { type, object } of api.watch(kind, version, options)) {
        version = object.metadata.resourceVersion;
        failures = 0;
        if (type !== "BOOKMARK") yield { type, object };
      }
    } catch (error) {
      if (signal.aborted) return;
      if (hasStatus(error, 404)) {
        untried = others.length > 0 ? others : [kinds].flat();
        if (others.length > 0) continue;
      }
      // 504 answers a version from the future, as after a restore of etcd.
      if (hasStatus(error, 410, 504)) version = undefined;
      else yield { type: "FAILED", error };
    }
    if (Date.now() - started > 30_000) failures = 0;
    await sleep(backoffMs(failures + 1), undefined, { signal }).catch(() => undefined);
  }
}
