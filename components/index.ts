export * from "./bootstrap-vm/index.ts";
export * from "./libvirt-cluster/index.ts";
export type { ClusterArgs } from "./platform/config/cluster-args.ts";
export * from "./rhel-workers/index.ts";
export * from "./template-propagation/index.ts";
export * from "./template-watcher/index.ts";
export * from "./worker-pools/index.ts";
