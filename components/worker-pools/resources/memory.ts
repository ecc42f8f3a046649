import { type CloneMemory, type CloneOffer, keepClones } from "../../machine-api/resources/memory.ts";
import { defineMemory } from "../../platform/pulumi/define-provider.ts";

export const MEMORY = { name: "WorkerPoolsMemory", module: "worker-pools/memory" };

export default defineMemory<CloneOffer, CloneMemory>(keepClones);
