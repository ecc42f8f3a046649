// Step 4: what stops a run before any Template or VM is written.
import { Finding } from "../../platform/findings.ts";
import { count, oneLine, someOf } from "../../platform/text.ts";
import type { ResolvedSpec } from "../config/resolve.ts";
import type { CatalogEntry } from "../sources/templates/catalog.ts";
import {
  ADOPTED_ANNOTATION,
  APPLIED_BY_ANNOTATION,
  KEEP_ANNOTATION,
  PROPAGATE_MARK,
} from "../vm/annotations.ts";
import { appliedBy, entriesFromFiles } from "./files/applied-templates.ts";
import type { CurrentState, Remembered } from "./current-state.ts";
import { changedSinceReview } from "./limits.ts";
import type { Plan } from "./plan.ts";
import { isOperators, OPERATOR_ANNOTATIONS } from "./files/stored-template.ts";
import type { RolloutPlan } from "./types.ts";

/** Templates in `files` that cannot be applied. This comes before the plan, which would mislead for them. */
export function checkTemplates(spec: ResolvedSpec, { catalog, remembered }: CurrentState): Finding[] {
  return entriesFromFiles(catalog)
    .flatMap((entry) => whyNotApplicable(entry, remembered, spec.adopt) ?? [])
    .map(Finding.error);
}

export function checkPlan(spec: ResolvedSpec, { report, deletions }: Plan): Finding[] {
  const { templates, errors: templateErrors = [] } = report;
  const { reviewed } = spec.limits;
  const errors = [
    ...templates.flatMap((plan) => conflictsIn(spec, plan)),
    ...(reviewed ? changedSinceReview(templates, reviewed[spec.name] ?? []) : []),
  ];
  return [
    ...deletions.map(({ kind, name }) =>
      Finding.note(`${kind} ${name} has left templatePropagation.files, and is deleted from the cluster.`),
    ),
    // After an error the engine would skip the stack's other components and its deletions, for one tenant's mistake.
    ...templateErrors.map((error) =>
      Finding.warning(`${error} Its VMs are left as they are until it is fixed.`),
    ),
    ...errors.map(Finding.error),
  ];
}

/** For the end of a run, so that the other VMs go on. `pulumi up` stops if its preview fails, so that only warns. */
export function checkInternalError({ internalError, report }: Plan, isPreview: boolean): Finding[] {
  if (!internalError) return [];
  const goesOn = isPreview && report.templates.some(({ pending }) => pending);
  const message = `An error in Shiftyard itself kept it from planning ${internalError}\nPlease report it. To pass over the VM, label it ${PROPAGATE_MARK}=false.`;
  return [goesOn ? Finding.warning(message) : Finding.error(message)];
}

function whyNotApplicable(
  entry: CatalogEntry,
  { owner, files }: Remembered,
  adopt: boolean,
): string | undefined {
  const other = appliedBy(entry);
  if (!entry.live) return undefined;
  const place = `templatePropagation.files: ${entry.kind} ${entry.key}`;
  // A copy that a stack made has the marks only from its file, and loses them in this run.
  const isCopy = other && !entry.live.metadata.annotations?.[ADOPTED_ANNOTATION];
  if (isOperators(entry.live.metadata) && !isCopy) {
    return `${place} belongs to the SSP operator, which would put it back. Give it another name or namespace in your file, and move its VMs there with links. If it is a copy that the operator does not ship, remove its annotations ${OPERATOR_ANNOTATIONS.join(" and ")} on the cluster.`;
  }
  if (other === owner && files.includes(entry.key)) return undefined;
  if (other === owner) {
    return `${place} has this stack's name on it, but this stack's state does not hold it. A stack of the same name in another organization or backend may apply it. If this stack has lost its state, or you are replacing its memory resource, set templatePropagation.reclaim to true for one \`up\`.`;
  }
  if (other) {
    return `${place} is applied by ${oneLine(other)}. Take it out of that stack first, or remove its ${APPLIED_BY_ANNOTATION} annotation. If that is this stack's earlier name, rename the stack back, run \`pulumi up\`, and rename it again.`;
  }
  return adopt
    ? undefined
    : `${place} exists already. Set templatePropagation.adopt to true to take it over.`;
}

function conflictsIn(spec: ResolvedSpec, { template, groups }: RolloutPlan): string[] {
  return groups.flatMap(({ vms, changes, policies }) => {
    const policy = policies?.findLast((index) => spec.policies[index]?.onConflict);
    if ((spec.policies[policy ?? -1] ?? spec).onConflict !== "fail") return [];
    const place = policy === undefined ? "templatePropagation" : `templatePropagation.policies[${policy}]`;
    const paths = changes.filter(({ outcome }) => outcome === "conflict").map(({ path }) => path);
    if (paths.length === 0) return [];
    return [
      `${place}.onConflict is fail, and both ${template} and the owners of ${count(vms.length, "VM")} (${someOf(vms, 10)}) have changed ${paths.join(", ")}. Make them agree, list it in ${KEEP_ANNOTATION}, or choose keepVm or useTemplate.`,
    ];
  });
}
