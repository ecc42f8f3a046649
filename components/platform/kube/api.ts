import { createInterface } from "node:readline";
import type { Json } from "../json.ts";
import { mockedRun } from "../mocked.ts";
import { type Kind, type KubeObject, type ObjectName, pathOf, resourceName } from "./objects.ts";
import { SuppliedCluster } from "./supplied-cluster.ts";
import { hasStatus, KubeError, type KubeRequest, KubeTransport, ifStatus } from "./transport.ts";
import type { ClusterRef } from "./kubeconfig.ts";

export interface ListOptions {
  /** Every namespace, if unset. */
  namespace?: string | undefined;
  labelSelector?: string | undefined;
  fieldSelector?: string | undefined;
  /** Items come with their metadata alone, which is much less to send and parse. */
  metadataOnly?: boolean;
  /** Let the server answer from its cache, which is far less work, and may lag a moment behind etcd. */
  cached?: boolean;
  signal?: AbortSignal | undefined;
}

export interface WriteOptions extends Pick<KubeRequest, "beforeAttempt"> {
  subresource?: string;
  dryRun?: boolean;
  /** The answer holds metadata alone. */
  metadataOnly?: boolean;
  /** Never repeat the request unless the server is known not to have acted on it. */
  once?: boolean;
  /** Refuse a field that the server does not know, rather than drop it. */
  strict?: boolean;
}

export interface Page {
  items: KubeObject[];
  resourceVersion: string;
}

export interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: KubeObject;
}

const PAGE_SIZE = 500;
const MAX_RELISTS = 5;
const WATCH_SECONDS = 240;

const accept = (metadataOnly: boolean | undefined, as: string): Record<string, string> =>
  metadataOnly ? { Accept: `application/json;as=${as};g=meta.k8s.io;v=v1,application/json` } : {};

/** The verbs of the Kubernetes API, for objects of any kind. Failures are `KubeError`s. */
export class KubeApi {
  readonly #transport: Pick<KubeTransport, "server" | "timeoutMs" | "throttled" | "send" | "open">;

  constructor(ref: ClusterRef) {
    const mocked = mockedRun();
    this.#transport = mocked ? new SuppliedCluster(mocked.objects) : new KubeTransport(ref);
  }

  get server(): string {
    return this.#transport.server;
  }

  /** How often the server has asked this client to slow down. */
  get throttled(): number {
    return this.#transport.throttled;
  }

  /** The object, or undefined if it does not exist. */
  async get(kind: Kind, target: ObjectName): Promise<KubeObject | undefined> {
    return orAbsent(this.#transport.send(request("GET", "get", kind, target)) as Promise<KubeObject>);
  }

  list(kind: Kind, options: ListOptions = {}): Promise<KubeObject[]> {
    return this.listAs(kind, options, (object) => object);
  }

  /** What `keep` gives for each object, unless that is undefined. The objects themselves are not held on to. */
  async listAs<T>(
    kind: Kind,
    options: ListOptions,
    keep: (object: KubeObject) => T | undefined,
  ): Promise<T[]> {
    const kept: T[] = [];
    for await (const { items } of this.pages(kind, options))
      kept.push(...items.map(keep).filter((each) => each !== undefined));
    return kept;
  }

  /** Whether the cluster has an API group. By default, every login may ask. */
  async servesGroup(group: string): Promise<boolean> {
    const answer = await this.#transport.send({ method: "GET", path: "/apis", action: "get /apis" });
    return (answer as { groups?: { name: string }[] }).groups?.some(({ name }) => name === group) ?? false;
  }

  /** The OpenAPI v3 document of a kind's group and version. By default, every login may read it. */
  async openApi({ apiVersion }: Kind): Promise<Json> {
    const path = `/openapi/v3/apis/${apiVersion}`;
    return (await this.#transport.send({ method: "GET", path, action: `get ${path}` })) as Json;
  }

  /**
   * The names of a namespace's objects. They are asked for as a table without the objects, since even metadata
   * can hold a Secret's content, in the annotation that `oc apply` leaves.
   */
  async names(kind: Kind, namespace: string): Promise<Set<string>> {
    const names = new Set<string>();
    let token: string | undefined;
    do {
      const table = (await this.#transport.send({
        ...request("GET", "list", kind, { namespace }),
        query: { includeObject: "None", limit: String(PAGE_SIZE), continue: token },
        headers: { Accept: "application/json;as=Table;g=meta.k8s.io;v=v1" },
      })) as { rows: { cells: [name: string] }[] | null; metadata: { continue?: string } };
      for (const { cells } of table.rows ?? []) names.add(cells[0]);
      token = table.metadata.continue;
    } while (token);
    return names;
  }

