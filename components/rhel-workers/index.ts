export type { SshConnection, SshEndpoint } from "../platform/ssh/connection.ts";
export type * from "./config/args.ts";
export type * from "./outputs.ts";
export { RhelWorkers } from "./rhel-workers.ts";
