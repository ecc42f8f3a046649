export type {
  LibvirtClusterArgs,
  LibvirtClusterBootstrapArgs,
  LibvirtClusterHostArgs,
  LibvirtClusterImageArgs,
  LibvirtClusterNetworkArgs,
  LibvirtClusterNodesArgs,
  LibvirtClusterReadinessArgs,
} from "./config/args.ts";
export { LibvirtCluster } from "./libvirt-cluster.ts";
export type { LibvirtClusterNode, LibvirtClusterOutputs } from "./outputs.ts";
