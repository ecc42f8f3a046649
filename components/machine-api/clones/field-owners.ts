// Who owns which field of a set, by server-side apply's record. Only that record changes here, and no field.
import { applyMergePatch, isObject, type Json, type JsonObject } from "../../platform/json.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import type { Metadata } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { MACHINE_SETS } from "../objects.ts";
import { FIELD_MANAGER } from "../ownership.ts";
import type { Clone } from "./clone.ts";

type Entry = NonNullable<Metadata["managedFields"]>[number];

const MAX_ATTEMPTS = 10;
/** The parts of an adopted set's Machine template that the stack decides from then on. Lifecycle hooks are not among them. */
const ADOPTED_PATHS = [
  ["metadata", "labels"],
  ["metadata", "annotations"],
  ["spec", "metadata", "labels"],
  ["spec", "taints"],
  ["spec", "providerSpec", "value"],
].map((path) => ["spec", "template", ...path].map((key) => `f:${key}`));

/**
 * Call this before the sets are applied. The Kubernetes plugin removes the fields of every manager whose name starts
 * with `kubectl`, so those get another name. And an apply removes only fields that are its own alone, so the stack
 * takes the template of a set that it adopts.
 */
export async function settleFieldOwners(api: KubeApi, clones: readonly Clone[]): Promise<void> {
  for (const { live, isBeingAdopted } of clones) {
    let metadata = live?.metadata;
    for (let attempt = 1; metadata; attempt++) {
      const { managedFields: entries = [], resourceVersion } = metadata;
      if (entries.length === 0 || !(isBeingAdopted || entries.some(isByHand))) break;
      const managedFields = combined((isBeingAdopted ? entries.flatMap(handedOver) : entries).map(renamed));
      try {
        await api.patch(MACHINE_SETS, metadata, { metadata: { resourceVersion, managedFields } });
        break;
      } catch (error) {
        if (!hasStatus(error, 404, 409) || attempt === MAX_ATTEMPTS) throw error;
        metadata = (await api.get(MACHINE_SETS, metadata))?.metadata;
      }
    }
  }
}

function isByHand({ manager }: Entry): boolean {
  return manager?.startsWith("kubectl") ?? false;
}

function renamed(entry: Entry): Entry {
  return isByHand(entry) ? { ...entry, manager: `by-hand-${entry.manager}` } : entry;
}

function handedOver(entry: Entry): Entry[] {
  const rest = structuredClone(entry.fieldsV1);
  const taken = ADOPTED_PATHS.flatMap((path) => cut(rest, path) ?? []);
  const own = { ...entry, manager: FIELD_MANAGER, operation: "Apply", subresource: undefined };
  return [{ ...entry, fieldsV1: rest }, ...taken.map((fieldsV1) => ({ ...own, fieldsV1 }))];
}

/** Takes the branch at `path` out of a tree of fields, and gives it as a tree of its own. */
function cut(tree: Json | undefined, [key = "", ...path]: string[]): JsonObject | undefined {
  if (!isObject(tree)) return undefined;
  const branch = path.length > 0 ? cut(tree[key], path) : tree[key];
  if (branch === undefined) return undefined;
  // An empty branch would stand for the whole field.
  if (path.length === 0 || Object.keys(tree[key] ?? {}).length === 0) delete tree[key];
  return { [key]: branch };
}

/** The API server keeps only one entry for each manager. */
function combined(entries: Entry[]): Entry[] {
  const groups = Map.groupBy(entries, (entry) => [entry.manager, entry.operation, entry.subresource].join());
  return [...groups.values()].map((group) => ({
    ...group[0],
    fieldsV1: group
      .map(({ fieldsV1 }) => fieldsV1)
      .filter(isObject)
      .reduce(applyMergePatch, {}),
  }));
}
