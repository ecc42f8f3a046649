// What the cleanup, the guard and the removal are told of a plan.
import type { Metadata } from "../../platform/kube/objects.ts";
import type { ClonePlan } from "../clones/clone.ts";
import { declaredClones } from "../guard/inherited.ts";
import { isAppliedByShiftyard, isOwnedBy } from "../ownership.ts";
import type { CleanupProps, LabelledObject } from "./cleanup.ts";
import type { GuardProps } from "./guard.ts";
import type { CloneMemory } from "./memory.ts";
import type { CloneOwner } from "./owner.ts";
import type { RemovalProps } from "./removal.ts";

const nameOf = ({ metadata }: { metadata: Metadata }) => metadata.name;

/** With `reclaim`, the user vouches for every object that has the owner's label. */
export function cleanupProps(
  plan: ClonePlan,
  { stack, inherited = [] }: CloneMemory,
  { reclaim }: { reclaim: boolean },
): Omit<CleanupProps, keyof CloneOwner> {
  const { clones, retired, released = [], ownAutoscalers = [] } = plan;
  const labelledOf = (kind: LabelledObject["kind"], objects: readonly { metadata: Metadata }[]) =>
    objects
      .filter((object) => isOwnedBy(object, stack) && !inherited.includes(nameOf(object)))
      .map((object) => ({ kind, name: nameOf(object), isAppliedByShiftyard: isAppliedByShiftyard(object) }));
  const sets = labelledOf("MachineSet", [
    ...clones.flatMap(({ live }) => live ?? []),
    ...retired,
    ...released,
  ]);
  const autoscalers = labelledOf("MachineAutoscaler", ownAutoscalers);
  const declared = declaredClones(clones, { inherited });
  const names = (...objects: { name: string }[]) => [...new Set(objects.map(({ name }) => name))].sort();
  return {
    inherited,
    sets: names(...sets, ...declared),
    autoscalers: names(...autoscalers, ...declared.filter(({ limits }) => limits)),
    labelled: reclaim ? [] : [...sets, ...autoscalers],
  };
}

/** The guard's `sets` come from the clones' resources. */
export function guardProps(
  plan: ClonePlan,
  { inherited }: CloneMemory,
): Omit<GuardProps, keyof CloneOwner | "sets"> {
  const { clones, retired, retiredAutoscalers, ownAutoscalers = [] } = plan;
  const released = (plan.released ?? []).map(nameOf);
  const releasedAutoscalers = ownAutoscalers.map(nameOf).filter((name) => released.includes(name));
  return {
    autoscalers: declaredClones(clones, { inherited }).flatMap(({ name, limits }) => (limits ? name : [])),
    retained: true,
    retired: retired.map(nameOf),
    retiredAutoscalers,
    released: released.length > 0 ? { sets: released, autoscalers: releasedAutoscalers } : undefined,
    inherited,
  };
}

export function removalProps({ retired }: ClonePlan): Omit<RemovalProps, keyof CloneOwner> {
  return { retired: retired.map(nameOf) };
}
