export type {
  BootstrapImageArgs,
  BootstrapJumpHostArgs,
  BootstrapNetworkArgs,
  BootstrapReadinessArgs,
  BootstrapVmArgs,
} from "./config/args.ts";
export { type BootstrapBackends, BootstrapVm, type BootstrapVmOutputs } from "./bootstrap-vm.ts";
