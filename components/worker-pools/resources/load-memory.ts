import type * as pulumi from "@pulumi/pulumi";
import { type CloneMemory, type CloneOffer, offerClones } from "../../machine-api/resources/memory.ts";
import type { KubeApi } from "../../platform/kube/api.ts";
import { ownerName } from "../../platform/owner.ts";
import { remember } from "../../platform/pulumi/dynamic-resource.ts";
import type { Scope } from "../../platform/pulumi/scope.ts";
import type { Spec } from "../config/resolve.ts";
import { MEMORY } from "./memory.ts";

export interface Memory {
  kept: CloneMemory;
  resource: pulumi.Resource;
}

/** What earlier runs stored. Refuses another cluster than the stack's. */
export async function loadMemory(scope: Scope, spec: Spec, api: KubeApi): Promise<Memory> {
  const offered = await offerClones(api, ownerName(scope.owner), spec);
  return remember<CloneOffer, CloneMemory>(scope, MEMORY, offered);
}
