// Shiftyard's labels and annotations on VMs and Templates. Clusters hold them, so these names must never change.

/** As a merge patch has them: null removes one. */
export type Annotations = Record<string, string | null>;

/** On a VM: the Template's VM as it was when this VM was last merged with it. */
export const BASE_ANNOTATION = "shiftyard/base";
/** On a VM: `<state>:<VM's uid>:<instance's uid>`, naming the instance that predates a change. */
export const RESTART_ANNOTATION = "shiftyard/restart";
/** On a VM: what takes back a change that its guest has yet to survive, encrypted with a key from the stack's state. */
export const UNDO_ANNOTATION = "shiftyard/undo";
/** On a VM: the fields that its owner set before the Template came to say the same. */
export const OWNER_FIELDS_ANNOTATION = "shiftyard/owner-fields";
/** On a VM: the last restore from a snapshot that its base takes into account. */
export const SEEN_RESTORE_ANNOTATION = "shiftyard/seen-restore";
/** On a VM: the last changes that Shiftyard made to it. */
export const CHANGES_ANNOTATION = "shiftyard/changes";
/** On a VM: the fields that `rules` have reached, and what they replaced there. */
export const RULES_ANNOTATION = "shiftyard/rules";
/** On a VM, as a label or annotation, set by its owner: it takes changes, and is never restarted. */
export const NO_RESTART_MARK = "shiftyard/no-restart";
/** On a VM: the `revisionName`s in its spec that Shiftyard put there, separated by commas. */
export const REVISIONS_ANNOTATION = "shiftyard/revisions";
/** On a VM, as a label or annotation, set by its owner: "false" opts out, and "true" opts a managed VM in. */
export const PROPAGATE_MARK = "shiftyard/propagate";
/** On a VM, set by its owner: paths that the template must not change, separated by commas or spaces. */
export const KEEP_ANNOTATION = "shiftyard/keep";
/** On a Template from `files`: `<project>/<stack>/<component>`, which applies it. */
export const APPLIED_BY_ANNOTATION = "shiftyard/applied-by";
/** On a Template from `files`: it existed before the stack, and so outlives it. */
export const ADOPTED_ANNOTATION = "shiftyard/adopted";

/** What Shiftyard records about one VM. A Template that was pasted from a VM may have these too. */
export const VM_RECORDS = [
  BASE_ANNOTATION,
  CHANGES_ANNOTATION,
  OWNER_FIELDS_ANNOTATION,
  RESTART_ANNOTATION,
  REVISIONS_ANNOTATION,
  RULES_ANNOTATION,
  SEEN_RESTORE_ANNOTATION,
  UNDO_ANNOTATION,
];

/** On a VM: its Template, in today's spelling. */
export const LINK_LABELS = {
  name: "vm.kubevirt.io/template",
  namespace: "vm.kubevirt.io/template.namespace",
};

/** On a VM, set by KubeVirt: its last restore from a snapshot. */
export const LAST_RESTORE_ANNOTATION = "restore.kubevirt.io/lastRestoreUID";
/** On a Template from `files` whose claim was replaced: the id of the claim that may delete it now. */
export const CLAIM_ANNOTATION = "shiftyard/claim";
