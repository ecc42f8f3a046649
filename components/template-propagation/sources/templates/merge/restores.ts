// A restore from a snapshot puts back a VM's old spec and keeps its present annotations. So its base may be
// newer than its spec, and the changes that the restore took back would pass for the owner's edits.
import type { JsonObject } from "../../../../platform/json.ts";
import type { Metadata } from "../../../../platform/kube/objects.ts";
import { LAST_RESTORE_ANNOTATION, SEEN_RESTORE_ANNOTATION } from "../../../vm/annotations.ts";
import { setAt } from "../../../vm/model/tree.ts";
import { lastRestore } from "../../../vm/status.ts";
import type { TemplateVm } from "../template-vm.ts";
import type { Comparison } from "./comparison.ts";
import { differences } from "./differences.ts";
import { OwnerFields } from "./owner-fields.ts";

export function hasUnseenRestore({ annotations = {} }: Metadata): boolean {
  const restore = annotations[LAST_RESTORE_ANNOTATION];
  return restore !== undefined && restore !== annotations[SEEN_RESTORE_ANNOTATION];
}

export function withRestoreSeen(vm: JsonObject): JsonObject {
  return setAt(vm, ["metadata", "annotations", SEEN_RESTORE_ANNOTATION], lastRestore(vm));
}

/**
 * The base of a restored VM: wherever its spec lacks a change from an earlier version to its base, that
 * version's value is put back. Undefined if it lacks none. `earlier` compares each version with the base.
 */
export function rewoundBase(vm: JsonObject, earlier: readonly Comparison[]): TemplateVm | undefined {
  const fits = earlier.map((comparison) => {
    const aligned = comparison.align(vm);
    // A third value may come from a version that is not known. It is then in conflict, and so not "current".
    const lacking = differences(comparison, aligned, () => false, new OwnerFields()).found.filter(
      ({ path, edited, base, live }) =>
        path[0] === "spec" && (!edited || (base !== undefined && live !== undefined)),
    );
    const exact = lacking.filter(({ edited }) => !edited).length;
    return { comparison, aligned, lacking, exact };
  });
  const [best] = fits
    .filter(({ lacking }) => lacking.length > 0)
    .sort((a, b) => b.exact - a.exact || a.lacking.length - b.lacking.length);
  return best?.comparison.nextBase(best.lacking, best.aligned);
}

export function restoreWarning(isRewound: boolean): string {
  return isRewound
    ? "restored from a snapshot that predates changes of the Template, so these are planned again"
    : "restored from a snapshot; no known earlier version of the Template fits it better, so its spec stays";
}
