export type * from "./config/args.ts";
export type {
  ChangeProgress,
  ExplainedChange,
  ExplainedPolicy,
  UnfollowedVms,
  VmExplanation,
  VmState,
  VmStatus,
} from "./report/inspect/types.ts";
export type { RolloutReport } from "./plan/outcomes.ts";
export type * from "./plan/types.ts";
export type { OwnerChange, PlannedChange } from "./vm/change.ts";
export { TemplatePropagation } from "./template-propagation.ts";
