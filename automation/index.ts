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
export { explain, status } from "./fleet/commands.ts";
export type * from "./options.ts";
export type * from "./report.ts";
export { watch } from "./watch/watch.ts";
