// All that the `shiftyard` command and TemplateWatcher may know of template propagation. It loads no Pulumi.

// The config, and what it covers.
export type { TemplateKind } from "./config/args.ts";
export { type Spec, templatePropagationSchema } from "./config/schema.ts";
export {
  asksForTemplates,
  followedKinds,
  GLOBAL_NAMESPACE,
  sameNameNamespaces,
  selectsInstancetype,
  selectsTemplate,
  vmScope,
  watchedNamespaces,
} from "./config/scope.ts";
export { restartNamespaces, selectsVm, windowsOf } from "./config/policies.ts";
export type { VmRule } from "./config/rules.ts";

// Templates and VMs on the cluster, and what ties them together.
export { KEEP_ANNOTATION, NO_RESTART_MARK, PROPAGATE_MARK, RULES_ANNOTATION } from "./vm/annotations.ts";
export { TEMPLATE_KINDS, TEMPLATES, VMS } from "./vm/kinds.ts";
export { INSTANCETYPE_KINDS, type InstancetypeKind, objectKey } from "./kubevirt/instancetypes/kinds.ts";
export { Linker } from "./sources/templates/links.ts";
export { type LinkRules, linkRulesOf } from "./config/link-rules.ts";

// What a caller may ask of a run, and what the run reports.
export {
  LIMITS_VARIABLE,
  type ReviewedPlan,
  reviewedPlan,
  type RunLimits,
  runMessage,
} from "./config/run-limits.ts";
export { changedSinceReview, toReviewed } from "./plan/limits.ts";
export type { RolloutRecord, RolloutReport, VmStep } from "./plan/outcomes.ts";
export type { PlanCounts, PropagationReport, TemplatePlan, VmGroup } from "./plan/types.ts";
export type { PlannedChange } from "./vm/change.ts";

// The plan as people read it.
export { waitingSentence } from "./report/text/waiting.ts";
export { summarize, type SummaryRow } from "./report/text/fleet-summary.ts";
export { statesAfter } from "./report/states.ts";
export { doneBy, doneFigures, doneSentence, doneText } from "./report/text/done-text.ts";
export { coverageSentence } from "./report/text/coverage.ts";
export { adviceLines } from "./report/text/advice.ts";
export { fold } from "./report/text/fold.ts";
export { flowList } from "./vm/reasons/flow-list.ts";
export { fleetText, notableTemplates } from "./report/text/fleet-text.ts";
export { leftAloneText } from "./report/text/left-alone.ts";
export { aligner, blockedTexts, countSources, type Row, rowOf, transitionOf } from "./report/text/rows.ts";
export { restartLines } from "./report/text/template-text.ts";

// Reading a stack's fleet without the engine.
export type { StoredStack } from "./report/inspect/stack-reader.ts";
export type { FleetStatus } from "./report/inspect/status.ts";
export { REASON_NAMES } from "./report/withheld.ts";
export { CHANGE_STAGES, VM_STATES } from "./report/inspect/types.ts";
export const inspection = (): Promise<typeof import("./report/inspect/index.ts")> =>
  import("./report/inspect/index.ts");
