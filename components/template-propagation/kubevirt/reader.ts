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
import { type Load, Loads } from "./loads.ts";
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

type Objects = Map<string, Load<KubeObject | undefined | typeof FORBIDDEN>>;

export class KubeVirtReader {
  readonly loads = new Loads();
  readonly #api: KubeApi;
  readonly #settings = new Map<string, Load<KubeVirtSettings>>();
  readonly #nodes = new Map<string, Load<Node[] | undefined>>();
  readonly #objects: Objects = new Map();
  /** By namespace and name, each as JSON text, which takes a fraction of an object's memory. */
  readonly #listings = new Map<string, Load<Map<string, string>>>();
  #singleReads = 0;

  constructor(api: KubeApi) {
    this.#api = api;
  }

  /** Runs `plan`, which must be pure, and again whenever it has asked for something that had to be read first. */
  withFacts<T>(vm: KubeObject, plan: (facts: Facts) => T, { fresh, instance }: Reading = {}): Promise<T> {
    const { loads } = this;
    const own = new Map<string, Load<Instance | undefined>>(
      instance && [["", { value: parseInstance(instance) }]],
    );
    const revisions: Objects = new Map();
    const facts: Facts = {
      settings: () => loads.get(this.#settings, "", () => this.#readSettings()) ?? UNKNOWN_SETTINGS,
      nodes: () => loads.get(this.#nodes, "", () => this.#listNodes()) ?? [],
      instance: () => {
        if (!fresh && !own.has("") && ++this.#singleReads > MAX_SINGLE_READS) {
          const { namespace = "", name } = vm.metadata;
          const listing = loads.get(this.#listings, namespace, () => this.#listInstances(namespace));
          if (!listing) return undefined;
          const text = listing.get(name);
          if (text) own.set("", { value: JSON.parse(text) as Instance });
        }
        return loads.get(own, "", () => this.#readInstance(vm.metadata));
      },
      matched: (matcher, value) => this.#match(vm, matcher, value, revisions),
    };
    return loads.run(() => plan(facts));
  }

  /** What the plans have needed, and had to do without. */
  get notes(): string[] {
    const settings = this.#settings.get("")?.value;
    const unlisted =
      "This login may not list nodes, so it was not checked that some Node can run each changed VM.";
    return [
      ...(settings ? doubtNotes(settings) : []),
      ...(this.#nodes.has("") && !this.#nodes.get("")?.value ? [unlisted] : []),
    ];
  }

  /** Frees the listed instances of all other namespaces. */
  keepOnly(namespace: string | undefined): void {
    for (const key of this.#listings.keys()) if (key !== namespace) this.#listings.delete(key);
  }

  async #readSettings(): Promise<KubeVirtSettings> {
    const [installation] = await this.#api.list(KUBEVIRTS).catch(ifStatus([403, 404], []));
    return installation ? settingsOf(installation) : UNKNOWN_SETTINGS;
  }

  async #listNodes(): Promise<Node[] | undefined> {
    const options = { labelSelector: VM_NODE_LABEL, cached: true };
    return (await this.#api.list(NODES, options).catch(ifStatus([403], undefined)))?.map(parseNode);
  }

  async #readInstance(name: ObjectName): Promise<Instance | undefined> {
    const instance = await this.#api.get(INSTANCES, name).catch(ifStatus([403], undefined));
    return instance && parseInstance(instance);
  }

  async #listInstances(namespace: string): Promise<Map<string, string>> {
    const textOf = (item: KubeObject) => [item.metadata.name, JSON.stringify(parseInstance(item))] as const;
    return new Map(await this.#api.listAs(INSTANCES, { namespace }, textOf).catch(ifStatus([403], [])));
  }

  #match(vm: KubeObject, matcher: Matcher, value: Json, revisions: Objects): Matched {
    const name = child(value, "name");
    // With `inferFromVolume`, there is no name until KubeVirt's webhook fills it in.
    if (typeof name !== "string" || !name) return {};
    const get = (cache: Objects, kind: Kind, target: ObjectName) =>
      this.loads.get(cache, `${kind.plural}/${keyOf(target)}`, () =>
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
      const last = ref && ref !== value ? this.#match(vm, matcher, ref, revisions) : {};
      return { ...last, missing: `${resource.kind.toLowerCase()} ${oneLine(name, 80)}` };
    }
    if (today && pin.endsWith(`-${today.metadata.uid}-${today.metadata.generation}`)) return { spec };
    const revision = get(revisions, REVISIONS, { namespace, name: pin });
    const copy = revision === FORBIDDEN ? undefined : child(revision?.data as Json, "spec");
    return copy ? { spec: copy as JsonObject } : { spec, outdated: true };
  }
}
