// The instancetypes and preferences that a stack follows.
import { isObject, type JsonObject } from "../../../platform/json.ts";
import type { KubeApi, ListOptions } from "../../../platform/kube/api.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import type { ResolvedSpec } from "../../config/resolve.ts";
import { explainListError, selectsInstancetype } from "../../config/scope.ts";
import {
  GROUP,
  INSTANCETYPE_KINDS,
  type InstancetypeKind,
  objectKey,
  VERSION,
} from "../../kubevirt/instancetypes/kinds.ts";

/** An instancetype or preference, with as much of it as a revision holds. */
export interface FollowedObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; uid: string; generation: number };
  spec: JsonObject;
}

/** By `objectKey`. */
export type FollowedObjects = Record<string, FollowedObject>;

/** All four kinds, each object with its kind and key. Null stands for all namespaces. */
export async function listInstancetypes(
  api: KubeApi,
  namespaces: string[] | null,
  options: ListOptions = {},
): Promise<{ key: string; kind: InstancetypeKind; object: KubeObject }[]> {
  const lists = INSTANCETYPE_KINDS.flatMap((kind) =>
    ((!kind.clusterWide && namespaces) || [undefined]).map((namespace) =>
      api.listAs(kind, { namespace, ...options }, (object) => ({
        key: objectKey(kind, object.metadata),
        kind,
        object,
      })),
    ),
  );
  return (await Promise.all(lists)).flat();
}

/** `existing` has the keys of all that exist, followed or not. */
export async function readInstancetypes(
  api: KubeApi,
  spec: ResolvedSpec,
): Promise<{ followed: FollowedObjects; existing: Set<string> }> {
  const all = await listInstancetypes(api, spec.vmScope.namespaces).catch((error: unknown) => {
    const notServed = `${api.server} serves no instancetypes (${GROUP}/${VERSION}), which need KubeVirt 1.0 or later. Check cluster.context, or remove templatePropagation.instancetypes.`;
    throw explainListError(error, spec.vmScope, notServed);
  });
  const followed: FollowedObjects = {};
  for (const { key, kind, object } of all) {
    if (!selectsInstancetype(spec, object.metadata)) continue;
    const { name, namespace, uid = "", generation = 0 } = object.metadata;
    const metadata = { name, ...(namespace && { namespace }), uid, generation };
    followed[key] = {
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      metadata,
      spec: isObject(object.spec) ? object.spec : {},
    };
  }
  return { followed, existing: new Set(all.map(({ key }) => key)) };
}
