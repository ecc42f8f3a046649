export { resolveConfig } from "./config/resolve.ts";
export { checkNodes } from "./plan/check-nodes.ts";
export { connect, readCurrentState } from "./plan/current-state.ts";
export { makePlan } from "./plan/plan.ts";
export { checkPlan } from "./plan/preflight.ts";
export { declareResources } from "./resources/declare.ts";
export { loadMemory } from "./resources/load-memory.ts";
