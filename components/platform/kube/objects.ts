import type { Json } from "../json.ts";

/** A kind of object, as the API's paths name it. */
export interface Kind {
  readonly apiVersion: string;
  readonly plural: string;
}

export interface ObjectName {
  readonly namespace?: string | undefined;
  readonly name: string;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

/** The API server vouches for the shape of `metadata`. Everything else is for the reader to parse. */
export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
  managedFields?: {
    manager?: string;
    operation?: string;
    time?: string;
    subresource?: string;
    fieldsV1?: Json;
  }[];
}

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
  spec?: Json;
  status?: Json;
  [field: string]: unknown;
}

export const NAMESPACES: Kind = { apiVersion: "v1", plural: "namespaces" };

/** `namespace/name`. */
export function keyOf({ namespace, name }: ObjectName): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The name that RBAC and `oc` use, such as `virtualmachines.kubevirt.io`. */
export function resourceName({ apiVersion, plural }: Kind, subresource?: string): string {
  const group = apiVersion.includes("/") ? `.${apiVersion.split("/")[0]}` : "";
  return `${plural}${group}${subresource ? `/${subresource}` : ""}`;
}

export function pathOf(kind: Kind, target: Partial<ObjectName>, subresource?: string): string {
  const parts = [target.namespace && "namespaces", target.namespace, kind.plural, target.name, subresource];
  const root = kind.apiVersion.includes("/") ? "apis" : "api";
  return `/${root}/${kind.apiVersion}/${parts.flatMap((part) => (part ? [encodeURIComponent(part)] : [])).join("/")}`;
}
