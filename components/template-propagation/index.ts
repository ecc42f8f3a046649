export type * from "./config/args.ts";
export type * from "./report.ts";
export { TemplatePropagation } from "./template-propagation.ts";
