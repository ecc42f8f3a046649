// All that the `shiftyard` command and TemplateWatcher may know of template propagation. It loads no Pulumi.

// The config, and what it covers.
export type { TemplateKind } from "./config/args.ts";
export { type Spec, templatePropagationSchema } from "./config/schema.ts";
export {
  followedKinds,
  GLOBAL_NAMESPACE,
  sameNameNamespaces,
  selectsTemplate,
  vmScope,
  watchedNamespaces,
} from "./config/scope.ts";
export { restartNamespaces, selectsVm } from "./config/policies.ts";
export { nextOpening } from "./config/window.ts";

// Templates and VMs on the cluster, and what ties them together.
export { KEEP_ANNOTATION, NO_RESTART_MARK, PROPAGATE_MARK } from "./annotations.ts";
export { TEMPLATE_KINDS, TEMPLATES, VMS } from "./kinds.ts";
export { Linker, type LinkRules, linkRulesOf } from "./sources/links.ts";

// What a caller may ask of a run, and what the run reports.
export {
  LIMITS_VARIABLE,
  type ReviewedPlan,
  reviewedPlan,
  type RunLimits,
  toReviewed,
  unreviewed,
} from "./config/run-limits.ts";
export { leftAloneText } from "./plan/plan-text.ts";
export { waitingSentence } from "./plan/waiting.ts";
export type { PlanCounts, PlannedChange, PropagationReport, TemplatePlan, VmGroup } from "./report.ts";
