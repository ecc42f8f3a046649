export type { LibvirtClusterArgs } from "./config/args.ts";
export { LibvirtCluster } from "./libvirt-cluster.ts";
export type { LibvirtClusterNode } from "./outputs.ts";
