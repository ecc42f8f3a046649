// The instancetypes and preferences that a stack follows.
import { ShiftyardError } from "../../../platform/errors.ts";
import { isObject, type JsonObject } from "../../../platform/json.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import type { KubeObject } from "../../../platform/kube/objects.ts";
import { hasStatus } from "../../../platform/kube/transport.ts";
import type { ResolvedSpec } from "../../config/resolve.ts";
import { selectsInstancetype } from "../../config/scope.ts";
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

export interface InstancetypeCatalog {
  followed: FollowedObjects;
  /** The keys of all that exist, followed or not. */
  existing: Set<string>;
  /** The config's `instancetypes.names`. */
  names: string[];
}

/** Undefined unless the config has `instancetypes`. */
export async function readInstancetypes(
  api: KubeApi,
  spec: ResolvedSpec,
): Promise<InstancetypeCatalog | undefined> {
  if (!spec.instancetypes) return undefined;
  const lists = INSTANCETYPE_KINDS.flatMap((kind) =>
    ((!kind.clusterWide && spec.vmScope.namespaces) || [undefined]).map(async (namespace) =>
      (await api.list(kind, { namespace })).map((object) => ({
        key: objectKey(kind, object.metadata),
        kind,
        object,
      })),
    ),
  );
  const all = (
    await Promise.all(lists).catch((error: unknown) => Promise.reject(explained(error, api, spec)))
  ).flat();
  const selected = all.filter(({ object }) => selectsInstancetype(spec, object.metadata));
  return {
    followed: Object.fromEntries(
      selected.map(({ key, kind, object }) => [key, followedObject(kind, object)]),
    ),
    existing: new Set(all.map(({ key }) => key)),
    names: spec.instancetypes.names,
  };
}

function followedObject(
  { apiVersion, kind }: InstancetypeKind,
  { metadata, spec }: KubeObject,
): FollowedObject {
  const { name, namespace, uid = "", generation = 0 } = metadata;
  return {
    apiVersion,
    kind,
    metadata: { name, ...(namespace && { namespace }), uid, generation },
    spec: isObject(spec) ? spec : {},
  };
}

function explained(error: unknown, api: KubeApi, { vmScope }: ResolvedSpec): unknown {
  if (hasStatus(error, 404)) {
    return new ShiftyardError(
      `${api.server} serves no instancetypes (${GROUP}/${VERSION}), which need KubeVirt 1.0 or later. Check cluster.context, or remove templatePropagation.instancetypes.`,
    );
  }
  return hasStatus(error, 403) && !vmScope.namespaces
    ? new ShiftyardError(
        `${error.message} With rights in only some namespaces, list them in templatePropagation.vms.namespaces.`,
      )
    : error;
}
