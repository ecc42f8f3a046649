// What a plan takes from the cluster, in the form that `shiftyard apply` decides on.
import type { Deletion } from "../../platform/run-report.ts";
import type { ClonePlan } from "../clones/clone.ts";

/** `resourceOf` gives the name of a set's resource. */
export function deletionsOf(
  { retired, removedNodes }: ClonePlan,
  resourceOf: (set: string) => string,
): Deletion[] {
  return [
    ...retired.map(({ metadata: { name } }): Deletion => ({
      action: "delete",
      kind: "MachineSet",
      name,
      resource: resourceOf(name),
    })),
    ...removedNodes.map(({ name, set }): Deletion => ({ action: "delete", kind: "Node", name, from: set })),
  ];
}

export function lowerCountsOf({ clones }: ClonePlan): string[] {
  return clones.flatMap(({ name, live, replicas }) =>
    live && replicas < live.spec.replicas
      ? `shrink MachineSet ${name} from ${live.spec.replicas} to ${replicas}`
      : [],
  );
}
