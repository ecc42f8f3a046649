// Loaded on demand, so that a program which imports Shiftyard pays only for the components that it uses.
export { KubeApi } from "../platform/kube/api.ts";
export { resolveConfig } from "./config/resolve.ts";
export { readCurrentState } from "./plan/current-state.ts";
export { describePlan } from "./plan/plan-text.ts";
export { makePlan } from "./plan/plan.ts";
export { checkPlan } from "./plan/preflight.ts";
export { declareResources } from "./resources/declare.ts";
export { loadMemory } from "./resources/load-memory.ts";
export { redeclareResources } from "./resources/redeclare.ts";
export { publishChangedNodes } from "../machine-api/changed-nodes.ts";
export { checkBudgets } from "./update/update-text.ts";
