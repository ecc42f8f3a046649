// Look-ups on the cluster. A kind is listed once in a namespace, and only if a change there depends on it.
import pLimit, { type LimitFunction } from "p-limit";
import type { KubeApi } from "../../../platform/kube/api.ts";
import { selects } from "../../../platform/kube/label-selector.ts";
import { resourceName } from "../../../platform/kube/objects.ts";
import { hasStatus } from "../../../platform/kube/transport.ts";
import { someOf } from "../../../platform/text.ts";
import { type Load, Loads } from "../../kubevirt/loads.ts";
import { type KindName, KINDS, SELECTING_KINDS, selectorOf } from "../../vm/other-objects.ts";
import type { Answer, Lookups, NamedSelector } from "./lookups.ts";
import type { ObjectReference } from "./object-references.ts";

interface Listing {
  names?: Set<string>;
  /** By one label that each requires, as `key=value`, or by "" if it requires none. */
  selectors?: Map<string, NamedSelector[]>;
}

export class Listings implements Lookups {
  readonly #api: KubeApi;
  readonly #limit: LimitFunction;
  readonly #loads: Loads;
  readonly #listed = new Map<string, Load<Listing | "unlisted">>();
  readonly #forbidden = { resources: new Set<string>(), namespaces: new Set<string>() };

  constructor(api: KubeApi, loads: Loads, concurrency: number) {
    this.#api = api;
    this.#loads = loads;
    this.#limit = pLimit(concurrency);
  }

  /** What could not be checked for lack of a right. */
  get notes(): string[] {
    const { resources, namespaces } = this.#forbidden;
    if (resources.size === 0) return [];
    return [
      `This login may not list ${[...resources].sort().join(", ")} in ${someOf([...namespaces].sort())}. Changes that depend on those were checked only against the Template's own objects.`,
    ];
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
    const list = () => this.#limit(() => this.#list(kind, namespace));
    return this.#loads.get(this.#listed, `${kind} ${namespace}`, list);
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