  /** Each object once. The next page is fetched while the caller works on this one. */
  async *pages(kind: Kind, options: ListOptions = {}): AsyncGenerator<Page> {
    const seen = new Set<string | undefined>();
    let next = this.#page(kind, options);
    for (let relists = 0, more = true; more;) {
      const list = await next.catch((error: unknown) => {
        // The server forgets a listing after some minutes. Start again, and skip what was handed out.
        // The cache of a quiet kind may be older than anything that etcd can continue from.
        if (hasStatus(error, 410) && ++relists <= MAX_RELISTS)
          return this.#page(kind, { ...options, cached: false });
        throw error;
      });
      more = Boolean(list.metadata.continue);
      if (more) (next = this.#page(kind, options, list.metadata.continue)).catch(() => undefined);
      const items = (list.items ?? []).filter((item) => !seen.has(item.metadata.uid));
      for (const item of items) seen.add(item.metadata.uid);
      yield { items, resourceVersion: list.metadata.resourceVersion };
    }
  }

  /** Events since a version, until the server ends the watch. See `listWatch` for one that never ends. */
  async *watch(kind: Kind, resourceVersion: string, options: ListOptions = {}): AsyncGenerator<WatchEvent> {
    const { labelSelector, fieldSelector } = options;
    // The server ends the watch first, unless the connection has silently died.
    const deadline = AbortSignal.timeout((WATCH_SECONDS + 10) * 1000);
    const unanswered = new AbortController();
    const timer = setTimeout(() => unanswered.abort(), this.#transport.timeoutMs);
    const watching = { watch: "true", allowWatchBookmarks: "true", timeoutSeconds: String(WATCH_SECONDS) };
    const response = await this.#transport
      .open({
        ...request("GET", "watch", kind, options),
        query: { ...watching, resourceVersion, labelSelector, fieldSelector },
        headers: accept(options.metadataOnly, "PartialObjectMetadata"),
        signal: AbortSignal.any([deadline, unanswered.signal, ...(options.signal ? [options.signal] : [])]),
      })
      .finally(() => clearTimeout(timer));
    try {
      for await (const line of createInterface({ input: response })) {
        const event = JSON.parse(line) as
          WatchEvent | { type: "ERROR"; object: { code: number; message: string } };
        if (event.type !== "ERROR") yield event;
        else throw new KubeError(event.object.message, event.object.code, event.object.message);
      }
    } finally {
      response.on("error", () => undefined).destroy();
    }
  }

  create(
    kind: Kind,
    object: { metadata: Partial<ObjectName> },
    options: WriteOptions = {},
  ): Promise<KubeObject> {
    const target = { namespace: object.metadata.namespace };
    return this.#write(request("POST", "create", kind, target), object, options);
  }

  /** A JSON merge patch. A `metadata.resourceVersion` in it is a precondition, which fails with 409. */
  patch(kind: Kind, target: ObjectName, patch: object, options: WriteOptions = {}): Promise<KubeObject> {
    const headers = { "Content-Type": "application/merge-patch+json" };
    return this.#write(
      { ...request("PATCH", "patch", kind, target, options.subresource), headers },
      patch,
      options,
    );
  }

  update(kind: Kind, target: ObjectName, body: object, options: WriteOptions = {}): Promise<KubeObject> {
    return this.#write(request("PUT", "update", kind, target, options.subresource), body, options);
  }

  /** Succeeds if the object is already gone. */
  async delete(kind: Kind, target: ObjectName, deleteOptions: object = {}): Promise<void> {
    await orAbsent(
      this.#transport.send({ ...request("DELETE", "delete", kind, target), body: deleteOptions }),
    );
  }

  #page(kind: Kind, options: ListOptions, token?: string) {
    const { labelSelector, fieldSelector, signal } = options;
    // Version 0 would mean the cache too, but makes the server ignore the limit.
    const anyVersion = options.cached &&
      !token && { resourceVersion: "1", resourceVersionMatch: "NotOlderThan" };
    return this.#transport.send({
      ...request("GET", "list", kind, options),
      query: { ...anyVersion, limit: String(PAGE_SIZE), continue: token, labelSelector, fieldSelector },
      headers: accept(options.metadataOnly, "PartialObjectMetadataList"),
      signal,
    }) as Promise<{ items: KubeObject[] | null; metadata: { continue?: string; resourceVersion: string } }>;
  }

  #write(base: KubeRequest, body: object, options: WriteOptions): Promise<KubeObject> {
    return this.#transport.send({
      ...base,
      body,
      once: options.once,
      beforeAttempt: options.beforeAttempt,
      query: {
        dryRun: options.dryRun ? "All" : undefined,
        fieldValidation: options.strict ? "Strict" : undefined,
      },
      headers: { ...base.headers, ...accept(options.metadataOnly, "PartialObjectMetadata") },
    }) as Promise<KubeObject>;
  }
}

function request(
  method: KubeRequest["method"],
  verb: string,
  kind: Kind,
  target: Partial<ObjectName>,
  subresource?: string,
): KubeRequest {
  const where = target.namespace
    ? ` in namespace ${target.namespace}`
    : target.name
      ? ""
      : " across the cluster";
  return {
    method,
    path: pathOf(kind, target, subresource),
    action: `${verb} ${resourceName(kind, subresource)}${where}`,
  };
}

function orAbsent<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch(ifStatus([404], undefined));
}
