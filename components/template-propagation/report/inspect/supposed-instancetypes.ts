// A cluster as it would answer if some instancetypes and preferences had been applied to it.
import { z } from "zod";
import { parseManifest } from "../../../platform/config/parse-config.ts";
import { isObject, type Json, type JsonObject, sameJson } from "../../../platform/json.ts";
import { KubeApi, type ListOptions, type Page } from "../../../platform/kube/api.ts";
import type { ClusterRef } from "../../../platform/kube/kubeconfig.ts";
import type { Kind, KubeObject, ObjectName } from "../../../platform/kube/objects.ts";
import { INSTANCETYPE_KINDS, type InstancetypeKind, objectKey } from "../../kubevirt/instancetypes/kinds.ts";

/** An object that does not exist yet has no UID, and the names of revisions need one. */
const NEW_UID = "00000000-0000-0000-0000-000000000000";

const documentSchema = z.object({
  metadata: z.object({
    name: z.string().min(1),
    namespace: z.string().optional(),
    labels: z.record(z.string(), z.string()).optional(),
  }),
  spec: z.custom<JsonObject>(isObject, "must be a map.").default({}),
});

export type InstancetypeDocument = z.output<typeof documentSchema> & { kind: InstancetypeKind };

/** Undefined for an object of another kind or API version. */
export function parseInstancetype(object: Json, place: string): InstancetypeDocument | undefined {
  const kind = INSTANCETYPE_KINDS.find(
    (each) =>
      isObject(object) &&
      each.kind === object.kind &&
      each.apiVersion === (object.apiVersion ?? each.apiVersion),
  );
  if (!kind) return undefined;
  const { metadata, spec } = parseManifest(documentSchema, object, `${place}: ${kind.kind}`);
  return { kind, metadata: kind.clusterWide ? { ...metadata, namespace: undefined } : metadata, spec };
}

/** Every reader of instancetypes goes through `get` or `pages`, so none of them can miss the supposed ones. */
export class SupposingApi extends KubeApi {
  readonly #documents: readonly InstancetypeDocument[];

  constructor(ref: ClusterRef, documents: readonly InstancetypeDocument[]) {
    super(ref);
    this.#documents = documents;
  }

  override async get(kind: Kind, target: ObjectName): Promise<KubeObject | undefined> {
    const live = await super.get(kind, target);
    const document = this.#ofKind(kind).find((each) => isNamed(each, target));
    return document ? applied(document, live) : live;
  }

  override async *pages(kind: Kind, options: ListOptions = {}): AsyncGenerator<Page> {
    const documents = this.#ofKind(kind).filter(
      ({ metadata }) => !options.namespace || metadata.namespace === options.namespace,
    );
    if (documents.length === 0) return yield* super.pages(kind, options);
    const live = (await Array.fromAsync(super.pages(kind, options))).flatMap(({ items }) => items);
    const today = (document: InstancetypeDocument) =>
      live.find(({ metadata }) => isNamed(document, metadata));
    const others = live.filter(({ metadata }) => !documents.some((each) => isNamed(each, metadata)));
    yield { items: [...others, ...documents.map((each) => applied(each, today(each)))], resourceVersion: "" };
  }

  #ofKind({ plural }: Kind): InstancetypeDocument[] {
    return this.#documents.filter(({ kind }) => kind.plural === plural);
  }
}

function isNamed({ kind, metadata }: InstancetypeDocument, name: ObjectName): boolean {
  return objectKey(kind, metadata) === objectKey(kind, name);
}

/** The server keeps an object's UID, and counts a generation only for a change of its spec. */
function applied({ kind, metadata, spec }: InstancetypeDocument, live: KubeObject | undefined): KubeObject {
  const { uid = NEW_UID, generation = 0, labels } = live?.metadata ?? {};
  return {
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: {
      ...metadata,
      labels: { ...labels, ...metadata.labels },
      uid,
      generation: live && sameJson(live.spec ?? {}, spec) ? generation : generation + 1,
    },
    spec,
  };
}
