// How the simulator reads the cluster: a watched copy of what it follows, and look-ups for the rest.
import type { KubeApi } from "../../components/platform/kube/api.ts";
import { listWatch } from "../../components/platform/kube/list-watch.ts";
import {
  keyOf,
  type Kind,
  type KubeObject,
  type Metadata,
  type ObjectName,
  pathOf,
} from "../../components/platform/kube/objects.ts";
import type { Find } from "./rules/objects.ts";

/** The newest known version of each object of a kind, from a watch and from the answers to writes. */
export class Mirror<T extends { metadata: Metadata }> {
  readonly #objects = new Map<string, T>();
  readonly #deleted = new Set<string | undefined>();
  readonly #api: KubeApi;
  readonly #kind: Kind;

  constructor(api: KubeApi, kind: Kind) {
    this.#api = api;
    this.#kind = kind;
  }

  get(name: ObjectName): T | undefined {
    return this.#objects.get(keyOf(name));
  }

  /** Says whether this version is news. */
  put(object: KubeObject): boolean {
    const { metadata } = object;
    const known = Number(this.get(metadata)?.metadata.resourceVersion ?? 0);
    if (this.#deleted.has(metadata.uid) || known >= Number(metadata.resourceVersion)) return false;
    delete metadata.managedFields;
    this.#objects.set(keyOf(metadata), object as unknown as T);
    return true;
  }

  remove(metadata: Metadata): void {
    this.#deleted.add(metadata.uid);
    if (this.get(metadata)?.metadata.uid === metadata.uid) this.#objects.delete(keyOf(metadata));
  }

  /** Reads one object from the server, for when the watch may be behind. */
  async refresh(name: ObjectName): Promise<void> {
    const known = this.get(name);
    const object = await this.#api.get(this.#kind, name);
    if (object) this.put(object);
    else if (known) this.remove(known.metadata);
  }

  /** Keeps up until the signal aborts, and tells of each change that was not known yet. */
  async follow(signal: AbortSignal, changed: (name: ObjectName, mayBeGone: boolean) => void): Promise<void> {
    for await (const event of listWatch(this.#api, this.#kind, { signal })) {
      if (event.type === "FAILED") continue;
      const objects = event.type === "LISTED" ? event.objects : [event.object];
      if (event.type === "LISTED") {
        const listed = new Set(objects.map(({ metadata }) => metadata.uid));
        for (const { metadata } of this.#objects.values())
          if (!listed.has(metadata.uid)) changed(metadata, true);
      }
      for (const object of objects) {
        if (event.type === "DELETED") this.remove(object.metadata);
        if (event.type === "DELETED" || this.put(object)) changed(object.metadata, false);
      }
    }
  }
}

/** Runs a pure function that looks objects up: once more after each fetch, until it has had all that it asks for. */
export async function withObjects<T>(api: KubeApi, compute: (find: Find) => T): Promise<T> {
  const fetched = new Map<string, KubeObject | undefined>();
  for (;;) {
    const missing = new Map<string, [Kind, ObjectName]>();
    const result = compute((kind, name) => {
      const path = pathOf(kind, name);
      if (!fetched.has(path)) missing.set(path, [kind, name]);
      return fetched.get(path);
    });
    if (missing.size === 0) return result;
    for (const [path, [kind, name]] of missing) fetched.set(path, await api.get(kind, name));
  }
}
