// Look-ups on the cluster. A kind is listed once in a namespace, and only if a change there depends on it.
import pMap from "p-map";
import type { KubeApi } from "../../platform/kube/api.ts";
import { selects } from "../../platform/kube/label-selector.ts";
import { resourceName } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { someOf } from "../../platform/text.ts";
import { type KindName, KINDS, SELECTING_KINDS, selectorOf } from "./kinds.ts";
import type { Answer, Lookups, NamedSelector } from "./lookups.ts";
import type { ObjectReference } from "./object-references.ts";

interface Listing {
  names?: Set<string>;
  /** By one label that each requires, as `key=value`, or by "" if it requires none. */
  selectors?: Map<string, NamedSelector[]>;
}

export class Listings implements Lookups {
  readonly #api: KubeApi;
  readonly #concurrency: number;
  readonly #listed = new Map<string, Listing | "unlisted">();
  readonly #wanted = new Map<string, [kind: KindName, namespace: string]>();
  readonly #forbidden = { resources: new Set<string>(), namespaces: new Set<string>() };
  #unanswered = 0;

  constructor(api: KubeApi, concurrency: number) {
    this.#api = api;
    this.#concurrency = concurrency;
  }

  /** What could not be checked for lack of a right. */
  get notes(): string[] {
    const { resources, namespaces } = this.#forbidden;
    if (resources.size === 0) return [];
    return [
      `This login may not list ${[...resources].sort().join(", ")} in ${someOf([...namespaces].sort())}. Changes that depend on those were checked only against the Template's own objects.`,
    ];
  }

  /** Maps items with `work`. If it asks about something that is not listed yet, that is listed, and it runs again. */
  async map<Item, Result>(items: readonly Item[], work: (item: Item) => Result): Promise<Result[]> {
    const results: Result[] = [];
    for (let open = [...items.entries()]; open.length > 0;) {
      open = open.filter(([index, item]) => {
        const before = this.#unanswered;
        results[index] = work(item);
        return this.#unanswered > before;
      });
      await pMap(
        [...this.#wanted],
        async ([key, [kind, namespace]]) => {
          this.#listed.set(key, await this.#list(kind, namespace));
          this.#wanted.delete(key);
        },
        { concurrency: this.#concurrency },
      );
    }
    return results;
  }

  exists({ kind, namespace, name }: ObjectReference): Answer<boolean> {
    const listing = this.#listing(kind, namespace);
    return typeof listing === "object" ? listing.names?.has(name) === true : listing;
  }

  selecting(kind: KindName, namespace: string, labels: Record<string, string>): Answer<NamedSelector[]> {
    const listing = this.#listing(kind, namespace);
    if (typeof listing !== "object") return listing;
    return ["", ...pairsOf(labels)]
      .flatMap((pair) => listing.selectors?.get(pair) ?? [])
      .filter(({ selector }) => selects(selector, labels));
  }

  #listing(kind: KindName, namespace: string): Answer<Listing> {
    const key = `${kind} ${namespace}`;
    if (!this.#listed.has(key)) {
      this.#wanted.set(key, [kind, namespace]);
      this.#unanswered++;
    }
    return this.#listed.get(key);
  }

  async #list(kind: KindName, namespace: string): Promise<Listing | "unlisted"> {
    try {
      if (!SELECTING_KINDS.includes(kind)) return { names: await this.#api.names(KINDS[kind], namespace) };
      const selectors = (await this.#api.list(KINDS[kind], { namespace })).flatMap(({ metadata, spec }) => {
        const selector = selectorOf(kind, spec);
        return selector ? [{ name: metadata.name, selector }] : [];
      });
      return { selectors: byRarestLabel(selectors) };
    } catch (error) {
      if (!hasStatus(error, 403, 404)) throw error;
      if (error.status === 403) {
        this.#forbidden.resources.add(resourceName(KINDS[kind]));
        this.#forbidden.namespaces.add(namespace);
      }
      return "unlisted";
    }
  }
}

// With a Service for each VM, trying every selector on every VM would take quadratic time.
function byRarestLabel(selectors: NamedSelector[]): Map<string, NamedSelector[]> {
  const required = ({ selector }: NamedSelector) => pairsOf(selector.matchLabels ?? {});
  const uses = Map.groupBy(selectors.flatMap(required), (pair) => pair);
  const frequency = (pair: string) => uses.get(pair)?.length ?? 0;
  return Map.groupBy(
    selectors,
    (each) => required(each).sort((a, b) => frequency(a) - frequency(b))[0] ?? "",
  );
}

function pairsOf(labels: Record<string, string>): string[] {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}
