import * as pulumi from "@pulumi/pulumi";
import { ownerName } from "../../platform/owner.ts";
import { remember } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import type { Spec } from "../config/resolve.ts";
import type { CurrentState } from "../plan/current-state.ts";
import type { Kept, Offered } from "./memory.ts";

const MEMORY = { name: "WatcherMemory", module: "template-watcher/memory" };

export interface Memory {
  kept: Kept;
  resource: pulumi.Resource;
}

/** Fails if the kubeconfig leads to another cluster than the one that the stack remembers, or to another stack's watcher. */
export function loadMemory(
  scope: Scope,
  { cluster, reclaim }: Spec,
  { identity, installed }: CurrentState,
): Promise<Memory> {
  const offered = {
    cluster: identity,
    moveTo: cluster.moveTo,
    reclaim,
    isInstalled: installed.exists,
    installedPassphrase: installed.passphrase && pulumi.secret(installed.passphrase),
    otherStack: installed.stack === ownerName(scope.owner) ? undefined : installed.stack,
  } satisfies Record<keyof Offered, unknown>;
  scope.planDependsOn(installed.passphrase);
  return remember<typeof offered, Kept>(scope, MEMORY, offered, { secret: true });
}
