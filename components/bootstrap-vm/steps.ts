export { resolveConfig } from "./config/resolve.ts";
export { connect, readCurrentState } from "./plan/current-state.ts";
export { makePlan, observeProgress } from "./plan/plan.ts";
export { checkPlan } from "./plan/preflight.ts";
export { declareResources } from "./resources/declare.ts";
export { loadMemory, loadProgress } from "./resources/load-memory.ts";
