// `shiftyard/automation`: the `shiftyard` command, as functions.
export type {
  PlanCounts,
  PlannedChange,
  PropagationReport,
  TemplatePlan,
  VmGroup,
  WaitingWork,
} from "../components/template-propagation/index.ts";
export { apply, drift, plan } from "./ci/commands.ts";
export { exitCode } from "./ci/exit-code.ts";
export type { Format } from "./ci/render.ts";
export { render } from "./ci/render.ts";
export type { ApplyOptions, PlanOptions, ProjectOptions, StacksOptions, WatchOptions } from "./options.ts";
export type { CommandName, Message, Report, Result, StackReport, Step } from "./report.ts";
export { watch } from "./watch/watch.ts";
