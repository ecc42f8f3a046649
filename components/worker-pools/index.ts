export type * from "./config/args.ts";
export type * from "./outputs.ts";
export { WorkerPools } from "./worker-pools.ts";
