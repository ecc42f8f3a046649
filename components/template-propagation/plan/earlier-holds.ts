// Tells the holds and conflicts that a plan brings from those that were there before. It decides only where they
// are shown, so a doubtful one counts as new.
import { canonical, sameJson } from "../../platform/json.ts";
import type { TemplateVm } from "../sources/templates/template-vm.ts";
import type { Versions } from "../sources/templates/versions.ts";
import type { PlannedChange } from "../vm/change.ts";
import { pathLabel, toModel } from "../vm/model/model.ts";
import { leaves } from "../vm/model/tree.ts";
import type { RolloutPlan, VmGroup } from "./types.ts";

export function withEarlierHolds(plans: readonly RolloutPlan[], versions: Versions): RolloutPlan[] {
  const isBusy = plans.some(hasChanges);
  return plans.map((plan) => {
    const withheld = plan.groups.flatMap((group) =>
      group.changes.flatMap((change) =>
        change.outcome === "held" || change.outcome === "conflict" ? [{ change, group }] : [],
      ),
    );
    if (withheld.length === 0) return plan;
    // A source that brings nothing, while others do, is not what has just changed.
    const isNew = isBusy && !hasChanges(plan) ? () => false : newIn(versions[plan.template] ?? []);
    const fresh = new Set(withheld.flatMap(({ change, group }) => (isNew(change, group) ? [change.id] : [])));
    const earlierHolds = [...new Set(withheld.map(({ change }) => change.id))].filter((id) => !fresh.has(id));
    return earlierHolds.length > 0 ? { ...plan, earlierHolds } : plan;
  });
}

function hasChanges({ groups, waiting }: RolloutPlan): boolean {
  return waiting !== undefined || groups.some(({ action }) => action === "update" || action === "adopt");
}

/** `versions` are the last two that the stack has seen of a Template. It keeps none of other sources. */
function newIn([before, latest]: TemplateVm[][]): (change: PlannedChange, group: VmGroup) => boolean {
  const edited = before && latest && editedPaths(before, latest);
  return ({ source, path, kind }, { action }) => {
    if (source !== undefined || kind === "recordOnly") return true;
    if (!latest) return action !== "none";
    return (
      !edited || action === "adopt" || edited.some((each) => each.startsWith(path) || path.startsWith(each))
    );
  };
}

/** Undefined if the parameters differ, since those can change any field. */
function editedPaths(before: TemplateVm[], latest: TemplateVm[]): string[] | undefined {
  const parametersOf = (version: TemplateVm[]) => version.map(({ parameters }) => parameters);
  if (!sameJson(parametersOf(before), parametersOf(latest))) return undefined;
  const old = valuesOf(before);
  const next = valuesOf(latest);
  return [...old.keys(), ...next.keys()].filter((path) => old.get(path) !== next.get(path));
}

function valuesOf(version: TemplateVm[]): Map<string, string> {
  const all = version.flatMap(({ vm }) => [...leaves(toModel(vm))]);
  const byPath = Map.groupBy(all, ([path]) => pathLabel(path));
  return new Map([...byPath].map(([path, same]) => [path, canonical(same.map(([, leaf]) => leaf))]));
}
