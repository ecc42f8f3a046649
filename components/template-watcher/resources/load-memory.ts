import { randomBytes } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { ownerName } from "../../platform/owner.ts";
import { orUnknown } from "../../platform/pulumi/component.ts";
import { remember } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import type { Spec } from "../config/resolve.ts";
import type { CurrentState } from "../plan/current-state.ts";
import type { Kept, Offered } from "./memory.ts";

const MEMORY = { name: "WatcherMemory", module: "template-watcher/memory" };

export interface Memory {
  /** The preview of a first install does not know the passphrase. */
  kept: Pick<Kept, "cluster"> & Partial<Kept>;
  resource: pulumi.Resource;
}

/** Fails if the kubeconfig leads to another cluster than the one that the stack remembers, or to another stack's watcher. */
export function loadMemory(
  scope: Scope,
  { cluster, reclaim }: Spec,
  { identity, installed }: CurrentState,
): Promise<Memory> {
  const isPreview = pulumi.runtime.isDryRun();
  const offered = {
    cluster: identity,
    moveTo: cluster.moveTo,
    reclaim,
    isInstalled: installed.exists,
    installedPassphrase: installed.passphrase && pulumi.secret(installed.passphrase),
    // A saved plan holds `up` to every value that its preview knew.
    newPassphrase: isPreview ? orUnknown(undefined) : pulumi.secret(randomBytes(32).toString("base64url")),
    otherStack: installed.stack === ownerName(scope.owner) ? undefined : installed.stack,
  } satisfies Record<keyof Offered, unknown>;
  scope.planDependsOn(installed.passphrase);
  return remember<typeof offered, Memory["kept"]>(scope, MEMORY, offered, {
    secret: true,
    ifUnknown: isPreview ? { cluster: identity } : undefined,
  });
}
