// Which ControllerRevision a VM is pinned to, and who chose it. Up to KubeVirt 1.4 the pin is `revisionName` in
// the spec. From 1.5 on it is in the status, and a `revisionName` in the spec replaces it.
import type { JsonObject } from "../../../platform/json.ts";
import type { KubeObject, Metadata } from "../../../platform/kube/objects.ts";
import { REVISIONS_ANNOTATION } from "../../vm/annotations.ts";
import { type Matcher, MATCHERS } from "../../kubevirt/instancetypes/expand.ts";
import { child, getAt, type Path, setAt } from "../../vm/model/tree.ts";
import { pinInStatus } from "../../kubevirt/instancetypes/status-pin.ts";

/** Field managers. KubeVirt's controller has had both names, and `Mozilla` is the web console. */
const KUBEVIRT = /^(virt-controller|Go-http-client)$/;
const BY_HAND = /^(kubectl-(edit|patch)|Mozilla)$/;

export interface Pin {
  name: string;
  /** Whether the VM's owner put it in the spec. */
  chosenByOwner: boolean;
}

export const revisionNamePath = (matcher: Matcher): Path => ["spec", matcher, "revisionName"];

/** Undefined while KubeVirt has yet to pin the VM. It will then take the newest. */
export function pinOf(vm: KubeObject, matcher: Matcher): Pin | undefined {
  const inSpec = specPin(vm, matcher);
  if (inSpec) return { name: inSpec, chosenByOwner: hasChosenRevision(vm, matcher, inSpec) };
  const inStatus = statusPin(vm, matcher);
  return inStatus ? { name: inStatus, chosenByOwner: false } : undefined;
}

function specPin({ spec }: KubeObject, matcher: Matcher): string | undefined {
  const name = getAt(spec, [matcher, "revisionName"]);
  return typeof name === "string" ? name : undefined;
}

function statusPin({ spec, status }: KubeObject, matcher: Matcher): string | undefined {
  return pinInStatus(child(status, `${matcher}Ref`), child(spec, matcher));
}

function hasChosenRevision(vm: KubeObject, matcher: Matcher, name: string): boolean {
  if (namedByShiftyard(vm.metadata).includes(name)) return false;
  const managers = (vm.metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) =>
      getAt(
        fieldsV1,
        revisionNamePath(matcher).map((key) => `f:${key}`),
      ),
    )
    .map(({ manager = "" }) => manager);
  // KubeVirt leaves its own behind in a VM from before 1.5, and writes one in a restore.
  if (managers.length > 0 && managers.every((manager) => KUBEVIRT.test(manager))) return false;
  if (child(vm.status, `${matcher}Ref`)) return true;
  const hasKubeVirtsName = name.startsWith(
    `${vm.metadata.name}-${String(getAt(vm.spec, [matcher, "name"]))}-`,
  );
  return !hasKubeVirtsName || managers.some((manager) => BY_HAND.test(manager));
}

function namedByShiftyard({ annotations }: Metadata): string[] {
  return annotations?.[REVISIONS_ANNOTATION]?.split(",", MATCHERS.length).filter(Boolean) ?? [];
}

/** Whether a `revisionName` of Shiftyard's is in the spec, and KubeVirt will keep that pin in the status. */
export function awaitsRelease(vm: KubeObject): boolean {
  const own = namedByShiftyard(vm.metadata);
  return MATCHERS.some(
    (matcher) => own.includes(specPin(vm, matcher) ?? "") && child(vm.status, `${matcher}Ref`),
  );
}

/**
 * `patch`, and with it the annotation that tells Shiftyard's `revisionName`s from an owner's. Those that the status
 * has taken over are removed from the spec, where they would make KubeVirt refuse another `name`.
 */
export function withPinsSettled(vm: KubeObject, patch: JsonObject | undefined): JsonObject | undefined {
  const before = namedByShiftyard(vm.metadata);
  const own: string[] = [];
  let result = patch;
  for (const matcher of MATCHERS) {
    const moved = getAt(patch, revisionNamePath(matcher));
    const name = specPin(vm, matcher) ?? "";
    if (typeof moved === "string") own.push(moved);
    else if (!before.includes(name)) continue;
    else if (statusPin(vm, matcher) === name) result = setAt(result, revisionNamePath(matcher), null);
    else own.push(name);
  }
  return own.join() === before.join()
    ? result
    : setAt(result, ["metadata", "annotations", REVISIONS_ANNOTATION], own.join() || null);
}

/** A patch for a dry run, in which the new revisions do not exist. */
export function withoutPins(patch: JsonObject): JsonObject {
  return MATCHERS.reduce((rest, matcher) => setAt(rest, revisionNamePath(matcher), undefined), patch);
}
