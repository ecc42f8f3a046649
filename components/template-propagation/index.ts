export type * from "./config/args.ts";
export type {
  ExplainedChange,
  ExplainedPolicy,
  OwnerChange,
  VmExplanation,
  VmState,
  VmStatus,
} from "./inspect/types.ts";
export type * from "./report.ts";
export { TemplatePropagation } from "./template-propagation.ts";
