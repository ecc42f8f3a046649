// Whose a MachineSet is. An owner is one component of one stack, as `ownerName` spells it.
import { digest } from "../platform/json.ts";
import { type MachineSet, SET_LABEL } from "./objects.ts";

/** Holds a digest of the owner's name, since the name itself may not be a valid label value. */
export const OWNER_LABEL = "shiftyard/owner";
/** Holds the owner's name, for people to read. */
export const OWNER_ANNOTATION = "shiftyard/stack";

/** Ends the name of each clone that openshift-ansible's create_machineset.yml made. */
export const PLAYBOOK_SUFFIX = "-rhel";

export function ownerLabel(owner: string): string {
  return digest(owner);
}

export function isOwnedBy({ metadata }: Pick<MachineSet, "metadata">, owner: string): boolean {
  return metadata.labels?.[OWNER_LABEL] === ownerLabel(owner);
}

export function isClone({ metadata }: MachineSet): boolean {
  return metadata.labels?.[OWNER_LABEL] !== undefined || metadata.name.endsWith(PLAYBOOK_SUFFIX);
}

/** The playbook adds no label or annotation. Its clones are known by their name, which is also in their selector. */
export function isPlaybookClone({ metadata, spec }: MachineSet): boolean {
  return (
    metadata.labels?.[OWNER_LABEL] === undefined &&
    metadata.name.endsWith(PLAYBOOK_SUFFIX) &&
    spec.selector.matchLabels?.[SET_LABEL] === metadata.name
  );
}
