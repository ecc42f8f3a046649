export type { LibvirtClusterArgs } from "./config/args.ts";
export { LibvirtCluster } from "./libvirt-cluster.ts";
export type { LibvirtClusterNode, LibvirtClusterNodeStatus } from "./outputs.ts";
