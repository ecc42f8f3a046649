// Reads what a VM's plan needs besides the VM, and only once a plan asks for it. Where the login lacks the
// right, the plan goes on without.
import type { Json, JsonObject } from "../../platform/json.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { keyOf, type Kind, type KubeObject, type ObjectName } from "../../platform/kube/objects.ts";
import { ifStatus } from "../../platform/kube/transport.ts";
import { oneLine } from "../../platform/text.ts";
import { INSTANCES, KUBEVIRTS, NODES, REVISIONS } from "../vm/kinds.ts";
import { child } from "../vm/model/tree.ts";
import { type Instance, parseInstance } from "./instance.ts";
import type { Matcher } from "./instancetypes/expand.ts";
import { kindNamedBy } from "./instancetypes/kinds.ts";
import { pinInStatus } from "./instancetypes/status-pin.ts";
import { type Node, parseNode, VM_NODE_LABEL } from "./placement.ts";
import { doubtNotes, type KubeVirtSettings, settingsOf, UNKNOWN_SETTINGS } from "./settings.ts";

/** This many instances are read one by one. From then on, each namespace's are listed. */
const MAX_SINGLE_READS = 8;

export interface Matched {
  /** Undefined if it may not be read. For one that is missing, it is the one that the VM had before, if any. */
  spec?: JsonObject | undefined;
  /** The kind and name of an object that does not exist. */
  missing?: string;
  /** The VM has a copy of an earlier version, which may not be read. `spec` is today's. */
  outdated?: boolean;
}

/** What is known around one VM. */
export interface Facts {
  settings(): KubeVirtSettings;
  /** The Nodes that run VMs. There are none if they may not be listed. */
  nodes(): readonly Node[];
  /** Undefined if there is none, or it may not be read. */
  instance(): Instance | undefined;
  /** What the VM gets if its `spec.instancetype` or `spec.preference` has this value. */
  matched(matcher: Matcher, value: Json): Matched;
  /** Whether the stack carries changes of instancetypes and preferences. */
  followsRevisions?: true;
  /** For a guest that a change has taken down, the instance that it last ran well as. */
  lastGood?: Instance | undefined;
}

export const NO_FACTS: Facts = {
  settings: () => UNKNOWN_SETTINGS,
  nodes: () => [],
  instance: () => undefined,
  matched: () => ({}),
};

export interface Reading {
  /** The VM's instance is read now, and not taken from a listing. */
  fresh?: boolean;
  /** The instance, if the caller has just read it. */
  instance?: KubeObject | undefined;
}

const FORBIDDEN = "forbidden" as const;

interface Entry<T> {
  value?: T;
  loading?: Promise<unknown> | undefined;
}

/** Gives a cached value. One that has yet to arrive is undefined. */
type Cached = <T>(cache: Map<string, Entry<T>>, key: string, load: () => Promise<T>) => T | undefined;

export class KubeVirtReader {
  readonly #api: KubeApi;
  readonly #settings = new Map<string, Entry<KubeVirtSettings>>();
  readonly #nodes = new Map<string, Entry<Node[] | typeof FORBIDDEN>>();
  readonly #objects = new Map<string, Entry<KubeObject | undefined | typeof FORBIDDEN>>();
  /** By namespace and name, each as JSON text, which takes a fraction of an object's memory. */
  readonly #listings = new Map<string, Entry<Map<string, string> | typeof FORBIDDEN>>();
  #singleReads = 0;

  constructor(api: KubeApi) {
    this.#api = api;
  }

