export type { WorkerPoolsArgs } from "./config/args.ts";
export type { WorkerPoolStatus, WorkersStatus } from "./outputs.ts";
export { WorkerPools } from "./worker-pools.ts";
