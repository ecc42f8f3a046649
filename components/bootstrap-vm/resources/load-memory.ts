import * as pulumi from "@pulumi/pulumi";
import { ownerHash } from "../../platform/owner.ts";
import { remember } from "../../platform/pulumi/dynamic-resource.ts";
import { Scope } from "../../platform/pulumi/scope.ts";
import type { Spec } from "../config/resolve.ts";
import type { StackIdentity } from "../../libvirt/names.ts";
import type { ObservedProgress, Progress } from "../plan/decision.ts";

export function loadMemory(
  scope: Scope,
  { libvirtUri }: Spec,
): Promise<{ kept: StackIdentity; resource: pulumi.Resource }> {
  const defaultName = `${scope.owner.stack}-${scope.name}`.replace(/[^\w.-]/g, "-");
  const type = { name: "BootstrapMemory", module: "bootstrap-vm/runtime/memory" };
  return remember<StackIdentity, StackIdentity>(scope, type, {
    owner: ownerHash(scope.owner),
    defaultName,
    libvirtUri,
  });
}

/** Progress is a memory of its own, because the VM can only be looked up with the owner that the first one keeps. */
export function loadProgress(
  scope: Scope,
  observed: ObservedProgress,
): Promise<{ kept: Progress; resource: pulumi.Resource }> {
  const progressScope = new Scope(scope.parent, scope.childName("progress"), scope.secret, pulumi.output([]));
  const type = { name: "ProgressMemory", module: "bootstrap-vm/runtime/progress-memory" };
  return remember<ObservedProgress, Progress>(progressScope, type, observed);
}
