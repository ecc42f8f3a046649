// The ControllerRevisions that hold VMs' copies of instancetypes and preferences. Shiftyard reads them and adds
// new ones, as KubeVirt's pkg/instancetype/revision makes them. It never changes or deletes one.
import { getOrMake } from "../../../platform/collections.ts";
import { ShiftyardError } from "../../../platform/errors.ts";
import { isObject, type Json, type JsonObject, sameJson } from "../../../platform/json.ts";
import type { KubeApi } from "../../../platform/kube/api.ts";
import { keyOf, type KubeObject, type Metadata, type ObjectName } from "../../../platform/kube/objects.ts";
import { hasStatus, KubeError } from "../../../platform/kube/transport.ts";
import type { VmScope } from "../../config/scope.ts";
import { GROUP, VERSION } from "../../kubevirt/instancetypes/kinds.ts";
import { REVISIONS, VMS } from "../../vm/kinds.ts";
import { child } from "../../vm/model/tree.ts";
import type { FollowedObject } from "./objects.ts";

/** Lists revisions when the first is asked for: once for the cluster, or for each namespace of a narrower scope. */
export class RevisionIndex {
  readonly #api: KubeApi;
  readonly #scope: VmScope;
  readonly #loading = new Map<string | undefined, Promise<void>>();
  readonly #specs = new Map<string, JsonObject>();

  constructor(api: KubeApi, scope: VmScope) {
    this.#api = api;
    this.#scope = scope;
  }

  load(vmNamespace: string | undefined): Promise<void> {
    const namespace = this.#scope.namespaces ? vmNamespace : undefined;
    return getOrMake(this.#loading, namespace, () => this.#list(namespace));
  }

  /** The spec that a revision holds, once its namespace is loaded. Undefined if there is no such revision. */
  specOf(revision: ObjectName): JsonObject | undefined {
    return this.#specs.get(keyOf(revision));
  }

  async #list(namespace: string | undefined): Promise<void> {
    // Thousands of revisions hold the same few specs, so each is kept once.
    const kept = new Map<string, JsonObject>();
    for await (const { items } of this.#api.pages(REVISIONS, {
      namespace,
      labelSelector: `${GROUP}/object-kind`,
    })) {
      for (const revision of items) {
        const spec = specIn(revision);
        const shared = getOrMake(kept, JSON.stringify(spec), () => spec);
        this.#specs.set(keyOf(revision.metadata), shared);
      }
    }
  }
}

function specIn({ data }: KubeObject): JsonObject {
  const spec = child(data as Json, "spec");
  return isObject(spec) ? spec : {};
}

/** Whether a revision's name shows that it holds this generation of the object, or a later one. */
export function isUpToDate(revisionName: string, { metadata: { uid, generation } }: FollowedObject): boolean {
  const cut = revisionName.lastIndexOf("-");
  return revisionName.endsWith(uid, cut) && Number(revisionName.slice(cut + 1)) >= generation;
}

/** The revision of an object for one VM. It is deleted with the VM. */
export function revisionOf(object: FollowedObject, vm: Metadata): KubeObject {
  const { name, uid, generation } = object.metadata;
  const facts = Object.entries({ name, kind: object.kind, uid, generation, version: VERSION });
  return {
    apiVersion: REVISIONS.apiVersion,
    kind: "ControllerRevision",
    metadata: {
      namespace: vm.namespace ?? "",
      name: [vm.name, name, VERSION, uid, generation].join("-"),
      labels: Object.fromEntries(facts.map(([key, value]) => [`${GROUP}/object-${key}`, String(value)])),
      // No blockOwnerDeletion, for which OpenShift would ask for a right on the VM's finalizers.
      ownerReferences: [
        {
          apiVersion: VMS.apiVersion,
          kind: "VirtualMachine",
          name: vm.name,
          uid: vm.uid ?? "",
          controller: true,
        },
      ],
    },
    data: object,
    revision: 0,
  };
}

/** One that an interrupted run has left is used, but only if it has the same content and will stay. */
export async function createRevision(
  api: KubeApi,
  revision: KubeObject,
  { dryRun = false } = {},
): Promise<void> {
  try {
    await api.create(REVISIONS, revision, { dryRun, metadataOnly: true });
  } catch (error) {
    if (!hasStatus(error, 409)) throw error;
    if (dryRun) return;
    const found = await api.get(REVISIONS, revision.metadata);
    const owners = ({ metadata }: KubeObject) => metadata.ownerReferences?.map(({ uid }) => uid).join();
    const usable =
      found &&
      !found.metadata.deletionTimestamp &&
      owners(found) === owners(revision) &&
      sameJson(specIn(found), specIn(revision));
    if (usable) return;
    // A VM that was made again under the same name has a revision of the same name.
    const [owner] = revision.metadata.ownerReferences ?? [];
    const vm = await api.get(VMS, { namespace: revision.metadata.namespace, name: owner?.name ?? "" });
    if (vm?.metadata.uid !== owner?.uid) throw new KubeError("the VM has been deleted", 404, "");
    throw new ShiftyardError(
      `the ControllerRevision ${revision.metadata.name} exists with other content or another owner. Delete it if no VM uses it`,
    );
  }
}
