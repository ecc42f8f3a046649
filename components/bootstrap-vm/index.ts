export { type BootstrapBackends, BootstrapVm } from "./bootstrap-vm.ts";
export type { BootstrapJumpHostArgs, BootstrapVmArgs } from "./config/args.ts";
