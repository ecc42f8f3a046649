// The four kinds of instancetype and preference, and how a VM names one.
import type { Json } from "../../../platform/json.ts";
import { keyOf, type Kind, type KubeObject, type ObjectName } from "../../../platform/kube/objects.ts";
import { type Matcher, MATCHERS } from "./expand.ts";
import { child, getAt } from "../../vm/model/tree.ts";

export const GROUP = "instancetype.kubevirt.io";
export const VERSION = "v1beta1";

export interface InstancetypeKind extends Kind {
  kind: string;
  clusterWide: boolean;
}

function define(name: string): InstancetypeKind {
  const kind = `VirtualMachine${name}`;
  const clusterWide = name.startsWith("Cluster");
  return { apiVersion: `${GROUP}/${VERSION}`, plural: `${kind.toLowerCase()}s`, kind, clusterWide };
}

const BY_MATCHER = {
  instancetype: { cluster: define("ClusterInstancetype"), local: define("Instancetype") },
  preference: { cluster: define("ClusterPreference"), local: define("Preference") },
};

export const INSTANCETYPE_KINDS = Object.values(BY_MATCHER).flatMap(({ cluster, local }) => [cluster, local]);

/** The kind that a VM's `spec.instancetype` or `spec.preference` means. KubeVirt takes any case, and the plural. */
export function kindNamedBy(matcher: Matcher, value: Json | undefined): InstancetypeKind {
  const { cluster, local } = BY_MATCHER[matcher];
  const written = String(child(value, "kind")).toLowerCase();
  return written === local.plural || `${written}s` === local.plural ? local : cluster;
}

/** `Kind/name`, or `Kind/namespace/name`. No Template's `namespace/name` can equal it, for its capital letters. */
export function objectKey({ kind, clusterWide }: InstancetypeKind, { namespace, name }: ObjectName): string {
  return `${kind}/${clusterWide ? name : keyOf({ namespace, name })}`;
}

/** The key of the instancetype or preference that a VM names, if it names one. */
export function keyNamedBy(
  { metadata: { namespace }, spec }: KubeObject,
  matcher: Matcher,
): string | undefined {
  const name = getAt(spec, [matcher, "name"]);
  return typeof name === "string"
    ? objectKey(kindNamedBy(matcher, child(spec, matcher)), { namespace, name })
    : undefined;
}

export function keysNamedBy(vm: KubeObject): string[] {
  return MATCHERS.flatMap((matcher) => keyNamedBy(vm, matcher) ?? []);
}
