// The fields of an instancetype or preference that `expand` leaves out, so that what they do to a guest is not
// known: annotations, which can add a sidecar or tune a CPU, and whatever a later KubeVirt brings.
import { type Json, type JsonObject, sameJson } from "../../../platform/json.ts";
import type { Change } from "../../vm/change.ts";
import { child, getAt, keysOf, type Path } from "../../vm/model/tree.ts";
import { EXPANDED_FIELDS, type Matcher } from "./expand.ts";

const INSTANCE_ANNOTATIONS: Path = ["spec", "template", "metadata", "annotations"];

/** Those that cannot change an existing guest. KubeVirt reads these annotations only for its metrics. */
const INERT = [
  "requirements",
  "volumes.preferredStorageClassName",
  ...["os", "flavor", "workload"].map((name) => `annotations.vm.kubevirt.io/${name}`),
];

/**
 * Where two specs differ in such fields. An annotation has its place in the VM as its path, and is left out
 * if `vm` sets it itself.
 */
export function unknownChanges(
  matcher: Matcher,
  before: JsonObject | undefined,
  after: JsonObject | undefined,
  vm: JsonObject,
): Change[] {
  const known = [...EXPANDED_FIELDS[matcher], ...INERT];
  const below = (field: Path, from: Json | undefined, to: Json | undefined): Change[] => {
    const dotted = field.join(".");
    if (known.includes(dotted) || sameJson(from, to)) return [];
    if (field[0] === "annotations" && field.length > 1) {
      const path = [...INSTANCE_ANNOTATIONS, ...field.slice(1)];
      return getAt(vm, path) === undefined ? [{ path, live: from, desired: to }] : [];
    }
    if (field.length > 0 && !known.some((each) => each.startsWith(`${dotted}.`)))
      return [{ path: ["spec", matcher, ...field], live: from, desired: to }];
    const keys = new Set([...keysOf(from), ...keysOf(to)]);
    return [...keys].flatMap((key) => below([...field, key], child(from, key), child(to, key)));
  };
  return below([], before, after);
}
