import type * as pulumi from "@pulumi/pulumi";
import { offerClones } from "../../machine-api/resources/memory.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { ownerName } from "../../platform/owner.ts";
import { remember } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import type { Spec } from "../config/resolve.ts";
import { isPresent, readPublicKey } from "../hosts/keys.ts";
import { type Kept, MEMORY, type Offered } from "./memory.ts";

export interface Memory {
  kept: Kept;
  resource: pulumi.Resource;
}

/** What earlier runs stored. Refuses another cluster than the stack's. */
export async function loadMemory(scope: Scope, spec: Spec, api: KubeApi): Promise<Memory> {
  const { publicKeyFile } = spec;
  const keepPublicKey = publicKeyFile !== undefined && !isPresent(publicKeyFile);
  const memory = await remember<Offered, Kept>(scope, MEMORY, {
    ...(await offerClones(api, ownerName(scope.owner), spec)),
    publicKey: publicKeyFile && !keepPublicKey ? readPublicKey(publicKeyFile) : undefined,
    keepPublicKey,
  });
  if (keepPublicKey) {
    // With no key in memory either, reading the file gives the usual error for one that is missing.
    if (!memory.kept.publicKey) readPublicKey(publicKeyFile);
    scope.info(
      `rhelWorkers.publicKeyFile: ${publicKeyFile} does not exist, and is not checked: the key pair stays.`,
    );
  }
  return memory;
}
