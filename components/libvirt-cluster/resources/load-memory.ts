import type * as pulumi from "@pulumi/pulumi";
import { ownerHash } from "../../platform/owner.ts";
import { remember } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import type { Spec } from "../config/resolve.ts";
import type { StackIdentity } from "../../libvirt/names.ts";

export function loadMemory(
  scope: Scope,
  { libvirtUri }: Spec,
): Promise<{ kept: StackIdentity; resource: pulumi.Resource }> {
  const defaultName = `${scope.owner.stack}-${scope.name}`.replace(/[^\w.-]/g, "-");
  const type = { name: "LibvirtClusterMemory", module: "libvirt-cluster/memory" };
  return remember<StackIdentity, StackIdentity>(scope, type, {
    owner: ownerHash(scope.owner),
    defaultName,
    libvirtUri,
  });
}
