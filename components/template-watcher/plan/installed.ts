// What is on the cluster under the watcher's name already. After a lost state, that is the watcher itself.
import type { KubeApi } from "../../platform/kube/api.ts";
import { type Kind, type KubeObject, resourceName } from "../../platform/kube/objects.ts";
import { ifStatus } from "../../platform/kube/transport.ts";
import type { Spec } from "../config/resolve.ts";

export const PASSPHRASE_KEY = "passphrase";
/** On the passphrase's Secret: the `<project>/<stack>/<component>` that installed the watcher. */
export const STACK_ANNOTATION = "shiftyard/stack";
const NAME_LABEL = "app.kubernetes.io/name";

export interface Installed {
  /** Whether any object of a watcher with this name is there. */
  exists: boolean;
  /** Opens the state on the watcher's volume. */
  passphrase: string | undefined;
  /** Unset for a watcher from before the annotation. */
  stack: string | undefined;
  /** The kinds of which an object has the watcher's name, and is not a watcher's. */
  foreignKinds: string[];
}

export function labelsOf({ name }: Spec): Record<string, string> {
  return { [NAME_LABEL]: "shiftyard-watcher", "app.kubernetes.io/instance": name };
}

/** A volume claim's class cannot change, and one in use cannot be deleted, so another class needs another name. */
export function volumeName({ name, storageClass }: Spec): string {
  return storageClass ? `${name}-${storageClass}` : name;
}

export async function readInstalled(api: KubeApi, spec: Spec): Promise<Installed> {
  const core = (plural: string) => ({ apiVersion: "v1", plural });
  const read = async (kind: Kind, name = spec.name) => {
    const object = await api.get(kind, { namespace: spec.namespace, name }).catch(ifStatus([403], undefined));
    return { kind, object };
  };
  const found = await Promise.all([
    read(core("secrets")),
    read(core("configmaps")),
    read(core("serviceaccounts")),
    read(core("persistentvolumeclaims"), volumeName(spec)),
    read({ apiVersion: "apps/v1", plural: "deployments" }),
  ]);
  const isForeign = (object?: KubeObject) =>
    object && object.metadata.labels?.[NAME_LABEL] !== labelsOf(spec)[NAME_LABEL];
  const secret = isForeign(found[0].object) ? undefined : found[0].object;
  const encoded = (secret?.data as Record<string, string> | undefined)?.[PASSPHRASE_KEY];
  return {
    exists: found.some(({ object }) => object && !isForeign(object)),
    passphrase: encoded && Buffer.from(encoded, "base64").toString(),
    stack: secret?.metadata.annotations?.[STACK_ANNOTATION],
    foreignKinds: found.filter(({ object }) => isForeign(object)).map(({ kind }) => resourceName(kind)),
  };
}
