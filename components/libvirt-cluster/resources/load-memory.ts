import type * as pulumi from "@pulumi/pulumi";
import { ownerHash } from "../../platform/owner.ts";
import { remember } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import type { Spec } from "../config/resolve.ts";
import type { ClusterMemory } from "../plan/current-state.ts";
import { readRootCas, readRouterNodes } from "../plan/install-files.ts";

export async function loadMemory(
  scope: Scope,
  { libvirtUri, installDir }: Spec,
): Promise<{ kept: ClusterMemory; resource: pulumi.Resource }> {
  const defaultName = `${scope.owner.stack}-${scope.name}`.replace(/[^\w.-]/g, "-");
  const type = { name: "LibvirtClusterMemory", module: "libvirt-cluster/memory" };
  return remember<ClusterMemory, ClusterMemory>(scope, type, {
    owner: ownerHash(scope.owner),
    defaultName,
    libvirtUri,
    rootCas: await readRootCas(installDir),
    routers: await readRouterNodes(installDir),
  });
}
