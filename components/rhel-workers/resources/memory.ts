import { type CloneMemory, type CloneOffer, keepClones } from "../../machine-api/resources/memory.ts";
import { defineMemory } from "../../platform/pulumi/define-provider.ts";

export const MEMORY = { name: "RhelWorkersMemory", module: "rhel-workers/memory" };

export interface Kept extends CloneMemory {
  publicKey?: string | undefined;
}

export interface Offered extends CloneOffer {
  publicKey?: string | undefined;
  /** True if the public key's file is not on this machine, so that the key in memory stays. */
  keepPublicKey: boolean;
}

export default defineMemory<Offered, Kept>((kept, offered) => ({
  ...keepClones(kept, offered),
  publicKey: offered.keepPublicKey ? kept?.publicKey : offered.publicKey,
}));
