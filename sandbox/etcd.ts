import { join } from "node:path";
import { freePort, type Site } from "./site.ts";

interface Range {
  header: { revision: string };
  kvs?: { key: string }[];
}

/**
 * The keys of the API's objects, in the base64 of etcd's JSON gateway. The API server also keeps `compact_rev_key`,
 * and crashes at its next compaction if that is gone.
 */
const OBJECT_KEYS = { key: btoa("/registry/"), range_end: btoa("/registry0") };

/** A real etcd on loopback. */
export class Etcd {
  readonly url: string;

  static async start(site: Site, bin: string, dir: string, env: NodeJS.ProcessEnv): Promise<Etcd> {
    const client = `http://127.0.0.1:${await freePort()}`;
    const peer = `http://127.0.0.1:${await freePort()}`;
    const command = [
      join(bin, "etcd"),
      `--data-dir=${dir}`,
      `--listen-client-urls=${client}`,
      `--advertise-client-urls=${client}`,
      `--listen-peer-urls=${peer}`,
      `--initial-advertise-peer-urls=${peer}`,
      `--initial-cluster=default=${peer}`,
      "--unsafe-no-fsync",
    ];
    site.spawn("etcd", command, env);
    return new Etcd(client);
  }

  private constructor(url: string) {
    this.url = url;
  }

  async revision(): Promise<number> {
    const { header } = (await this.#call("range", { ...OBJECT_KEYS, count_only: true })) as Range;
    return Number(header.revision);
  }

  /** Deletes each object that was created after `revision`. */
  async deleteSince(revision: number): Promise<void> {
    const query = { ...OBJECT_KEYS, keys_only: true, min_create_revision: revision + 1 };
    const { kvs = [] } = (await this.#call("range", query)) as Range;
    // etcd takes at most 128 operations in a transaction.
    for (let start = 0; start < kvs.length; start += 128) {
      const success = kvs.slice(start, start + 128).map(({ key }) => ({ request_delete_range: { key } }));
      await this.#call("txn", { success });
    }
  }

  async #call(method: string, request: object): Promise<unknown> {
    const response = await fetch(`${this.url}/v3/kv/${method}`, {
      method: "POST",
      body: JSON.stringify(request),
    });
    if (!response.ok) throw new Error(`etcd answered ${response.status}: ${await response.text()}`);
    return response.json();
  }
}
