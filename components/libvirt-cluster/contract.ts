// What the `shiftyard` command uses of LibvirtCluster.
export { type NodesStatus, readNodesStatus, type StoredNode } from "./status.ts";
export type { ClusterAccess } from "./vms/guard.ts";
