// Which namespaces, Templates and VMs a config covers. The component, the watcher and its roles all ask here.
import { ShiftyardError } from "../../platform/errors.ts";
import type { Json } from "../../platform/json.ts";
import { matchesSelector } from "../../platform/kube/label-selector.ts";
import type { KubeObject, Metadata, ObjectName } from "../../platform/kube/objects.ts";
import { hasStatus } from "../../platform/kube/transport.ts";
import { APPLIED_BY_ANNOTATION } from "../vm/annotations.ts";
import { isVirtualMachine, namespaceOf } from "../vm/kinds.ts";
import type { TemplateKind } from "./args.ts";
import type { Spec } from "./schema.ts";

/** Templates in this namespace are offered to the whole cluster. */
export const GLOBAL_NAMESPACE = "openshift";

/** In `reach`, this stands for every namespace. */
export const EVERY_NAMESPACE = "*";

export interface VmScope {
  /** Null stands for all of them. */
  namespaces: string[] | null;
  selector: string;
}

/** Whether an entry of `reach` is about a Template. Its name may be `*`, for all in one namespace. */
export function isReachOf({ template: named }: { template: string }, template: string): boolean {
  return named === template || named === `${namespaceOf(template)}/*`;
}

export function followedKinds({ kinds = ["Template"] }: Pick<Spec, "kinds">): TemplateKind[] {
  return [...new Set(kinds)];
}

/** The namespaces in which the cluster's own Templates are followed. */
export function watchedNamespaces(spec: Spec): string[] {
  if (followedKinds(spec).length === 0) return [];
  return [...new Set(spec.namespaces ?? (spec.files?.length ? [] : [GLOBAL_NAMESPACE]))];
}

/** Whether the config would cover a Template of this name, if it existed. */
export function coversName(spec: Spec, { namespace = "", name }: ObjectName): boolean {
  return (
    watchedNamespaces(spec).includes(namespace) && (spec.names.length === 0 || spec.names.includes(name))
  );
}

/** Whether a Template on the cluster is followed. `skipApplied` leaves out those that a stack applies from `files`. */
export function selectsTemplate(
  spec: Spec,
  { kind, metadata, objects }: KubeObject,
  { skipApplied }: { skipApplied: boolean },
): boolean {
  return (
    coversName(spec, metadata) &&
    matchesSelector(spec.selector, metadata.labels) &&
    !(skipApplied && metadata.annotations?.[APPLIED_BY_ANNOTATION]) &&
    (kind === "VirtualMachineTemplate" ||
      (Array.isArray(objects) && (objects as Json[]).some(isVirtualMachine)))
  );
}

/** False where only `instancetypes` or `rules` is set, and Templates are followed just because that is the default. */
export function asksForTemplates({
  instancetypes,
  rules,
  kinds,
  namespaces,
  names,
  selector,
  files,
  links,
}: Spec): boolean {
  return (
    (!instancetypes && rules.length === 0) ||
    [kinds, namespaces, names, selector, files, links].some((setting) => setting?.length)
  );
}

/** Whether an instancetype or preference is followed. */
export function selectsInstancetype({ instancetypes }: Spec, { name, labels }: Metadata): boolean {
  if (!instancetypes) return false;
  const { names, selector } = instancetypes;
  return (names.length === 0 || names.includes(name)) && matchesSelector(selector, labels);
}

/** No more than the namespaces that the sources can reach, so that rights in those are enough. */
export function vmScope(
  {
    vms,
    reach,
    instancetypes,
    rules = [],
  }: Pick<Spec, "reach" | "instancetypes"> & {
    vms: { namespaces: string[]; selector: string };
    rules?: Spec["rules"];
  },
  templateNamespaces: string[],
): VmScope {
  const named = [
    ...templateNamespaces,
    ...[...reach, ...rules].flatMap(({ namespaces = [EVERY_NAMESPACE] }) => namespaces),
  ];
  const isEverywhere = templateNamespaces.includes(GLOBAL_NAMESPACE) || named.includes(EVERY_NAMESPACE);
  const reached = instancetypes || isEverywhere ? null : named;
  const namespaces = vms.namespaces.length > 0 ? vms.namespaces : reached;
  return { namespaces: namespaces && [...new Set(namespaces)].sort(), selector: vms.selector };
}

/**
 * A VM that names its Template without a namespace may mean one of that name in its own namespace, or in the
 * global one. These are the namespaces to search for such Templates, besides those that are read anyway.
 */
export function sameNameNamespaces(vmNamespaces: string[], templateNamespaces: string[]): string[] {
  return [GLOBAL_NAMESPACE, ...vmNamespaces].filter((namespace) => !templateNamespaces.includes(namespace));
}

/** The error for a listing in this scope that has failed. `notServed` says what a 404 means. */
export function explainListError(error: unknown, { namespaces }: VmScope, notServed: string): unknown {
  if (hasStatus(error, 404)) return new ShiftyardError(notServed);
  const advice = "With rights in only some namespaces, list them in templatePropagation.vms.namespaces.";
  return hasStatus(error, 403) && !namespaces ? new ShiftyardError(`${error.message} ${advice}`) : error;
}
