export type { RhelWorkersArgs } from "./config/args.ts";
export type { RhelHost } from "./outputs.ts";
export { RhelWorkers } from "./rhel-workers.ts";
