// Whose a MachineSet is. An owner is one component of one stack, as `ownerName` spells it.
import { digest } from "../platform/json.ts";
import { type MachineSet, NAMESPACE, SET_LABEL } from "./objects.ts";

/** Holds a digest of the owner's name, since the name itself may not be a valid label value. */
export const OWNER_LABEL = "shiftyard/owner";
/** Holds the owner's name, for people to read. */
export const OWNER_ANNOTATION = "shiftyard/stack";

/** Holds the name of the owner that has released an object, in place of the label. */
export const RELEASED_ANNOTATION = "shiftyard/released-by";
/** The name under which the Kubernetes plugin applies a stack's objects. */
export const FIELD_MANAGER = "shiftyard";

/** Ends the name of each clone that openshift-ansible's create_machineset.yml made. */
export const PLAYBOOK_SUFFIX = "-rhel";

export function ownerLabel(owner: string): string {
  return digest(owner);
}

export function isOwnedBy({ metadata }: Pick<MachineSet, "metadata">, owner: string): boolean {
  return metadata.labels?.[OWNER_LABEL] === ownerLabel(owner);
}

/** Unlike the label, this does not hold for a copy that someone has made with `oc get` and `oc apply`. */
export function isAppliedByShiftyard({ metadata }: Pick<MachineSet, "metadata">): boolean {
  return (
    metadata.managedFields?.some(
      ({ manager, operation }) => manager === FIELD_MANAGER && operation === "Apply",
    ) ?? false
  );
}

export function isReleased({ metadata }: Pick<MachineSet, "metadata">): boolean {
  return (
    metadata.labels?.[OWNER_LABEL] === undefined && metadata.annotations?.[RELEASED_ANNOTATION] !== undefined
  );
}

/** Gives a set the owner's label. */
export function labelCommand(set: string, owner: string): string {
  return `oc label --overwrite -n ${NAMESPACE} machineset.machine.openshift.io ${set} ${OWNER_LABEL}=${ownerLabel(owner)}`;
}

export function isClone(set: MachineSet): boolean {
  const { name, labels } = set.metadata;
  return labels?.[OWNER_LABEL] !== undefined || isReleased(set) || name.endsWith(PLAYBOOK_SUFFIX);
}

/** The playbook adds no label or annotation. Its clones are known by their name, which is also in their selector. */
export function isPlaybookClone({ metadata, spec }: MachineSet): boolean {
  return (
    metadata.labels?.[OWNER_LABEL] === undefined &&
    metadata.name.endsWith(PLAYBOOK_SUFFIX) &&
    spec.selector.matchLabels?.[SET_LABEL] === metadata.name
  );
}
