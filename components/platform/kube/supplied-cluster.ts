// Answers a component's requests from the objects that a unit test has supplied. It runs no admission, and stores nothing.
import { ShiftyardError } from "../errors.ts";
import { NothingSupplied } from "../mocked.ts";
import { matchesSelector } from "./label-selector.ts";
import type { KubeObject } from "./objects.ts";
import { KubeError, type KubeRequest } from "./transport.ts";

const PATH = /^\/(?:api|apis\/([^/]+))\/[^/]+(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?/;

export class SuppliedCluster {
  readonly server = "https://cluster.invalid";
  readonly timeoutMs = 1000;
  readonly throttled = 0;
  readonly #objects: readonly KubeObject[];

  constructor(objects: readonly KubeObject[] | undefined) {
    if (!objects) throw new NothingSupplied();
    this.#objects = objects;
  }

  async send({ method, path, query = {}, body, action }: KubeRequest): Promise<unknown> {
    if (method !== "GET") return query.dryRun ? body : this.open({ action });
    const [, group, namespace, plural, name] = PATH.exec(path) ?? [];
    const wanted = name
      ? decodeURIComponent(name)
      : /^metadata\.name=(.*)/.exec(query.fieldSelector ?? "")?.[1];
    const items = this.#objects
      .filter(({ apiVersion = "" }) => group === /^(.*)\//.exec(apiVersion)?.[1])
      .filter(({ kind = "" }) => pluralOf(kind) === plural?.replaceAll("-", ""))
      .filter(({ metadata }) => !namespace || metadata.namespace === namespace)
      .filter(({ metadata }) => !wanted || metadata.name === wanted)
      .filter(({ metadata }) => matchesSelector(query.labelSelector ?? "", metadata.labels))
      .map((object) => structuredClone(object));
    if (plural === "namespaces" && name) return items[0] ?? { metadata: { name, uid: name } };
    if (name && !items[0])
      throw new KubeError(`Cannot ${action}: the test has no ${name}.`, 404, "not found");
    // A list, which also reads as a table of names.
    const rows = items.map(({ metadata }) => ({ cells: [metadata.name] }));
    return name ? items[0] : { items, rows, metadata: { resourceVersion: "1" } };
  }

  open({ action }: Pick<KubeRequest, "action">): Promise<never> {
    return Promise.reject(new ShiftyardError(`Cannot ${action}: under mocks, a cluster can only be read.`));
  }
}

function pluralOf(kind: string): string {
  return `${kind.toLowerCase().replace(/y$/, "ie").replace(/s$/, "se")}s`;
}
