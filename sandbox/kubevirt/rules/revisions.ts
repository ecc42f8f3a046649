// How a VM finds its instancetype and preference, and is pinned to a ControllerRevision of each.
import type { JsonObject } from "../../../components/platform/json.ts";
import { type KubeObject, resourceName } from "../../../components/platform/kube/objects.ts";
import { type Find, type Matcher, ownedBy, REVISIONS, type Settings, since, type Vm } from "./objects.ts";

export const ROLES = ["instancetype", "preference"] as const;
export type Role = (typeof ROLES)[number];

const GROUP = "instancetype.kubevirt.io";

/** An error that the controller reports in the VM's `Failure` condition. */
export class SyncError extends Error {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

export function isClusterWide(matcher: Matcher): boolean {
  return !matcher.kind || matcher.kind.toLowerCase().includes("cluster");
}

/** The spec that a VM gets for a role: its revision's, or else the object's. Throws if that is missing. */
export function specFor(role: Role, vm: Vm, find: Find): JsonObject | undefined {
  const matcher = vm.spec[role];
  if (!matcher?.name && !matcher?.revisionName) return undefined;
  const name = matcher.revisionName ?? vm.status?.[`${role}Ref`]?.controllerRevisionRef?.name;
  if (name) {
    const revision = find(REVISIONS, { namespace: vm.metadata.namespace, name });
    if (!revision) throw notFound(role, resourceName(REVISIONS), name);
    if (matcher.revisionName || revision.metadata.labels?.[`${GROUP}/object-name`] === matcher.name)
      return (revision.data as { spec: JsonObject }).spec;
  }
  return newest(role, vm, find).spec as JsonObject;
}

/** Pins the VM, in place, where it has no pin. Gives the revisions that must be created for that. */
export function pinRevisions(vm: Vm, settings: Settings, find: Find): KubeObject[] {
  const created: KubeObject[] = [];
  for (const role of ROLES) {
    const matcher = vm.spec[role];
    if (!matcher?.name) continue;
    const store = () => {
      const revision = revisionOf(newest(role, vm, find), vm);
      created.push(revision);
      return revision.metadata.name;
    };
    if (!since(5, settings)) {
      matcher.revisionName ??= store();
      continue;
    }
    const pin = ((vm.status ??= {})[`${role}Ref`] ??= {});
    for (const field of ["name", "kind"] as const) {
      if (!matcher[field] || matcher[field] === pin[field]) continue;
      pin[field] = matcher[field];
      delete pin.controllerRevisionRef;
    }
    pin.controllerRevisionRef = { name: matcher.revisionName ?? pin.controllerRevisionRef?.name ?? store() };
  }
  return created;
}

/** The copy of a VM's spec that KubeVirt keeps from each start, to compare later specs with. */
export function startRevisionOf(vm: Vm): KubeObject {
  const { namespace, uid, generation } = vm.metadata;
  const spec = structuredClone(vm.spec);
  for (const role of ROLES) {
    const pinned = vm.status?.[`${role}Ref`]?.controllerRevisionRef;
    if (spec[role] && pinned) spec[role].revisionName = pinned.name;
  }
  return {
    apiVersion: REVISIONS.apiVersion,
    kind: "ControllerRevision",
    metadata: { namespace, name: `revision-start-vm-${uid}-${generation}`, ...ownedBy(vm) },
    data: { spec },
    revision: generation,
  };
}

function newest(role: Role, vm: Vm, find: Find): KubeObject {
  const matcher = vm.spec[role] ?? {};
  const [scope, namespace] = isClusterWide(matcher) ? ["cluster"] : ["", vm.metadata.namespace];
  const kind = { apiVersion: `${GROUP}/v1beta1`, plural: `virtualmachine${scope}${role}s` };
  const object = find(kind, { namespace, name: matcher.name ?? "" });
  if (!object) throw notFound(role, resourceName(kind), matcher.name);
  return object;
}

function revisionOf({ apiVersion, kind, metadata, spec }: KubeObject, vm: Vm): KubeObject {
  const { name, namespace, uid, generation, resourceVersion, creationTimestamp } = metadata;
  const facts = Object.entries({ name, kind, uid, generation, version: "v1beta1" });
  const kept = { name, ...(namespace && { namespace }), uid, generation, resourceVersion, creationTimestamp };
  return {
    apiVersion: REVISIONS.apiVersion,
    kind: "ControllerRevision",
    metadata: {
      namespace: vm.metadata.namespace,
      name: `${vm.metadata.name}-${name}-v1beta1-${uid}-${generation}`,
      labels: Object.fromEntries(facts.map(([key, value]) => [`${GROUP}/object-${key}`, String(value)])),
      ...ownedBy(vm),
    },
    data: { apiVersion, kind, metadata: kept, spec },
    revision: 0,
  };
}

function notFound(role: Role, resource: string, name: string | undefined): SyncError {
  const reason = role === "instancetype" ? "FailedFindInstancetype" : "FailedFindPreference";
  return new SyncError(reason, `${resource} "${name}" not found`);
}
