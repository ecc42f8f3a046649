// `shiftyard`: all that the package exports, as docs/reference/library.md lists it.
export { type BootstrapBackends, BootstrapVm, type BootstrapVmArgs } from "./bootstrap-vm/index.ts";
export { LibvirtCluster, type LibvirtClusterArgs, type LibvirtClusterNode } from "./libvirt-cluster/index.ts";
export type { ClusterArgs } from "./platform/config/cluster-args.ts";
export type { SshConnection } from "./platform/ssh/connection.ts";
export { type RhelHost, RhelWorkers, type RhelWorkersArgs } from "./rhel-workers/index.ts";
export {
  TemplatePropagation,
  type TemplatePropagationArgs,
  type TemplateStatus,
} from "./template-propagation/index.ts";
export { TemplateWatcher, type TemplateWatcherArgs } from "./template-watcher/index.ts";
export { WorkerPools, type WorkerPoolsArgs, type WorkerPoolStatus } from "./worker-pools/index.ts";
