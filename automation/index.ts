// `shiftyard/automation`: the `shiftyard` command as functions, as docs/reference/library.md lists them.
export type {
  PlanCounts,
  PlannedChange,
  PropagationReport,
  TemplatePlan,
  VmGroup,
} from "../components/template-propagation/index.ts";
export { apply, drift, plan } from "./ci/commands.ts";
export { exitCode } from "./ci/exit-code.ts";
export { type Format, render } from "./ci/render.ts";
export { explain, status } from "./fleet/commands.ts";
export type {
  ApplyOptions,
  ExplainOptions,
  PlanOptions,
  StacksOptions,
  StatusOptions,
  WatchOptions,
} from "./options.ts";
export type {
  CommandName,
  ExplainReport,
  Message,
  Report,
  Result,
  StackReport,
  StatusReport,
  Step,
} from "./report.ts";
export { watch } from "./watch/watch.ts";
