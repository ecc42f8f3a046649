// The steps that template-propagation.ts runs, in their order. Only those from resources/ use Pulumi.
export { resolveConfig } from "./config/resolve.ts";
export { connect, readCurrentState } from "./plan/current-state.ts";
export { readCatalog } from "./sources/templates/catalog.ts";
export { makePlan } from "./plan/plan.ts";
export { checkPlan, checkTemplates } from "./plan/preflight.ts";
export { planNotes, reportOf } from "./report/report.ts";
export { publishReport } from "../platform/run-report.ts";
export { declareResources, loadMemory, loadRollouts } from "./resources/declare.ts";
export { storedArgs } from "./resources/stored-args.ts";
export { publishChangedVms } from "./rollout/changed-vms.ts";