  /**
   * Runs `plan`, which must be pure, and again whenever it has asked for something that had to be read first.
   */
  async withFacts<T>(
    vm: KubeObject,
    plan: (facts: Facts) => T | Promise<T>,
    { fresh = false, instance }: Reading = {},
  ): Promise<T> {
    const own = { instance: new Map(), revisions: new Map() };
    if (instance) own.instance.set("", { value: parseInstance(instance) });
    for (;;) {
      const loads: Promise<unknown>[] = [];
      const cached: Cached = (cache, key, load) => {
        const entry = cache.get(key) ?? startLoading(load);
        cache.set(key, entry);
        if (entry.loading) loads.push(entry.loading);
        return entry.value;
      };
      const result = await plan({
        settings: () => cached(this.#settings, "", () => this.#readSettings()) ?? UNKNOWN_SETTINGS,
        nodes: () => {
          const nodes = cached(this.#nodes, "", () => this.#listNodes());
          return nodes === FORBIDDEN ? [] : (nodes ?? []);
        },
        instance: () => {
          // An instance that has been listed already is given at once, which saves running `plan` again.
          const listed = !fresh && !own.instance.has("") && this.#listed(vm.metadata);
          if (listed) own.instance.set("", { value: listed });
          return cached(own.instance, "", () => this.#readInstance(vm.metadata, fresh));
        },
        matched: (matcher, value) => this.#match(vm, matcher, value, cached, own.revisions),
      });
      if (loads.length === 0) return result;
      await Promise.all(loads);
    }
  }

  /** What the plans have needed, and had to do without. */
  get notes(): string[] {
    const settings = this.#settings.get("")?.value;
    const unlisted =
      "This login may not list nodes, so it was not checked that some Node can run each changed VM.";
    return [
      ...(settings ? doubtNotes(settings) : []),
      ...(this.#nodes.get("")?.value === FORBIDDEN ? [unlisted] : []),
    ];
  }

  /** Frees the listed instances of all other namespaces. */
  keepOnly(namespace: string | undefined): void {
    for (const key of this.#listings.keys()) if (key !== namespace) this.#listings.delete(key);
  }

  async #readSettings(): Promise<KubeVirtSettings> {
    const listed = await this.#api.list(KUBEVIRTS).catch(ifStatus([403, 404], []));
    return listed[0] ? settingsOf(listed[0]) : UNKNOWN_SETTINGS;
  }

  async #listNodes(): Promise<Node[] | typeof FORBIDDEN> {
    const listed = await this.#api
      .list(NODES, { labelSelector: VM_NODE_LABEL, cached: true })
      .catch(ifStatus([403], FORBIDDEN));
    return listed === FORBIDDEN ? listed : listed.map(parseNode);
  }

  async #readInstance(name: ObjectName, fresh: boolean): Promise<Instance | undefined> {
    const { namespace = "" } = name;
    if (!fresh && ++this.#singleReads > MAX_SINGLE_READS) {
      const listing = this.#listings.get(namespace) ?? startLoading(() => this.#listInstances(namespace));
      this.#listings.set(namespace, listing);
      await listing.loading;
      const listed = this.#listed(name);
      if (listed) return listed;
    }
    const instance = await this.#api.get(INSTANCES, name).catch(ifStatus([403], undefined));
    return instance && parseInstance(instance);
  }

  #listed({ namespace = "", name }: ObjectName): Instance | undefined {
    const listing = this.#listings.get(namespace)?.value;
    const text = listing === FORBIDDEN ? undefined : listing?.get(name);
    return text ? (JSON.parse(text) as Instance) : undefined;
  }

  #listInstances(namespace: string): Promise<Map<string, string> | typeof FORBIDDEN> {
    const list = async () => {
      const byName = new Map<string, string>();
      for await (const { items } of this.#api.pages(INSTANCES, { namespace }))
        for (const item of items) byName.set(item.metadata.name, JSON.stringify(parseInstance(item)));
      return byName;
    };
    return list().catch(ifStatus([403], FORBIDDEN));
  }

  #match(
    vm: KubeObject,
    matcher: Matcher,
    value: Json,
    cached: Cached,
    revisions: Map<string, Entry<KubeObject | undefined | typeof FORBIDDEN>>,
  ): Matched {
    const name = child(value, "name");
    // With `inferFromVolume`, there is no name until KubeVirt's webhook fills it in.
    if (typeof name !== "string" || !name) return {};
    const get = (cache: typeof revisions, kind: Kind, target: ObjectName) =>
      cached(cache, `${kind.plural}/${keyOf(target)}`, () =>
        this.#api.get(kind, target).catch(ifStatus([403], FORBIDDEN)),
      );
    const { namespace } = vm.metadata;
    const resource = kindNamedBy(matcher, value);
    const named = get(this.#objects, resource, resource.clusterWide ? { name } : { namespace, name });
    const today = named === FORBIDDEN ? undefined : named;
    const spec = today?.spec as JsonObject | undefined;

    // KubeVirt copies the object into a ControllerRevision once, and the VM keeps that copy.
    const ref = child(vm.status, `${matcher}Ref`);
    const pin = child(value, "revisionName") ?? pinInStatus(ref, value);
    if (typeof pin !== "string") {
      if (named) return { spec };
      const last = ref && ref !== value ? this.#match(vm, matcher, ref, cached, revisions) : {};
      return { ...last, missing: `${resource.kind.toLowerCase()} ${oneLine(name, 80)}` };
    }
    if (today && pin.endsWith(`-${today.metadata.uid}-${today.metadata.generation}`)) return { spec };
    const revision = get(revisions, REVISIONS, { namespace, name: pin });
    const copy = revision === FORBIDDEN ? undefined : child(revision?.data as Json, "spec");
    return copy ? { spec: copy as JsonObject } : { spec, outdated: true };
  }
}

function startLoading<T>(load: () => Promise<T>): Entry<T> {
  const entry: Entry<T> = {};
  entry.loading = load().then((value) => Object.assign(entry, { value, loading: undefined }));
  return entry;
}
